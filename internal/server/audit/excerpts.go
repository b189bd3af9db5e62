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

// A line is a verdict with the object that it is about.
type line struct {
	verdict
	object  corev1.ObjectReference
	changed int64
}

// A sample is the first of a policy's objects that fail or err, and the first whose patch was refused.
type sample struct {
	violations []line
	refused    *line
}

// lines yields the wanted verdicts in an order that does not depend on when they were entered.
func (p *page) lines(namespace string, wanted func(*verdict) bool) iter.Seq[line] {
	if p.order == nil {
		p.order = slices.SortedFunc(maps.Keys(p.records), func(a, b recordKey) int {
			return cmp.Or(cmp.Compare(a.source.kind, b.source.kind), cmp.Compare(a.source.Group, b.source.Group), cmp.Compare(a.name, b.name))
		})
	}
	return func(yield func(line) bool) {
		for _, key := range p.order {
			r := p.records[key]
			for _, v := range r.verdicts {
				if v.outcome != policy.Pass && wanted(&v.verdict) && !yield(line{v.verdict, corev1.ObjectReference{
					APIVersion: key.source.GroupVersion().String(), Kind: key.source.kind, Namespace: namespace, Name: key.name, UID: r.uid,
				}, r.changed}) {
					return
				}
			}
		}
	}
}

// ofPolicy returns a policy's exact totals, and a sample.
func (l *ledger) ofPolicy(name string) (tally, sample) {
	l.mu.Lock()
	defer l.mu.Unlock()
	total := l.accounts[name]
	if total == nil {
		return tally{}, sample{}
	}
	if total.sample == nil {
		total.sample = &sample{}
		for _, namespace := range slices.Sorted(maps.Keys(l.pages)) {
			total.sample.addFrom(l.pages[namespace], namespace, name)
		}
	}
	return total.tally, *total.sample
}

func (s *sample) addFrom(p *page, namespace, name string) {
	local := p.tallies[name]
	wantsMore := func() bool {
		return len(s.violations) < maxViolations && local.fail+local.err > 0 || s.refused == nil && local.refused > 0
	}
	if local == nil || !wantsMore() {
		return
	}
	for found := range p.lines(namespace, func(v *verdict) bool { return v.policy == name && v.outcome != policy.Excepted }) {
		if len(s.violations) < maxViolations {
			s.violations = append(s.violations, found)
		}
		if s.refused == nil && found.refusal != (trouble{}) {
			s.refused = &found
		}
		if !wantsMore() {
			return
		}
	}
}

// ofNamespace returns a namespace's exact totals, and up to limit lines. Policies take turns, so that one
// which everything breaks does not crowd out the others.
func (l *ledger) ofNamespace(namespace string, limit int) (total tally, lines []line) {
	l.mu.Lock()
	defer l.mu.Unlock()
	p := l.pages[namespace]
	if p == nil {
		return total, nil
	}
	for _, t := range p.tallies {
		total = tally{pass: total.pass + t.pass, fail: total.fail + t.fail, err: total.err + t.err, excepted: total.excepted + t.excepted}
	}
	names := slices.Sorted(maps.Keys(p.tallies))
	// Exceptions get the room that violations leave.
	for _, excepted := range []bool{false, true} {
		room := limit - len(lines)
		byPolicy := map[string][]line{}
		for found := range p.lines(namespace, func(v *verdict) bool {
			return (v.outcome == policy.Excepted) == excepted && len(byPolicy[v.policy]) < room
		}) {
			byPolicy[found.policy] = append(byPolicy[found.policy], found)
		}
		for turn := range room {
			for _, name := range names {
				if turn < len(byPolicy[name]) && len(lines) < limit {
					lines = append(lines, byPolicy[name][turn])
				}
			}
		}
	}
	return total, lines
}

// revisions returns a number for each namespace that has verdicts, which changes when they do.
func (l *ledger) revisions() map[string]int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	revisions := make(map[string]int64, len(l.pages))
	for namespace, p := range l.pages {
		revisions[namespace] = p.revision
	}
	return revisions
}

// covers reports whether a policy matches anything in a namespace.
func (l *ledger) covers(name, namespace string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.pages[namespace] != nil && l.pages[namespace].tallies[name] != nil
}
