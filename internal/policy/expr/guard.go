package expr

import (
	"fmt"
	"slices"
	"strings"
)

// A measure is the way in which the size of a value counts.
type measure int

const (
	// asText is the length of a string, and asItems that of a list or a map in a loop.
	asText measure = iota
	asItems
	// asMembers is the length of a list for "in", which costs so little that it may be as long as a string.
	asMembers
)

// A walkedInput is a value in the request whose size the cost of a condition grows with.
type walkedInput struct {
	path []pathStep
	as   measure
}

// A Guard tests whether some conditions would walk anything past a limit. "GUARD || CONDITIONS" has a bounded cost
// whatever the request, and is true wherever the conditions are.
//
// CEL cannot catch an error, so a Guard must not err where the conditions would be false. It therefore reads only the
// inputs themselves, as optionals, and tests each one's type.
type Guard struct {
	measures []measure
	// steps lead to the guards of what lies below this value.
	steps []pathStep
	below []*Guard
}

// NewGuard returns the Guard of all the conditions.
func NewGuard(conditions ...*Condition) *Guard {
	root := &Guard{}
	for _, condition := range conditions {
		for _, input := range condition.walked {
			g := root
			for _, step := range input.path {
				g = g.at(step)
			}
			g.add(input.as)
		}
	}
	return root
}

func (g *Guard) add(as measure) {
	if !slices.Contains(g.measures, as) {
		g.measures = append(g.measures, as)
	}
}

func (g *Guard) at(step pathStep) *Guard {
	if step.kind != oneField {
		g.add(asItems) // The Guard loops too.
	}
	i := slices.Index(g.steps, step)
	if i < 0 {
		i, g.steps, g.below = len(g.steps), append(g.steps, step), append(g.below, &Guard{})
	}
	return g.below[i]
}

// Expression returns "" if the conditions walk nothing.
func (g *Guard) Expression(limits Limits) string {
	var tests []string
	for i, input := range g.steps {
		tests = append(tests, g.below[i].test("dyn("+input.field+")", []pathStep{input}, limits))
	}
	return strings.Join(tests, " || ")
}

// test is for the value at a path. It names those below it by their depth.
func (g *Guard) test(value string, path []pathStep, limits Limits) string {
	is := func(kind string) string { return "type(" + value + ") == " + kind }
	isMeasured := map[measure]string{
		asText: is("string"), asItems: "(" + is("list") + " || " + is("map") + ")", asMembers: is("list"),
	}
	var tests []string
	for _, as := range g.measures {
		tests = append(tests, fmt.Sprintf("%s && size(%s) > %.0f", isMeasured[as], value, limits(sizeAt(path, as))))
	}
	name := fmt.Sprint("v", len(path))
	for i, step := range g.steps {
		loop := func(onlyIf, over, item string) {
			below := g.below[i].test(item, append(slices.Clip(path), step), limits)
			tests = append(tests, fmt.Sprintf("%s && %s.exists(%s, %s)", onlyIf, over, name, below))
		}
		switch step.kind {
		case oneField:
			// An optional field of anything but a list is no error. The list of one binds a name.
			loop("type("+value+") != list", fmt.Sprintf("[%s[?%q].orValue(dyn(null))]", value, step.field), name)
		case eachItem:
			loop(isMeasured[asItems], value, name)
		case eachValue:
			loop(is("list"), value, name)
			loop(is("map"), value, value+"["+name+"]")
		}
	}
	return strings.Join(tests, " || ")
}

// guardStepCost is more than a Guard spends on one value, with its binding and its tests.
const guardStepCost = 80

// cost bounds the cost of the tests below the value at a path.
func (g *Guard) cost(path []pathStep) (total Cost) {
	for i, step := range g.steps {
		below := g.below[i].cost(append(slices.Clip(path), step)).plus(costOf(guardStepCost))
		if step.kind != oneField {
			below = below.times(costOfSize(sizeAt(path, asItems)))
		}
		total = total.plus(below)
	}
	return total
}
