package audit

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"
)

const (
	// dataRest is how many times as long as a sweep took, but for its writes, a scanner waits before changed
	// parameters or lookups start the next. A lookup of something busy would otherwise keep it sweeping for good.
	dataRest = 4
	// maxNamespaceSweeps is the number of changed namespaces past which one sweep of all is cheaper.
	maxNamespaceSweeps = 50
	// changesPerObject keeps a flood of changes from halting a sweep.
	changesPerObject = 16
)

// A sweep is one pass over the stored objects.
type sweep struct {
	jobs []*job
	// namespace is empty for all.
	namespace string
	// first is set for the first under a new watch, which also finds out what went unseen.
	first bool
}

type sweptFor struct{ run, data int64 }

// A schedule knows which sweeps a scanner owes.
type schedule struct {
	swept      map[string]sweptFor
	namespaces sets.Set[string]
	began      bool
	dataDue    time.Time
}

func newSchedule() schedule {
	return schedule{swept: map[string]sweptFor{}, namespaces: sets.New[string]()}
}

func (s *schedule) next(jobs []*job) (sweep, bool) {
	everything := !s.began || len(s.namespaces) > maxNamespaceSweeps
	due := slices.DeleteFunc(slices.Clone(jobs), func(j *job) bool {
		last := s.swept[j.Name()]
		return !everything && last.run == j.run && (last.data == j.data || time.Now().Before(s.dataDue))
	})
	if len(due) == 0 {
		namespace, ok := s.namespaces.PopAny()
		return sweep{jobs: jobs, namespace: namespace}, ok
	}
	if len(due) == len(jobs) {
		s.namespaces.Clear()
	}
	for _, j := range due {
		s.swept[j.Name()] = sweptFor{j.run, j.data}
	}
	first := !s.began
	s.began = true
	return sweep{jobs: due, first: first}, true
}

// sweep judges the stored objects, and between any two of them the changes that have come meanwhile.
func (s *scanner) sweep(ctx context.Context, due sweep) error {
	began, wrote, present := time.Now(), s.timeWriting(), sets.New[cache.ObjectName]()
	s.touched = sets.New[cache.ObjectName]()
	defer func() { s.touched = nil }()
	jobs := due.jobs
	err := s.stream.list(ctx, due.namespace, s.throttle.worked, func(text []byte) error {
		s.throttle.rest(ctx)
		reordered, err := s.catchUp(ctx)
		if err != nil {
			return err
		}
		if reordered {
			jobs = slices.DeleteFunc(slices.Clone(s.jobs), func(j *job) bool { return !includes(jobs, j.Name()) })
		}
		working, writing := time.Now(), s.timeWriting()
		object, err := s.decode(text)
		if err != nil {
			return err
		}
		name := cache.MetaObjectToName(object)
		if !s.touched.Has(name) && s.examine(ctx, object, jobs) && due.first {
			present.Insert(name)
		}
		s.throttle.worked(working.Add(s.timeWriting() - writing))
		return ctx.Err()
	})
	if err != nil || due.namespace != "" {
		return err
	}
	if due.first {
		s.forget(func(name cache.ObjectName) bool { return !present.Has(name) && !s.touched.Has(name) })
	}
	took := time.Since(began) - (s.timeWriting() - wrote)
	s.failures, s.doubts, s.schedule.dataDue = 0, 0, time.Now().Add(max(time.Second, dataRest*took))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.trouble = trouble{}
	for _, j := range due.jobs {
		if includes(jobs, j.Name()) {
			s.finished[j.Name()] = j.run
		}
	}
	return nil
}

// timeWriting is no work to the throttle. Patches have a limit of their own, and must not slow other scanners.
func (s *scanner) timeWriting() time.Duration {
	if s.patcher == nil {
		return 0
	}
	return s.patcher.writing
}

// catchUp does what is waiting, and reports whether the jobs may have changed.
func (s *scanner) catchUp(ctx context.Context) (reordered bool, err error) {
	for range changesPerObject {
		select {
		case <-s.ordered:
			s.takeOrders()
			reordered = true
		case c := <-s.changes:
			if err := s.changed(ctx, c); err != nil {
				return reordered, err
			}
		case <-s.ticks:
			s.retry(ctx)
		default:
			return reordered, nil
		}
	}
	return reordered, nil
}

// retry goes back to the patches that could not be applied for a cause that may have passed.
func (s *scanner) retry(ctx context.Context) {
	if s.patcher == nil {
		return
	}
	for _, name := range s.patcher.newlyPermitted(ctx) {
		delete(s.schedule.swept, name)
	}
	began := time.Now()
	for name := range s.patcher.dueRetries {
		// If this fails, the retry stays due at its next time.
		_ = s.stream.get(ctx, name, func(text []byte) error {
			object, err := s.decode(text)
			if err == nil {
				s.touch(name)
				s.examine(ctx, object, s.jobs)
			}
			return err
		})
		// Each can hang for as long as a webhook does, while changes wait and a deleted policy goes on patching.
		if len(s.ordered) > 0 || time.Since(began) > tick {
			return
		}
	}
}
