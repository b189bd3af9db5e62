package screen

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// A part is a set of namespaces that the same override and the same exceptions select. A match condition cannot read
// a namespace's labels, so each part gets an entry with a selector of its own.
type part struct {
	requirements labels.Requirements
	// override is nil where the policy's own settings hold.
	override *Override
	// selected has the exceptions, of those that the namespaces were split by, that select these.
	selected []*cover
}

// maxParts bounds the entries of one policy.
const maxParts = 64

// split divides the parts by a selector, and calls inside on each piece that it selects. It leaves out the pieces that
// no namespace within the policy's own requirements can be in.
func split(parts []part, own labels.Requirements, by labels.Requirements, inside func(*part)) (pieces []part) {
	for _, rest := range parts {
		isPossible := func(r labels.Requirement) bool {
			return canAllHold(slices.Concat(own, rest.requirements, labels.Requirements{r}))
		}
		if !canAllHold(slices.Concat(own, rest.requirements, by)) {
			pieces = append(pieces, rest)
			continue
		}
		for _, r := range by {
			if isPossible(opposite(r)) {
				pieces = append(pieces, rest.with(opposite(r)))
				rest = rest.with(r)
			}
		}
		rest.selected = slices.Clip(rest.selected)
		inside(&rest)
		pieces = append(pieces, rest)
	}
	return pieces
}

// with adds a requirement, and drops those that follow from it.
func (p part) with(added labels.Requirement) part {
	p.requirements = append(slices.DeleteFunc(slices.Clone(p.requirements), func(r labels.Requirement) bool {
		return !canAllHold(labels.Requirements{added, opposite(r)})
	}), added)
	return p
}

var opposites = map[selection.Operator]selection.Operator{
	selection.Equals: selection.NotIn, selection.In: selection.NotIn, selection.NotIn: selection.In,
	selection.Exists: selection.DoesNotExist, selection.DoesNotExist: selection.Exists,
}

func opposite(r labels.Requirement) labels.Requirement {
	// The key and the values are valid, since they made a requirement before.
	made, _ := labels.NewRequirement(r.Key(), opposites[r.Operator()], r.ValuesUnsorted())
	return *made
}

// canAllHold tries each label as absent, with each value that is named, and with another.
func canAllHold(requirements labels.Requirements) bool {
	byKey := map[string]labels.Requirements{}
	for _, r := range requirements {
		byKey[r.Key()] = append(byKey[r.Key()], r)
	}
	for key, alike := range byKey {
		candidates := []labels.Set{{}, {key: "no label has this value"}}
		for _, r := range alike {
			for _, value := range r.ValuesUnsorted() {
				candidates = append(candidates, labels.Set{key: value})
			}
		}
		selector := labels.NewSelector().Add(alike...)
		if !slices.ContainsFunc(candidates, func(set labels.Set) bool { return selector.Matches(set) }) {
			return false
		}
	}
	return true
}

func requirementsOf(selector labels.Selector) labels.Requirements {
	requirements, _ := selector.Requirements()
	return requirements
}
