package mirror

import (
	"context"
	"errors"
	"math"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// ErrLoading is a Loop's error until its first attempt to load has ended.
var ErrLoading = errors.New("still loading")

// retryBackoff caps the wait between attempts at about 4 s. An informer's cap is a minute, for all of which
// a granted permission or a restarted API server would go unnoticed.
var retryBackoff = wait.Backoff{
	Duration: 200 * time.Millisecond, Factor: 2, Jitter: 0.3, Cap: 3 * time.Second, Steps: math.MaxInt32,
}

const (
	// steadyAfter is how long an attempt must last for the next to start from the shortest wait.
	steadyAfter = 30 * time.Second
	// refusalGrace is how long the API server must keep refusing before a loaded copy counts as unusable. One that is
	// starting refuses everyone until it has loaded the RBAC roles.
	refusalGrace = 10 * time.Second
)

// An Attempt lists and watches until it fails. It calls loaded once both the list and the watch have worked, or
// permission to list without permission to watch would make the error come and go.
type Attempt func(ctx context.Context, loaded func()) error

// A Loop repeats the attempts that keep a copy current, and says whether the copy can be relied on.
type Loop struct {
	name        string
	attempt     Attempt
	onErrChange func()
	settled     chan struct{}

	mu  sync.RWMutex
	err error
}

// NewLoop takes a name for logs. It calls onErrChange, which may be nil and must not block, when Err changes.
func NewLoop(name string, attempt Attempt, onErrChange func()) *Loop {
	return &Loop{name: name, attempt: attempt, onErrChange: onErrChange, settled: make(chan struct{}), err: ErrLoading}
}

// Settled is closed once the first attempt to load has succeeded or failed.
func (l *Loop) Settled() <-chan struct{} { return l.settled }

// Loading reports whether the first attempt to load is still under way.
func (l *Loop) Loading() bool { return errors.Is(l.Err(), ErrLoading) }

// Err says why the copy cannot be relied on. It stays nil while the API server is merely
// unreachable: the last known objects are then the best answer.
func (l *Loop) Err() error {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.err
}

// Run keeps the copy current until ctx ends. The objects stay readable afterwards.
func (l *Loop) Run(ctx context.Context) {
	backoff := retryBackoff
	lastUnrefused := time.Now()
	for {
		began := time.Now()
		var loaded atomic.Bool
		err := l.attempt(ctx, func() {
			loaded.Store(true)
			l.setErr(nil)
		})
		if ctx.Err() != nil {
			return
		}
		if time.Since(began) > steadyAfter {
			backoff = retryBackoff
		}
		if loaded.Load() || !isRefusal(err) {
			lastUnrefused = time.Now()
		}
		if err != nil && (l.Err() != nil || time.Since(lastUnrefused) > refusalGrace) {
			l.Fail(ctx, err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(backoff.Step()):
		}
	}
}

// isRefusal reports whether the API server said no, as opposed to giving no answer.
func isRefusal(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsNotFound(err) || meta.IsNoMatchError(err)
}

// Fail marks the copy as unusable until an attempt has loaded it again.
func (l *Loop) Fail(ctx context.Context, err error) {
	if l.setErr(err) {
		log.FromContext(ctx).Info("cannot load objects; retrying", "objects", l.name, "cause", err.Error())
	}
}

// setErr stores the error, and reports whether it differs from the last.
func (l *Loop) setErr(err error) bool {
	l.mu.Lock()
	before := l.err
	l.err = err
	if errors.Is(before, ErrLoading) {
		close(l.settled)
	}
	l.mu.Unlock()

	changed := (before == nil) != (err == nil) || (err != nil && before.Error() != err.Error())
	if changed && l.onErrChange != nil {
		l.onErrChange()
	}
	return changed
}
