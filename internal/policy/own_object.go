package policy

import "slices"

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

// asBeforeRequest corrects what a query found, where the reader is ahead of the request.
func (s *session) asBeforeRequest(query Query, isLookup bool, found []map[string]any) ([]map[string]any, error) {
	isAhead := s.inReader == AlreadyApplied || s.inReader == AlreadyStored && isLookup
	if !isAhead || query.Kind.Group != s.subject.Kind.Group || query.Kind.Kind != s.subject.Kind.Kind {
		return found, nil
	}
	own := s.subject.current()
	others := slices.DeleteFunc(slices.Clone(found), func(object map[string]any) bool {
		return nameOf(object) == nameOf(own) && namespaceOf(object) == namespaceOf(own)
	})
	old, err := NewSnapshot(s.subject.old).Find(s.ctx, query)
	return append(others, old...), err
}
