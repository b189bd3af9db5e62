package expr

import (
	"maps"
	"slices"
	"strings"
)

// Limits give the most items that a loop may walk in each place of a request, and the most text that a function may.
type Limits func(inputSize) float64

// Usual are limits that nearly all objects keep to.
func Usual(size inputSize) float64 {
	switch {
	case size.as != asText && size.step == oneField && strings.HasSuffix(strings.ToLower(size.field), "containers"):
		return 8
	case size.as == asItems:
		return 64
	case size.as == asText && size.step == eachValue:
		return 4096 // An annotation may hold a whole manifest.
	}
	return 512
}

// Least are the limits below which a condition would be of little use.
func Least(size inputSize) float64 { return Usual(size) / 4 }

// greatest stops a loop before an API server's cost tracker, whose time grows with the square of its length, gets slow.
func greatest(size inputSize) float64 {
	if size.as == asItems {
		return 1 << 13
	}
	return 1 << 18
}

// Within returns high limits that keep the cost to a budget. It starts from Least, and doubles each in turn for as long
// as it can. So a list that is walked once may be longer than one that is walked inside another's loop.
func (c Cost) Within(budget float64) Limits {
	found := map[inputSize]float64{}
	for sizes := range c.growing {
		for _, size := range sizes.all() {
			found[size] = Least(size)
		}
	}
	limits := func(size inputSize) float64 { return max(found[size], Least(size)) }
	for growing := slices.SortedFunc(maps.Keys(found), compareSizes); len(growing) > 0; {
		growing = slices.DeleteFunc(growing, func(size inputSize) bool {
			found[size] *= 2
			tooHigh := found[size] > greatest(size) || c.At(limits) > budget
			if tooHigh {
				found[size] /= 2
			}
			return tooHigh
		})
	}
	return limits
}
