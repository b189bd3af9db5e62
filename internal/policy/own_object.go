package policy

import (
	"slices"

	"github.com/belay-k8s/belay/internal/policy/lookup"
)

// InReader says in which state Cluster.Objects holds the object of a request.
//
// At admission it holds what was there before the request. Elsewhere it may be ahead, and the engine then shows a
// policy what it would have seen at admission. Otherwise a rule such as "at most two" would count the object twice,
// and fail the very objects that it had admitted.
type InReader int

const (
	// AsBeforeRequest is the state at admission.
	AsBeforeRequest InReader = iota
	// AlreadyStored is a stored object that is judged as a create. Lookups do not find it. It may still be its
	// policy's parameters, which the policy cannot do without.
	AlreadyStored
	// AlreadyApplied is an object of a bundle that has been laid over the cluster. Lookups and parameters find the
	// request's old object in its place.
	AlreadyApplied
)

func (s *session) isOfKind(query Query) bool {
	return query.Kind.Group == s.subject.Kind.Group && query.Kind.Kind == s.subject.Kind.Kind
}

func (s *session) selectsOld(query Query) bool {
	return s.subject.old != nil && query.selects(s.subject.old)
}

// viewBeforeRequest corrects what a lookup found, where the reader is ahead of the request.
func (s *session) viewBeforeRequest(query Query, table *lookup.Table) lookup.View {
	view := lookup.View{Table: table}
	if s.inReader != AsBeforeRequest && s.isOfKind(query) {
		view.Hidden = new(lookup.NameOf(s.subject.current()))
		if s.selectsOld(query) {
			view.Added = query.Item(s.subject.old)
		}
	}
	return view
}

// paramsBeforeRequest does the same for parameters.
func (s *session) paramsBeforeRequest(query Query, found []map[string]any) []map[string]any {
	if s.inReader != AlreadyApplied || !s.isOfKind(query) {
		return found
	}
	found = slices.DeleteFunc(slices.Clone(found), func(object map[string]any) bool {
		return lookup.NameOf(object) == lookup.NameOf(s.subject.current())
	})
	if s.selectsOld(query) {
		found = append(found, s.subject.old)
	}
	return found
}
