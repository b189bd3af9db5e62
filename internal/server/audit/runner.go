package audit

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/flowcontrol"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/belay-k8s/belay/internal/server/catalog"
	"github.com/belay-k8s/belay/internal/server/mirror"
)

const (
	// planEvery is short enough that nothing needs to wake the runner. A pass with nothing to do reads only memory.
	planEvery = 250 * time.Millisecond
	// patchesPerSecond is shared by all policies.
	patchesPerSecond = 50
	// reportsPatience is how long a new leader leaves the old reports standing while its first runs last.
	reportsPatience = 2 * time.Minute
)

// A runner decides which policies run on which resources and when, and writes their status.
type runner struct {
	catalog   *catalog.Catalog
	directory *directory
	ledger    *ledger
	reporter  *reporter
	throttle  *throttle
	limiter   flowcontrol.RateLimiter
	working   sync.WaitGroup

	audits     map[string]*audit
	cadences   map[string]*cadence
	scanners   map[source]*scanner
	namespaces map[string]*corev1.Namespace // nil until they have loaded
	runs       int64
}

// Run does background runs for one term as the leader. It starts from nothing, since the last leader may
// have stopped anywhere, and returns when ctx has ended and so has every write.
func Run(ctx context.Context, policies *catalog.Catalog, ownNamespace string) {
	ctx = log.IntoContext(ctx, log.FromContext(ctx).WithName("background"))
	r := &runner{
		catalog: policies, ledger: newLedger(verdictBudget), throttle: &throttle{},
		directory: &directory{clients: policies.Clients, listings: map[string]listing{}, asking: map[string]bool{}},
		limiter:   flowcontrol.NewTokenBucketRateLimiter(patchesPerSecond, patchesPerSecond),
		audits:    map[string]*audit{}, cadences: map[string]*cadence{}, scanners: map[source]*scanner{},
	}
	r.reporter = newReporter(policies, r.ledger, ownNamespace)
	defer r.working.Wait()
	startReports := sync.OnceFunc(func() { r.working.Go(func() { r.reporter.run(ctx) }) })

	var policiesChanged, dataChanged <-chan struct{}
	for began := time.Now(); ctx.Err() == nil; sleep(ctx, planEvery) {
		// The new signals are taken before the old are read, or a change between the two would be in neither.
		nextPolicies, nextData := policies.Changed.Next(), policies.DataChanged.Next()
		changed := r.namespaces == nil || isClosed(policiesChanged) || isClosed(dataChanged)
		policiesChanged, dataChanged = nextPolicies, nextData
		state := policies.Current()
		if state == nil || errors.Is(policies.Namespaces.Err(), mirror.ErrLoading) {
			continue
		}
		if settled := r.plan(ctx, state, changed); settled || time.Since(began) > reportsPatience {
			startReports()
		}
		r.writeStatuses(ctx, state)
	}
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

// plan gives the scanners their orders, and reports whether every policy has settled.
func (r *runner) plan(ctx context.Context, state *catalog.State, dataChanged bool) (settled bool) {
	maps.DeleteFunc(r.audits, func(name string, _ *audit) bool { return state.Policies[name] == nil })
	orders := map[source][]*job{}
	var running []*audit
	for _, p := range state.Set.Policies() {
		a := r.audits[p.Name()]
		if a == nil || a.policy != p {
			a = newAudit(p, state.Policies[p.Name()].Errors)
			r.audits[p.Name()] = a
		}
		if !a.runs() {
			continue
		}
		running = append(running, a)
		a.cover(ctx, r.directory)
		if a.plan(ctx, state, dataChanged, func() int64 { r.runs++; return r.runs }); a.job != nil {
			for _, from := range a.coverage.sources {
				orders[from] = append(orders[from], a.job)
			}
		}
	}

	var namespaces []string
	if dataChanged {
		namespaces = r.changedNamespaces()
	}
	for from, s := range r.scanners {
		if orders[from] == nil {
			s.stop()
			delete(r.scanners, from)
		}
	}
	for from, jobs := range orders {
		if s := r.scanners[from]; s != nil {
			s.order(jobs, namespaces)
		} else {
			r.scanners[from] = r.startScanner(ctx, &from, jobs)
		}
	}

	settled = true
	for _, a := range running {
		a.observe(r.scanners)
		settled = settled && a.settled
	}
	return settled
}

// changedNamespaces returns those that selectors, overrides or expressions may now see otherwise. That
// includes new ones, whose first objects may have been judged before their last change.
func (r *runner) changedNamespaces() (names []string) {
	before := r.namespaces
	r.namespaces = map[string]*corev1.Namespace{}
	for _, now := range r.catalog.Namespaces.List("") {
		r.namespaces[now.Name] = now
		if old := before[now.Name]; before != nil && old != now &&
			(old == nil || !maps.Equal(old.Labels, now.Labels) || !maps.Equal(old.Annotations, now.Annotations)) {
			names = append(names, now.Name)
		}
	}
	return names
}

func (r *runner) startScanner(ctx context.Context, from *source, jobs []*job) *scanner {
	ctx, stop := context.WithCancel(ctx)
	s := &scanner{
		source: from, stream: stream{r.catalog.Clients.Discovery.RESTClient(), from.GroupVersionResource},
		ledger: r.ledger, throttle: r.throttle, stop: stop, ordered: make(chan struct{}, 1),
		orders: jobs, namespaces: sets.New[string](), finished: map[string]int64{},
	}
	if from.patched {
		s.patcher = &patcher{
			source: from, stream: s.stream, limiter: r.limiter,
			histories: map[cache.ObjectName]*history{}, retries: map[cache.ObjectName]*retry{}, denied: map[string]authorizationv1.ResourceAttributes{},
		}
	}
	r.working.Go(func() { s.run(ctx) })
	return s
}
