package audit

import (
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/belay-k8s/belay/internal/policy"
)

const (
	// verdictBudget bounds the memory of distinct verdicts. Messages that name their object make one each.
	verdictBudget = 24 << 20
	// verdictOverhead is about what a verdict takes beside its text, with its place in the map.
	verdictOverhead = 320
	messageLeftOut  = "the message is left out, since there are too many different ones: kubectl belay scan shows it"
)

// A verdict is a finding in the form in which it is kept. Objects with equal verdicts share one.
type verdict struct {
	policy        string
	outcome       policy.Outcome
	rule, message string
	refusal       trouble
}

func (v *verdict) size() int { return verdictOverhead + len(v.message) + len(v.refusal.message) }

type sharedVerdict struct {
	verdict
	users int
}

// A tally counts verdicts. Those with a refusal are among the others.
type tally struct{ pass, fail, err, excepted, refused int }

func (t *tally) add(v *verdict, n int) {
	switch v.outcome {
	case policy.Pass:
		t.pass += n
	case policy.Fail:
		t.fail += n
	case policy.Error:
		t.err += n
	case policy.Excepted:
		t.excepted += n
	}
	if v.refusal != (trouble{}) {
		t.refused += n
	}
}

type recordKey struct {
	source *source
	name   string
}

// A record is all that is kept of an object.
type record struct {
	uid      types.UID
	changed  int64 // Unix time
	verdicts []*sharedVerdict
}

// A page holds the records of one namespace, or of none.
type page struct {
	records map[recordKey]*record
	order   []recordKey // nil after a record comes or goes, until it is next read
	tallies map[string]*tally
	// revision is the ledger's at the page's last change.
	revision int64
}

// An account is one policy's part of the ledger.
type account struct {
	tally
	sample *sample // nil after any but a pass comes or goes, until it is next read
}

// A ledger holds the present verdict of every policy on every object that it matches.
type ledger struct {
	mu       sync.Mutex
	pages    map[string]*page
	accounts map[string]*account
	verdicts map[verdict]*sharedVerdict
	// room is what is left of the budget for verdicts.
	room     int
	revision int64
}

func newLedger(budget int) *ledger {
	return &ledger{pages: map[string]*page{}, accounts: map[string]*account{}, verdicts: map[verdict]*sharedVerdict{}, room: budget}
}

// enter replaces an object's verdicts from the policies that ran, and reports whether it has any now.
func (l *ledger) enter(from *source, name cache.ObjectName, uid types.UID, ran func(policy string) bool, verdicts []verdict) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	key := recordKey{from, name.Name}
	var before []*sharedVerdict
	var same bool
	if p := l.pages[name.Namespace]; p != nil && p.records[key] != nil {
		before, same = p.records[key].verdicts, p.records[key].uid == uid
	}
	after := slices.DeleteFunc(slices.Clone(before), func(v *sharedVerdict) bool { return !same || ran(v.policy) })
	for _, v := range verdicts {
		after = append(after, l.share(v))
	}
	if same && len(before) == len(after) && !slices.ContainsFunc(after, func(v *sharedVerdict) bool { return !slices.Contains(before, v) }) {
		return true
	}
	l.replace(name.Namespace, key, uid, after)
	return len(after) > 0
}

// remove forgets an object.
func (l *ledger) remove(from *source, name cache.ObjectName) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.replace(name.Namespace, recordKey{from, name.Name}, "", nil)
}

// prune forgets those of a source's verdicts for which gone is true.
func (l *ledger) prune(from *source, gone func(name cache.ObjectName, policy string) bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for namespace, p := range l.pages {
		for key, r := range p.records {
			isGone := func(v *sharedVerdict) bool { return gone(cache.NewObjectName(namespace, key.name), v.policy) }
			if key.source == from && slices.ContainsFunc(r.verdicts, isGone) {
				l.replace(namespace, key, r.uid, slices.DeleteFunc(slices.Clone(r.verdicts), isGone))
			}
		}
	}
}

func (l *ledger) share(v verdict) *sharedVerdict {
	if l.verdicts[v] == nil && v.size() > l.room && v.message != "" {
		if v.message = messageLeftOut; v.refusal.reason == patchRefused {
			v.refusal.message = messageLeftOut
		}
	}
	if l.verdicts[v] == nil {
		l.verdicts[v] = &sharedVerdict{verdict: v}
		l.room -= v.size()
	}
	return l.verdicts[v]
}

func (l *ledger) replace(namespace string, key recordKey, uid types.UID, verdicts []*sharedVerdict) {
	p := l.pages[namespace]
	if p == nil {
		p = &page{records: map[recordKey]*record{}, tallies: map[string]*tally{}}
	}
	old := p.records[key]
	if old == nil && len(verdicts) == 0 {
		return
	}
	// New before old, so that a verdict in both stays shared.
	for _, v := range verdicts {
		l.count(p, v, 1)
	}
	if old != nil {
		for _, v := range old.verdicts {
			l.count(p, v, -1)
		}
	}
	if old == nil || len(verdicts) == 0 {
		p.order = nil
	}
	if delete(p.records, key); len(verdicts) > 0 {
		p.records[key] = &record{uid: uid, changed: time.Now().Unix(), verdicts: slices.Clone(verdicts)}
	}
	l.revision++
	if p.revision, l.pages[namespace] = l.revision, p; len(p.records) == 0 {
		delete(l.pages, namespace)
	}
}

func (l *ledger) count(p *page, v *sharedVerdict, n int) {
	if p.tallies[v.policy] == nil {
		p.tallies[v.policy] = &tally{}
	}
	if l.accounts[v.policy] == nil {
		l.accounts[v.policy] = &account{}
	}
	local, total := p.tallies[v.policy], l.accounts[v.policy]
	if local.add(&v.verdict, n); *local == (tally{}) {
		delete(p.tallies, v.policy)
	}
	if total.add(&v.verdict, n); total.tally == (tally{}) {
		delete(l.accounts, v.policy)
	}
	if v.outcome != policy.Pass {
		total.sample = nil
	}
	if v.users += n; v.users == 0 {
		delete(l.verdicts, v.verdict)
		l.room += v.size()
	}
}
