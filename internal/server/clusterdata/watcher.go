package clusterdata

import (
	"context"
	"maps"

	"github.com/belay-k8s/belay/internal/policy"
	"github.com/belay-k8s/belay/internal/server/mirror"
)

// Watcher starts and stops the watches behind Objects. Start and Keep are for one goroutine.
type Watcher struct {
	clients                  Clients
	budget                   *budget
	onStatusChange, onChange func()
	running                  map[policy.QueryKey]*queryWatch
}

// NewWatcher takes the limit on all the data, in bytes. It calls onChange when any data changes, and onStatusChange
// when some becomes available or unavailable, or an index starts or ceases to err. Neither may block.
func NewWatcher(clients Clients, memoryLimit int64, onStatusChange, onChange func()) *Watcher {
	return &Watcher{
		clients: clients, budget: &budget{limit: memoryLimit}, onStatusChange: onStatusChange, onChange: onChange,
		running: map[policy.QueryKey]*queryWatch{},
	}
}

// Memory returns how many bytes of the limit are in use, and the limit.
func (w *Watcher) Memory() (used, limit int64) { return w.budget.used(), w.budget.limit }

// Start watches a policy's queries until ctx ends or Keep leaves them out, and reports whether any is still loading.
// Data that wasTooLarge gets only the memory that other data leaves.
func (w *Watcher) Start(ctx context.Context, queries []policy.Query, wasTooLarge bool) (loading bool) {
	for _, query := range queries {
		key := query.Key()
		if w.running[key] == nil {
			ctx, stop := context.WithCancel(ctx)
			watch := &queryWatch{watcher: w, query: query, stop: stop, wasTooLarge: wasTooLarge}
			watch.Loop = mirror.NewLoop(key.Kind.GroupKind().String(), watch.attempt, w.onStatusChange)
			w.running[key] = watch
			go watch.run(ctx)
		}
		loading = loading || w.running[key].Loading()
	}
	return loading
}

// Keep returns the Objects for started queries, and stops the watches of all others. The superseded queries are those
// of policies that are in force only until the data of their next generation has loaded.
func (w *Watcher) Keep(latest, superseded []policy.Query) *Objects {
	isLatest := map[policy.QueryKey]bool{}
	for _, query := range superseded {
		isLatest[query.Key()] = false
	}
	for _, query := range latest {
		isLatest[query.Key()] = true
	}
	for key, watch := range w.running {
		latest, kept := isLatest[key]
		watch.superseded.Store(!latest)
		if !kept {
			watch.stop()
			delete(w.running, key)
		}
	}
	return &Objects{watches: maps.Clone(w.running)}
}
