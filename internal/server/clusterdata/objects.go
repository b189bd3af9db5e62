package clusterdata

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/belay-k8s/belay/internal/policy"
	"github.com/belay-k8s/belay/internal/policy/lookup"
	"github.com/belay-k8s/belay/internal/server/mirror"
)

// Objects holds the parameters and lookups of one set of policies, and nothing that they do not name.
// It is immutable, so a request that began under an older set still finds that set's objects.
type Objects struct {
	watches map[policy.QueryKey]*queryWatch
}

// Table returns a query's objects as they are now, or why there are none.
func (o *Objects) Table(query policy.Query) (*lookup.Table, *Unavailable) {
	return o.watches[query.Key()].current()
}

// Unavailable says why a query cannot be answered now, or returns nil if it can.
func (o *Objects) Unavailable(query policy.Query) *Unavailable {
	_, unavailable := o.Table(query)
	return unavailable
}

// Loading reports whether any query has yet to load or fail.
func (o *Objects) Loading() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(o.watches)), (*queryWatch).Loading)
}

// Namespaced reports the scope of a kind that the policies name.
func (o *Objects) Namespaced(ctx context.Context, kind schema.GroupVersionKind) (bool, error) {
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
	if _, err := candidate.await(ctx); err != nil {
		return false, err
	}
	return candidate.resource.Load().Namespaced, nil
}

// LookUp answers one of the policies' queries. The query may add a namespace to one that named none.
func (o *Objects) LookUp(ctx context.Context, query policy.Query) (*lookup.Table, error) {
	key := query.Key()
	w := o.watches[key]
	if w == nil {
		key.Namespace = ""
		w = o.watches[key]
	}
	if w == nil {
		return nil, fmt.Errorf("no policy names these objects of kind %s", query.Kind.Kind)
	}
	return w.await(ctx)
}

// Find is LookUp for parameters.
func (o *Objects) Find(ctx context.Context, query policy.Query) (found []map[string]any, err error) {
	table, err := o.LookUp(ctx, query)
	if err != nil {
		return nil, err
	}
	for _, item := range table.Items(query.Namespace) {
		found = append(found, item.Object())
	}
	return found, nil
}

// await waits for a first load. Requests meet one only if another replica has loaded the data first.
func (w *queryWatch) await(ctx context.Context) (*lookup.Table, error) {
	select {
	case <-w.Settled():
	case <-ctx.Done():
	}
	table, unavailable := w.current()
	if unavailable != nil {
		return nil, unavailable
	}
	return table, nil
}

func (w *queryWatch) current() (*lookup.Table, *Unavailable) {
	if err := w.Err(); err != nil {
		return nil, w.explain(err)
	}
	if table := w.table.Load(); table != nil {
		return table, nil
	}
	return nil, w.explain(cmp.Or(w.Err(), mirror.ErrLoading)) // It has failed since the first check.
}
