package mirror

import (
	"context"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

func (m *Mirror[T]) listAndWatch(ctx context.Context, loaded func()) error {
	source, store := m.config.Source, &reflectorStore[T]{mirror: m, loaded: loaded}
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
	loaded           func()
	listed, watching atomic.Bool
}

// completed notes that the list or the watch has worked, in either order.
func (a *reflectorStore[T]) completed(step *atomic.Bool) {
	step.Store(true)
	if a.listed.Load() && a.watching.Load() {
		a.loaded()
	}
}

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
