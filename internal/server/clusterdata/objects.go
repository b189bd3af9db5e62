package clusterdata

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"

	"github.com/belay-k8s/belay/internal/policy"
	"github.com/belay-k8s/belay/internal/server/mirror"
)

// Objects holds the parameters and lookups of one set of policies, and nothing that they do not name.
// It is immutable, so a request that began under an older set still finds that set's objects.
type Objects struct {
	watches map[policy.QueryKey]*queryWatch
}

// Watcher starts and stops the watches behind Objects. It is for one goroutine.
type Watcher struct {
	Clients Clients
	// OnErrChange is called when a query's data becomes available or unavailable, and OnChange when it changes.
	OnErrChange, OnChange func()

	running map[policy.QueryKey]*queryWatch
}

// Watch returns the Objects for these queries. It starts the watches that they newly need, which last
// until ctx ends, and stops those that they no longer need.
func (w *Watcher) Watch(ctx context.Context, queries []policy.Query) *Objects {
	watches := make(map[policy.QueryKey]*queryWatch, len(w.running))
	for _, query := range queries {
		key := query.Key()
		watches[key] = cmp.Or(watches[key], w.running[key])
		if watches[key] == nil {
			watches[key] = w.start(ctx, key)
		}
	}
	for key, running := range w.running {
		if watches[key] == nil {
			running.stop()
		}
	}
	w.running = watches
	return &Objects{watches: watches}
}

func (w *Watcher) start(ctx context.Context, key policy.QueryKey) *queryWatch {
	ctx, stop := context.WithCancel(ctx)
	watch := &queryWatch{key: key, started: time.Now(), stop: stop}
	watch.Mirror = mirror.New(mirror.Config[map[string]any]{
		Name: key.Kind.GroupKind().String(),
		Open: func(ctx context.Context) (cache.ListerWatcherWithContext, error) {
			return watch.open(ctx, w.Clients)
		},
		Convert:     watch.convert,
		OnChange:    w.OnChange,
		OnErrChange: w.OnErrChange,
	})
	go watch.Run(ctx)
	return watch
}

// Unavailable says why a query cannot be answered now, or returns nil if it can.
func (o *Objects) Unavailable(query policy.Query) *Unavailable {
	return o.watches[query.Key()].unavailable()
}

// Loading reports whether any query has yet to load or fail.
func (o *Objects) Loading() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(o.watches)), (*queryWatch).Loading)
}

// Namespaced reports the scope of a kind that the policies name.
func (o *Objects) Namespaced(kind schema.GroupVersionKind) (bool, error) {
	var candidate *queryWatch
	for key, w := range o.watches {
		if key.Kind != kind {
			continue
		}
		if resource := w.resource.Load(); resource != nil {
			return resource.Namespaced, nil
		}
		candidate = w
	}
	if candidate == nil {
		return false, fmt.Errorf("no policy names the kind %s", kind.Kind)
	}
	if err := candidate.await(context.Background()); err != nil {
		return false, err
	}
	return candidate.resource.Load().Namespaced, nil
}

// Find answers one of the policies' queries. The query may add a namespace to one that named none.
func (o *Objects) Find(ctx context.Context, query policy.Query) ([]map[string]any, error) {
	key := query.Key()
	w := o.watches[key]
	if w == nil {
		key.Namespace = ""
		w = o.watches[key]
	}
	if w == nil {
		return nil, fmt.Errorf("no policy names these objects of kind %s", query.Kind.Kind)
	}
	if err := w.await(ctx); err != nil {
		return nil, err
	}
	if query.Name == "" || (query.Namespace == "" && w.resource.Load().Namespaced) {
		return w.List(query.Namespace), nil
	}
	if object, ok := w.Get(query.Namespace, query.Name); ok {
		return []map[string]any{object}, nil
	}
	return nil, nil
}
