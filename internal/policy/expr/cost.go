package expr

import (
	"maps"
	"math"
	"slices"
	"strings"
)

// A Cost bounds the cost of an expression, or the size of a value, as a polynomial in the sizes of the inputs.
type Cost struct {
	fixed float64
	// growing has the factor of each product of sizes. It is never changed, and may be shared.
	growing map[product]float64
}

// A product has sizes in their order, and then zero values. More of them would pass any budget.
type product [6]inputSize

// An inputSize stands for the size of each value in one place of the request. A place is known by the last field of its
// path, so that the ports of containers and those of initContainers have one limit.
type inputSize struct {
	field string
	// step says whether the place is the field itself, or inside it.
	step stepKind
	as   measure
}

func sizeAt(path []pathStep, as measure) inputSize {
	size := inputSize{step: path[len(path)-1].kind, as: as}
	for _, step := range path {
		if step.kind == oneField {
			size.field = "." + step.field
		}
	}
	return size
}

func compareSizes(a, b inputSize) int {
	if a.field != b.field {
		return strings.Compare(a.field, b.field)
	}
	return 4*int(a.step-b.step) + int(a.as-b.as)
}

func costOf[N int | int64 | float64](fixed N) Cost { return Cost{fixed: float64(fixed)} }

func costOfSize(size inputSize) Cost { return Cost{growing: map[product]float64{{size}: 1}} }

func (c Cost) combine(other Cost, both func(a, b float64) float64) Cost {
	combined := Cost{fixed: both(c.fixed, other.fixed), growing: c.growing}
	switch {
	case len(c.growing) == 0:
		combined.growing = other.growing
	case len(other.growing) > 0:
		combined.growing = maps.Clone(c.growing)
		for sizes, factor := range other.growing {
			combined.growing[sizes] = both(combined.growing[sizes], factor)
		}
	}
	return combined
}

func (c Cost) plus(other Cost) Cost {
	return c.combine(other, func(a, b float64) float64 { return a + b })
}

// or is at least as much as either.
func (c Cost) or(other Cost) Cost { return c.combine(other, math.Max) }

// per divides, and rounds up to 64ths. Sums of those are exact in any order, so that every replica decides alike.
func (c Cost) per(divisor float64) Cost {
	const precision = 64
	divided := Cost{fixed: math.Ceil(c.fixed / divisor), growing: make(map[product]float64, len(c.growing))}
	for sizes, factor := range c.growing {
		divided.growing[sizes] = math.Ceil(precision*factor/divisor) / precision
	}
	return divided
}

// maxProducts keeps nested loops from taking exponential time to estimate.
const maxProducts = 4096

func (c Cost) times(other Cost) Cost {
	infinite := Cost{fixed: math.Inf(1)}
	if math.IsInf(c.fixed+other.fixed, 1) || len(c.growing)*len(other.growing) > maxProducts {
		return infinite
	}
	result := Cost{fixed: c.fixed * other.fixed, growing: map[product]float64{}}
	add := func(sizes product, factor float64) {
		if factor > 0 {
			result.growing[sizes] += factor
		}
	}
	for sizes, factor := range other.growing {
		add(sizes, factor*c.fixed)
	}
	for sizes, factor := range c.growing {
		add(sizes, factor*other.fixed)
		for otherSizes, otherFactor := range other.growing {
			all := slices.SortedFunc(slices.Values(slices.Concat(sizes.all(), otherSizes.all())), compareSizes)
			var joined product
			if copy(joined[:], all) < len(all) {
				return infinite
			}
			add(joined, factor*otherFactor)
		}
	}
	return result
}

func (p *product) all() []inputSize {
	if end := slices.Index(p[:], inputSize{}); end >= 0 {
		return p[:end]
	}
	return p[:]
}

// IsFixed reports whether the cost is the same for inputs of any size.
func (c Cost) IsFixed() bool { return len(c.growing) == 0 }

// At returns the bound for inputs that keep to the limits.
func (c Cost) At(limits Limits) float64 {
	total := c.fixed
	for sizes, factor := range c.growing {
		for _, size := range sizes.all() {
			factor *= limits(size)
		}
		total += factor
	}
	return total
}
