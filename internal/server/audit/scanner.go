package audit

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/belay-k8s/belay/internal/jsonvalue"
)

const (
	tick = 500 * time.Millisecond
	// maxReadBackoff is how long a granted permission may go unnoticed.
	maxReadBackoff = 8 * time.Second
	// toleratedFailures is how many reads in a row may get no answer before the condition says so.
	toleratedFailures = 3
)

// A scanner keeps the ledger current for one source. It judges each object that changes, and sweeps
// through them all when a policy's run is due.
type scanner struct {
	source   *source
	stream   stream
	ledger   *ledger
	throttle *throttle
	patcher  *patcher // nil unless the source is patched
	stop     context.CancelFunc
	ordered  chan struct{}

	mu sync.Mutex
	// orders and namespaces wait to be taken up.
	orders     []*job
	namespaces sets.Set[string]
	// finished is each policy's last complete run.
	finished map[string]int64
	trouble  trouble

	// The rest belongs to the scanner's goroutine.
	jobs     []*job
	changes  <-chan change
	ticks    <-chan time.Time
	schedule schedule
	// touched are the objects that were judged apart from the sweep in progress, whose copies may be older.
	touched  sets.Set[cache.ObjectName]
	failures int
	// doubts is how many more refusals are not believed.
	doubts int
}

// order sets the jobs, and asks for the objects in some namespaces to be judged again.
func (s *scanner) order(jobs []*job, namespaces []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.source.namespaced {
		namespaces = nil
	}
	if slices.Equal(jobs, s.orders) && len(namespaces) == 0 {
		return
	}
	s.orders = jobs
	s.namespaces.Insert(namespaces...)
	select {
	case s.ordered <- struct{}{}:
	default:
	}
}

// progress returns a policy's last complete run, and why the source cannot be read.
func (s *scanner) progress(policy string) (int64, trouble) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.finished[policy], s.trouble
}

func (s *scanner) takeOrders() {
	s.mu.Lock()
	before := s.jobs
	s.jobs = s.orders
	s.schedule.namespaces.Insert(s.namespaces.UnsortedList()...)
	s.namespaces.Clear()
	dropped := func(name string) bool { return !includes(s.jobs, name) }
	maps.DeleteFunc(s.finished, func(name string, _ int64) bool { return dropped(name) })
	s.mu.Unlock()
	maps.DeleteFunc(s.schedule.swept, func(name string, _ sweptFor) bool { return dropped(name) })
	if s.patcher != nil {
		maps.DeleteFunc(s.patcher.denied, func(name string, _ authorizationv1.ResourceAttributes) bool { return dropped(name) })
	}
	if slices.ContainsFunc(before, func(j *job) bool { return dropped(j.Name()) }) {
		s.ledger.prune(s.source, func(_ cache.ObjectName, name string) bool { return dropped(name) })
	}
}

func includes(jobs []*job, name string) bool {
	return slices.ContainsFunc(jobs, func(j *job) bool { return j.Name() == name })
}

func (s *scanner) run(ctx context.Context) {
	defer s.forget(func(cache.ObjectName) bool { return true })
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	s.ticks = ticker.C
	for ctx.Err() == nil {
		if err := s.follow(ctx); ctx.Err() == nil {
			s.failed(ctx, err)
			sleep(ctx, wait.Jitter(min(tick<<min(s.failures-1, 8), maxReadBackoff), 0.2))
		}
	}
}

// failed keeps the last verdicts while the API server gives no answer, and drops them when it says no.
func (s *scanner) failed(ctx context.Context, err error) {
	refused := apierrors.IsForbidden(err) || apierrors.IsNotFound(err)
	switch s.failures++; {
	case !refused:
		if s.doubts = toleratedFailures; s.failures <= toleratedFailures {
			return
		}
	case s.doubts > 0:
		// An API server that is starting refuses everyone until it has loaded the roles.
		s.doubts--
		return
	default:
		s.forget(func(cache.ObjectName) bool { return true })
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	// A passing cause names ports and times. The first stands for all, or each would be a write of status.
	if now := unreadable(s.source, err); now.reason != s.trouble.reason {
		s.trouble = now
		log.FromContext(ctx).Info("cannot read objects; retrying", "resource", s.source.name(), "cause", err.Error())
	}
}

func (s *scanner) forget(gone func(cache.ObjectName) bool) {
	s.ledger.prune(s.source, func(name cache.ObjectName, _ string) bool { return gone(name) })
	if s.patcher != nil {
		s.patcher.forget(gone)
	}
}

// follow returns when it can no longer be sure to see every change.
func (s *scanner) follow(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s.schedule = newSchedule()
	s.takeOrders()
	version, err := s.stream.version(ctx)
	if err == nil {
		s.changes, err = s.stream.watch(ctx, version)
	}
	for err == nil {
		if due, ok := s.schedule.next(s.jobs); ok {
			err = s.sweep(ctx, due)
			continue
		}
		select {
		case <-ctx.Done():
			err = ctx.Err()
		case <-s.ordered:
			s.takeOrders()
		case c := <-s.changes:
			err = s.changed(ctx, c)
		case <-s.ticks:
			s.retry(ctx)
		}
	}
	return err
}

func (s *scanner) changed(ctx context.Context, c change) error {
	if c.err != nil {
		return c.err
	}
	object, err := s.decode(c.Object)
	if err != nil {
		return err
	}
	name := cache.MetaObjectToName(object)
	// Belay's own write can be the one that deletes an object, by taking its last finalizer.
	if s.patcher != nil && c.Type != watch.Deleted && s.patcher.hasSeen(object) {
		return nil
	}
	s.touch(name)
	if c.Type == watch.Deleted {
		s.ledger.remove(s.source, name)
		if s.patcher != nil {
			s.patcher.drop(name)
		}
		return nil
	}
	s.examine(ctx, object, s.jobs)
	return nil
}

func (s *scanner) touch(name cache.ObjectName) {
	if s.touched != nil {
		s.touched.Insert(name)
	}
}

func (s *scanner) decode(text []byte) (*unstructured.Unstructured, error) {
	decode := jsonvalue.DecodeLean
	if slices.ContainsFunc(s.jobs, func(j *job) bool { return j.managedFields }) {
		decode = jsonvalue.Decode
	}
	fields, err := decode(text)
	object := &unstructured.Unstructured{Object: fields}
	// The items of a built-in kind's list come without.
	object.SetGroupVersionKind(s.source.GroupVersion().WithKind(s.source.kind))
	return object, err
}

// examine runs jobs on an object, and reports whether any policy matches it.
func (s *scanner) examine(ctx context.Context, object *unstructured.Unstructured, jobs []*job) bool {
	var verdicts []verdict
	if s.patcher != nil {
		// A sweep for some jobs can meet a change before the watch does, which then passes it over.
		if !s.patcher.hasSeen(object) {
			jobs = s.jobs
		}
		jobs, verdicts = s.patcher.review(ctx, object, s.jobs, jobs, s.decode)
	} else {
		request := creation(s.source, object)
		for _, j := range jobs {
			if found, matched := j.judge(ctx, request); matched {
				verdicts = append(verdicts, found.verdict(j.Name()))
			}
		}
	}
	if ctx.Err() != nil {
		return false
	}
	name := cache.MetaObjectToName(object)
	matched := s.ledger.enter(s.source, name, object.GetUID(), func(policy string) bool { return includes(jobs, policy) }, verdicts)
	if !matched && s.patcher != nil {
		s.patcher.drop(name)
	}
	return matched
}
