package audit

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	authorizationclient "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/flowcontrol"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/belay-k8s/belay/internal/server/apiresources"
	"github.com/belay-k8s/belay/internal/server/catalog"
)

const (
	// planEvery is short enough that nothing needs to wake the runner. A pass with nothing to do reads only memory.
	planEvery = 250 * time.Millisecond
	// patchesPerSecond is shared by all policies.
	patchesPerSecond = 50
	// maxReportDelay is how long a new leader keeps the old reports while it waits for its first runs to end.
	maxReportDelay = 2 * time.Minute
)

// A runner decides which policies run on which resources and when, and writes their status.
type runner struct {
	catalog   *catalog.Catalog
	resources *apiresources.Cache
	results   *resultStore
	reporter  *reporter
	throttle  *throttle
	limiter   flowcontrol.RateLimiter
	emergency *emergencySwitch
	working   sync.WaitGroup

	audits       map[string]*policyAudit
	dependencies dependencyIndex
	statusGaps   *flowcontrol.Backoff
	scanners     map[source]*scanner
	namespaces   map[string]*corev1.Namespace // nil until they have loaded
	runs         int64
}

// Run does background runs for one term as the leader. It starts from nothing, since the last leader may
// have stopped anywhere, and returns when ctx has ended and so has every write.
func Run(
	ctx context.Context, policies *catalog.Catalog, resources *apiresources.Cache,
	reviews authorizationclient.SubjectAccessReviewInterface, ownNamespace string,
) {
	ctx = log.IntoContext(ctx, log.FromContext(ctx).WithName("background"))
	r := &runner{
		catalog: policies, results: newResultStore(verdictBudget), throttle: &throttle{},
		resources: resources, emergency: &emergencySwitch{reviews: reviews},
		limiter: flowcontrol.NewTokenBucketRateLimiter(patchesPerSecond, patchesPerSecond),
		audits:  map[string]*policyAudit{}, statusGaps: flowcontrol.NewBackOff(writeGap, maxWriteGap),
		scanners: map[source]*scanner{},
	}
	r.reporter = newReporter(policies, r.results, ownNamespace)
	defer r.working.Wait()
	r.working.Go(func() { r.emergency.run(ctx) })
	startReports := sync.OnceFunc(func() { r.working.Go(func() { r.reporter.run(ctx) }) })

	var seenChanges int64
	for began := time.Now(); ctx.Err() == nil; sleep(ctx, planEvery) {
		changes := policies.Changed.Count() + policies.DataChanged.Count()
		changed := r.namespaces == nil || changes != seenChanges
		seenChanges = changes
		state := policies.Current()
		if state == nil || policies.Namespaces.Loading() {
			continue
		}
		complete := r.plan(ctx, state, changed)
		if complete || time.Since(began) > maxReportDelay {
			startReports()
		}
		r.writeStatuses(ctx, state)
	}
}

func (r *runner) nextRun() int64 {
	r.runs++
	return r.runs
}

// plan assigns the jobs to scanners, and reports whether every policy's results are complete.
func (r *runner) plan(ctx context.Context, state *catalog.State, dataChanged bool) (complete bool) {
	maps.DeleteFunc(r.audits, func(name string, _ *policyAudit) bool { return state.Policies[name] == nil })
	r.dependencies.update(state, time.Now())
	assignments := map[source][]*job{}
	var running []*policyAudit
	for _, p := range state.Set.Policies() {
		a := r.audits[p.Name()]
		if a == nil || a.policy != p {
			a = newPolicyAudit(p, state.Policies[p.Name()].Errors, r.resources.NewView())
			r.audits[p.Name()] = a
		}
		if !a.runs() {
			continue
		}
		running = append(running, a)
		a.updateCoverage(ctx)
		a.plan(ctx, &r.dependencies, dataChanged, r.nextRun)
		if a.job != nil {
			for _, from := range a.coverage.sources {
				assignments[from] = append(assignments[from], a.job)
			}
		}
	}

	r.emergency.needed.Store(slices.ContainsFunc(running, (*policyAudit).patches))

	var namespaces []string
	if dataChanged {
		namespaces = r.changedNamespaces()
	}
	for from, s := range r.scanners {
		if assignments[from] == nil {
			s.stop()
			delete(r.scanners, from)
		}
	}
	for from, jobs := range assignments {
		if s := r.scanners[from]; s != nil {
			s.assign(jobs, namespaces)
		} else {
			r.scanners[from] = r.startScanner(ctx, &from, jobs)
		}
	}

	complete = true
	for _, a := range running {
		a.updateProgress(r.scanners)
		complete = complete && a.complete
	}
	return complete
}

// changedNamespaces returns those whose labels or annotations have changed since the last call. It includes new ones,
// whose first objects may have been judged against an earlier state of the namespace.
func (r *runner) changedNamespaces() (names []string) {
	before := r.namespaces
	r.namespaces = map[string]*corev1.Namespace{}
	for _, now := range r.catalog.Namespaces.List("") {
		r.namespaces[now.Name] = now
		old := before[now.Name]
		if before != nil && old != now &&
			(old == nil || !maps.Equal(old.Labels, now.Labels) || !maps.Equal(old.Annotations, now.Annotations)) {
			names = append(names, now.Name)
		}
	}
	return names
}

func (r *runner) startScanner(ctx context.Context, from *source, jobs []*job) *scanner {
	ctx, stop := context.WithCancel(ctx)
	s := &scanner{
		source: from, stream: r.catalog.Clients.Stream(from.GroupVersionResource),
		results: r.results, throttle: r.throttle, stop: stop, assigned: make(chan struct{}, 1),
		assignedJobs: jobs, namespaces: sets.New[string](), finished: map[string]int64{},
	}
	if from.patched {
		s.patcher = &patcher{
			source: from, stream: s.stream, limiter: r.limiter, emergency: r.emergency,
			histories: map[cache.ObjectName]history{}, retries: map[cache.ObjectName]*retry{},
			denied: map[string]authorizationv1.ResourceAttributes{},
		}
	}
	r.working.Go(func() { s.run(ctx) })
	return s
}
