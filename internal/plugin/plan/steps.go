package plan

import (
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/belay-k8s/belay/internal/plugin/bundle"
)

// A Step is a point in the order in which an applier writes. Helm keeps to an order of its own, whatever the objects
// need. Belay's apply writes each object after all that it needs, so there every item is at step 0.
type Step int

const (
	// LastStep is after all of the bundle has been applied.
	LastStep Step = math.MaxInt - 3 + iota
	// laterStep is when Helm runs the hooks of other events, such as tests.
	laterStep
	never
)

// A Span is the steps at which an item is in the cluster: from the one that writes it, until the one that deletes it.
type Span struct{ From, Until Step }

// ExistsAt reports whether the item has been written by a step, and not deleted again.
func (it *Item) ExistsAt(step Step) bool {
	return slices.ContainsFunc(it.Spans, func(s Span) bool { return s.From <= step && step < s.Until })
}

func (p *Plan) declaredAs(kind, namespace, name string) []*Item {
	if name == "" {
		return nil
	}
	return p.declared[bundle.Identity{Kind: schema.ParseGroupKind(kind), Namespace: namespace, Name: name}]
}

// Find returns the bundle's object of a kind, written as Kind.group, that exists at a step. It returns nil if there is
// none.
func (p *Plan) Find(step Step, kind, namespace, name string) *Item {
	var found *Item
	for _, it := range p.declaredAs(kind, namespace, name) {
		if it.ExistsAt(step) && (found == nil || it.Step >= found.Step) {
			found = it
		}
	}
	return found
}

// Creates reports whether the bundle has written, by a step, an object that the cluster lacks now. That is known once
// the object has been checked.
func (p *Plan) Creates(step Step, kind, namespace, name string) bool {
	it := p.Find(step, kind, namespace, name)
	return it != nil && it.Absent
}

// WhyMissing says why an object that the bundle names is not in the cluster at a step. It returns "" if it is there, or
// if the bundle does not name it.
func (p *Plan) WhyMissing(step Step, kind, namespace, name string) string {
	if p.Find(step, kind, namespace, name) != nil {
		return ""
	}
	reason := ""
	for _, it := range p.declaredAs(kind, namespace, name) {
		switch {
		case it.StoredUntil <= step && it.Delete:
			return "the chart no longer has it, so the upgrade deletes it"
		case it.StoredUntil <= step:
			reason = "it is a hook that Helm has deleted by then"
		case reason != "":
		case it.Absent && it.NotWritten != "":
			reason = it.NotWritten
		case it.Absent && !it.Delete:
			reason = "Helm creates it only later"
		}
	}
	return reason
}
