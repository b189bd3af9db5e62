package webhooks

import (
	"context"
	"runtime"
	"runtime/metrics"
	"sync"
	"time"
)

const (
	// slotsPerCore is enough that a few slow requests hold up no other, and few enough that each ends in time.
	slotsPerCore = 8
	// maxWaiting is above what the API servers of a cluster send to one replica at once by default.
	maxWaiting = 1024
	// cpuPollInterval is how often the head of a queue checks whether the processor is still saturated.
	cpuPollInterval = 5 * time.Millisecond
)

// entryQueues limit how many requests of one webhook entry run at once, but only while the processor is saturated.
//
// A fixed semaphore does not do. A small one sheds requests that only wait on I/O while the processor is idle. Under a
// large one, an overload makes every request run out of time, and other entries' calls fail.
type entryQueues struct {
	slots int
	// cpuSaturated tells an overload from requests that wait on I/O, which are not limited.
	cpuSaturated func() bool

	mu sync.Mutex
	// byPath has a queue for each entry with a request in progress, by URL path.
	byPath map[string]*queue
}

type queue struct {
	// head is held by the next request to run. A channel serves its blocked senders in order.
	head, slotFreed  chan struct{}
	running, waiting int
	// meanDuration is a moving average of how long a request holds a slot.
	meanDuration time.Duration
	// shedding is set from when a request is shed until nobody waits. The queue is then kept short, since each request
	// in it counts against the API server's own limit of requests in flight.
	shedding bool
}

func newEntryQueues() *entryQueues {
	slots := slotsPerCore * runtime.GOMAXPROCS(0)
	return &entryQueues{
		slots: slots, cpuSaturated: func() bool { return runnableGoroutines() >= slots/2 }, byPath: map[string]*queue{},
	}
}

func runnableGoroutines() int {
	samples := []metrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}}
	metrics.Read(samples)
	return int(samples[0].Value.Uint64())
}

// acquire waits for a slot, in order of arrival, and returns the function that frees it. ctx must have a deadline.
func (e *entryQueues) acquire(ctx context.Context, path string) (release func(), err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	q := e.byPath[path]
	if q == nil {
		q = &queue{head: make(chan struct{}, 1), slotFreed: make(chan struct{}, 1)}
		e.byPath[path] = q
	}
	admitted := q.waiting == 0 && e.canStart(q) || e.wait(ctx, q)
	if !admitted {
		q.shedding = q.waiting > 0
		e.dropIfEmpty(path)
		return nil, errOverloaded
	}
	q.running++
	q.shedding = q.shedding && q.waiting > 0
	began := time.Now()
	return func() { e.release(path, time.Since(began)) }, nil
}

func (e *entryQueues) canStart(q *queue) bool { return q.running < e.slots || !e.cpuSaturated() }

// wait reports whether the request may start with enough time left. It unlocks the mutex while it blocks.
func (e *entryQueues) wait(ctx context.Context, q *queue) bool {
	if q.waiting >= maxWaiting || q.shedding && q.waiting >= e.slots {
		return false
	}
	deadline, _ := ctx.Deadline()
	timeLeft := time.Until(deadline)
	q.waiting++
	defer func() { q.waiting-- }()

	e.mu.Unlock()
	select {
	case q.head <- struct{}{}:
		e.mu.Lock()
		defer func() { <-q.head }()
	case <-ctx.Done():
		e.mu.Lock()
		return false
	}
	// Give up once less than four mean durations are left, kept between a sixth and two thirds of the time. A policy
	// may use half of what is left, so that allows for a request that takes twice the mean.
	for time.Until(deadline) > min(max(4*q.meanDuration, timeLeft/6), timeLeft*2/3) {
		if e.canStart(q) {
			return true
		}
		e.mu.Unlock()
		select {
		case <-q.slotFreed:
		case <-time.After(cpuPollInterval):
		}
		e.mu.Lock()
	}
	return false
}

func (e *entryQueues) release(path string, took time.Duration) {
	e.mu.Lock()
	defer e.mu.Unlock()
	q := e.byPath[path]
	q.running--
	q.meanDuration += (took - q.meanDuration) / 8
	select {
	case q.slotFreed <- struct{}{}:
	default:
	}
	e.dropIfEmpty(path)
}

func (e *entryQueues) dropIfEmpty(path string) {
	if q := e.byPath[path]; q.running+q.waiting == 0 {
		delete(e.byPath, path)
	}
}
