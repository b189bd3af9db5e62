package mirror

import (
	"context"
	"math"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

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

// Run keeps the copy current until ctx ends. The objects stay readable afterwards.
func (m *Mirror[T]) Run(ctx context.Context) {
	backoff := retryBackoff
	lastUnrefused := time.Now()
	for {
		began := time.Now()
		store := &reflectorStore[T]{mirror: m}
		err := m.listAndWatch(ctx, store)
		if ctx.Err() != nil {
			return
		}
		if time.Since(began) > steadyAfter {
			backoff = retryBackoff
		}
		if store.loaded() || !isRefusal(err) {
			lastUnrefused = time.Now()
		}
		if err != nil && (m.Err() != nil || time.Since(lastUnrefused) > refusalGrace) && m.setErr(err) {
			log.FromContext(ctx).Info("cannot load objects; retrying", "objects", m.config.Name, "cause", err.Error())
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

func (m *Mirror[T]) listAndWatch(ctx context.Context, store *reflectorStore[T]) error {
	source, err := m.config.Open(ctx)
	if err != nil {
		return err
	}
	backoff := retryBackoff
	return cache.NewReflectorWithOptions(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			// A reflector's first list accepts any age, which could bring back a deleted policy.
			options.ResourceVersion = ""
			return source.ListWithContext(ctx, options)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			watcher, err := source.WatchWithContext(ctx, options)
			if err == nil {
				store.completed(&store.watching)
			}
			return watcher, err
		},
	}, nil, store, cache.ReflectorOptions{
		Name: m.config.Name, TypeDescription: m.config.Name, Backoff: &backoff,
	}).ListAndWatchWithContext(ctx)
}

// A reflectorStore passes what one attempt lists and watches on to the Mirror.
type reflectorStore[T any] struct {
	mirror           *Mirror[T]
	listed, watching atomic.Bool
}

// completed notes that the list or the watch has worked, in either order. It clears the error only when both have, or
// permission to list without permission to watch would make the error come and go.
func (a *reflectorStore[T]) completed(step *atomic.Bool) {
	step.Store(true)
	if a.loaded() {
		a.mirror.setErr(nil)
	}
}

func (a *reflectorStore[T]) loaded() bool { return a.listed.Load() && a.watching.Load() }

func (a *reflectorStore[T]) convert(object any) (name cache.ObjectName, item T, err error) {
	name, err = cache.ObjectToName(object)
	if err == nil {
		item, err = a.mirror.config.Convert(object.(runtime.Object))
	}
	return name, item, err
}

func (a *reflectorStore[T]) Add(object any) error { return a.Update(object) }

func (a *reflectorStore[T]) Update(object any) error {
	name, item, err := a.convert(object)
	if err == nil {
		a.mirror.edit(func() { a.mirror.items[name] = item })
	}
	return err
}

func (a *reflectorStore[T]) Delete(object any) error {
	name, err := cache.ObjectToName(object)
	if err == nil {
		a.mirror.edit(func() { delete(a.mirror.items, name) })
	}
	return err
}

func (a *reflectorStore[T]) Replace(objects []any, _ string) error {
	items := make(map[cache.ObjectName]T, len(objects))
	for _, object := range objects {
		name, item, err := a.convert(object)
		if err != nil {
			return err
		}
		items[name] = item
	}
	a.mirror.edit(func() { a.mirror.items = items })
	a.completed(&a.listed)
	return nil
}

func (a *reflectorStore[T]) Resync() error { return nil }
