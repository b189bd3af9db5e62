package clusterdata

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/belay-k8s/belay/internal/policy"
)

// Objects holds the parameters and lookups of one set of policies, and nothing that they do not name.
// It is immutable, so a request that began under an older set still finds that set's objects.
type Objects struct {
	feeds map[feedKey]*feed
}

// feedKey is a Query in comparable form.
type feedKey struct {
	kind                      schema.GroupVersionKind
	namespace, name, selector string
	metadataOnly              bool
}

func keyOf(query policy.Query) feedKey {
	return feedKey{query.Kind, query.Namespace, query.Name, query.Selector.String(), query.MetadataOnly}
}

// Feeder starts and stops the watches behind Objects. It is for one goroutine.
type Feeder struct {
	Clients Clients
	// OnHealth is called when a query's data becomes available or unavailable, and OnChange when it changes.
	OnHealth, OnChange func()

	running map[feedKey]*feed
}

// Follow returns the Objects for these queries. It starts the watches that they newly need, which last
// until ctx ends, and stops those that they no longer need.
func (f *Feeder) Follow(ctx context.Context, queries []policy.Query) *Objects {
	feeds := make(map[feedKey]*feed, len(f.running))
	for _, query := range queries {
		key := keyOf(query)
		if feeds[key] == nil {
			feeds[key] = f.running[key]
		}
		if feeds[key] == nil {
			feeds[key] = f.start(ctx, key)
		}
	}
	for key, feed := range f.running {
		if feeds[key] == nil {
			feed.stop()
		}
	}
	f.running = feeds
	return &Objects{feeds: feeds}
}

// Err says why a query cannot be answered now, as an *Unavailable.
func (o *Objects) Err(query policy.Query) error { return o.feeds[keyOf(query)].problem() }

// Settled reports whether every query has loaded or failed.
func (o *Objects) Settled() bool {
	for _, feed := range o.feeds {
		select {
		case <-feed.Settled():
		default:
			return false
		}
	}
	return true
}

// Namespaced reports the scope of a kind that the policies name.
func (o *Objects) Namespaced(kind schema.GroupVersionKind) (bool, error) {
	var candidate *feed
	for key, feed := range o.feeds {
		if key.kind != kind {
			continue
		}
		if resource := feed.resource.Load(); resource != nil {
			return resource.Namespaced, nil
		}
		candidate = feed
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
	key := keyOf(query)
	feed := o.feeds[key]
	if feed == nil {
		key.namespace = ""
		feed = o.feeds[key]
	}
	if feed == nil {
		return nil, fmt.Errorf("no policy names these objects of kind %s", query.Kind.Kind)
	}
	if err := feed.await(ctx); err != nil {
		return nil, err
	}
	if query.Name == "" || (query.Namespace == "" && feed.resource.Load().Namespaced) {
		return feed.List(query.Namespace), nil
	}
	if object, ok := feed.Get(query.Namespace, query.Name); ok {
		return []map[string]any{object}, nil
	}
	return nil, nil
}
