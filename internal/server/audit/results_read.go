package audit

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/belay-k8s/belay/internal/policy"
)

// maxViolations is the limit of the Policy's schema.
const maxViolations = 20

// An objectVerdict is a verdict with the object that it is about.
type objectVerdict struct {
	verdict
	object  corev1.ObjectReference
	changed int64
}

// A sample is the first of a policy's objects that fail or err, and the first whose patch was refused.
type sample struct {
	violations []objectVerdict
	refused    *objectVerdict
}

// nonPassing yields the wanted verdicts other than passes, sorted by object so that the order is repeatable.
func (ns *namespaceResults) nonPassing(namespace string, wanted func(*verdict) bool) iter.Seq[objectVerdict] {
	if ns.order == nil {
		ns.order = slices.SortedFunc(maps.Keys(ns.records), func(a, b recordKey) int {
			return cmp.Or(cmp.Compare(a.source.kind, b.source.kind), cmp.Compare(a.source.Group, b.source.Group),
				cmp.Compare(a.name, b.name))
		})
	}
	return func(yield func(objectVerdict) bool) {
		for _, key := range ns.order {
			r := ns.records[key]
			for _, v := range r.verdicts {
				if v.outcome != policy.Pass && wanted(&v.verdict) &&
					!yield(objectVerdict{v.verdict, corev1.ObjectReference{
						APIVersion: key.source.GroupVersion().String(), Kind: key.source.kind, Namespace: namespace,
						Name: key.name, UID: r.uid,
					}, r.changed}) {
					return
				}
			}
		}
	}
}

var emptySample = &sample{}

// ofPolicy returns a policy's exact totals, and a sample. That is immutable, and the same until a verdict changes.
func (s *resultStore) ofPolicy(name string) (counts, *sample) {
	s.mu.Lock()
	defer s.mu.Unlock()
	total := s.policies[name]
	if total == nil {
		return counts{}, emptySample
	}
	if total.sample == nil {
		total.sample = &sample{}
		var namespaces []string
		for namespace, ns := range s.namespaces {
			if ns.byPolicy[name] != nil {
				namespaces = append(namespaces, namespace)
			}
		}
		slices.Sort(namespaces)
		for _, namespace := range namespaces {
			total.sample.addFrom(s.namespaces[namespace], namespace, name)
		}
	}
	return total.counts, total.sample
}

func (s *sample) addFrom(ns *namespaceResults, namespace, name string) {
	local := ns.byPolicy[name]
	wantsMore := func() bool {
		return len(s.violations) < maxViolations && local.fail+local.err > 0 || s.refused == nil && local.refused > 0
	}
	if !wantsMore() {
		return
	}
	for found := range ns.nonPassing(namespace, func(v *verdict) bool {
		return v.policy == name && v.outcome != policy.Excepted
	}) {
		if len(s.violations) < maxViolations {
			s.violations = append(s.violations, found)
		}
		if s.refused == nil && found.refusal != (scanFailure{}) {
			s.refused = &found
		}
		if !wantsMore() {
			return
		}
	}
}

// ofNamespace returns a namespace's exact totals, and up to limit verdicts. It takes one from each policy in rotation,
// so that a policy which everything breaks does not crowd out the others.
func (s *resultStore) ofNamespace(namespace string, limit int) (total counts, listed []objectVerdict) {
	s.mu.Lock()
	defer s.mu.Unlock()
	ns := s.namespaces[namespace]
	if ns == nil {
		return total, nil
	}
	for _, c := range ns.byPolicy {
		total = counts{
			pass: total.pass + c.pass, fail: total.fail + c.fail, err: total.err + c.err,
			excepted: total.excepted + c.excepted,
		}
	}
	names := slices.Sorted(maps.Keys(ns.byPolicy))
	// Violations are listed first. Excepted objects fill what is left of the limit.
	for _, excepted := range []bool{false, true} {
		room := limit - len(listed)
		found := map[string][]objectVerdict{}
		for v := range ns.nonPassing(namespace, func(v *verdict) bool {
			return (v.outcome == policy.Excepted) == excepted && len(found[v.policy]) < room
		}) {
			found[v.policy] = append(found[v.policy], v)
		}
		for i := range room {
			for _, name := range names {
				if i < len(found[name]) && len(listed) < limit {
					listed = append(listed, found[name][i])
				}
			}
		}
	}
	return total, listed
}

// revisions returns a number for each namespace that has verdicts, which changes when they do.
func (s *resultStore) revisions() map[string]int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	revisions := make(map[string]int64, len(s.namespaces))
	for namespace, ns := range s.namespaces {
		revisions[namespace] = ns.revision
	}
	return revisions
}

// policiesIn returns the policies that match anything in a namespace.
func (s *resultStore) policiesIn(namespace string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.namespaces[namespace] == nil {
		return nil
	}
	return slices.Collect(maps.Keys(s.namespaces[namespace].byPolicy))
}
