package catalog

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay-k8s/belay/internal/policy"
	"github.com/belay-k8s/belay/internal/policy/entries"
)

const (
	// rememberedRoutes bounds the memory of old routes. A request by a forgotten one costs two list calls.
	rememberedRoutes = 8192
	catchUpTimeout   = 10 * time.Second
	relistAfter      = 500 * time.Millisecond
)

// An Entry is a webhook entry with its Route, the end of its URL path.
//
// The API server and each replica learn of a change at different moments. So Route starts with a digest of the
// revisions that the entry was made from, by which a replica can tell that it is behind. The Route of a mutating entry
// also lists its policies, so that each mutation runs exactly once even while one side is behind.
type Entry struct {
	entries.Entry
	Route string
}

// A Layout is the entries of one webhook configuration, in order.
type Layout []Entry

// A routeAge says what is known of a route that Current lacks.
type routeAge int

const (
	// formerRoute is one that this replica has had, and has moved on from.
	formerRoute routeAge = iota
	// foreignRoute is one that it never had, though it has every policy's latest generation. The leader may have loaded
	// data that this replica is still loading.
	foreignRoute
)

func (s *State) addRoutes() {
	s.ExceptionsOf = map[string][]*policy.Exception{}
	exceptionRevisions := map[string][]revision{}
	for _, name := range slices.Sorted(maps.Keys(s.Exceptions)) {
		exception := s.Exceptions[name]
		for _, lifted := range exception.Source.Spec.Policies {
			s.ExceptionsOf[lifted] = append(s.ExceptionsOf[lifted], exception.Program)
			exceptionRevisions[lifted] = append(exceptionRevisions[lifted], revisionOf(exception.Source))
		}
	}
	revisions := make(map[string]string, len(s.inForce))
	for name, compiled := range s.inForce {
		revisions[name] = fmt.Sprintln(revisionOf(compiled.Source), exceptionRevisions[name])
	}
	s.routes = map[string]*policy.Set{}
	layoutsOf := func(mutating bool) (layouts []Layout) {
		ofOtherKind := func(entry entries.Entry) bool { return entry.Mutating != mutating }
		for _, merged := range entries.Layouts(slices.DeleteFunc(slices.Clone(s.inForceSet.Entries()), ofOtherKind)) {
			layout := make(Layout, len(merged))
			for i, entry := range merged {
				layout[i] = Entry{Entry: entry, Route: routeOf(entry, revisions)}
				if s.routes[layout[i].Route] == nil {
					s.routes[layout[i].Route] = s.inForceSet.Only(entry.Policies...)
				}
			}
			layouts = append(layouts, layout)
		}
		return layouts
	}
	s.Validating, s.Mutating = layoutsOf(false), layoutsOf(true)
}

func routeOf(entry entries.Entry, revisions map[string]string) string {
	digest := sha256.New()
	fmt.Fprintln(digest, entry.Key)
	for _, name := range entry.Policies {
		fmt.Fprint(digest, revisions[name])
	}
	route := hex.EncodeToString(digest.Sum(nil)[:8])
	if entry.Mutating {
		route += "/" + strings.Join(entry.Policies, "/")
	}
	return route
}

// Resolve returns the policies to run for a request that came by a route, and what they may read. If the route is
// unknown, it first waits until this replica has loaded all that the leader had when it wrote the entry.
func (c *Catalog) Resolve(ctx context.Context, route string) (*policy.Set, policy.Cluster, error) {
	if state := c.Current(); state != nil && state.routes[route] != nil {
		return state.routes[route], state.Cluster, nil
	}
	age, known := c.knownRoutes.Get(route)
	if !known {
		select {
		case <-ctx.Done():
			return nil, policy.Cluster{}, fmt.Errorf("this replica has not loaded the latest policies: %w", ctx.Err())
		case outcome := <-c.catchingUp.DoChan(route, func() (any, error) { return nil, c.catchUp(route) }):
			if outcome.Err != nil {
				return nil, policy.Cluster{}, fmt.Errorf("this replica has not loaded the latest policies: %w",
					outcome.Err)
			}
		}
	}

	state := c.Current()
	if set := state.routes[route]; set != nil {
		return set, state.Cluster, nil
	}
	// The entry is out of date, and its policies may have moved to one that is not registered yet. Or it is ahead, and
	// requests for a policy that awaits its data must wait with it.
	set := state.Set
	if age == formerRoute {
		set = state.inForceSet
	}
	if _, names, mutating := strings.Cut(route, "/"); mutating {
		set = set.Only(strings.Split(names, "/")...)
	}
	return set, state.Cluster, nil
}

// catchUp returns when Current has the route, or has all that the API server listed after the call began.
func (c *Catalog) catchUp(route string) error {
	// Requests share this wait, so none of their deadlines may end it.
	ctx, cancel := context.WithTimeout(context.Background(), catchUpTimeout)
	defer cancel()
	var policies, exceptions *metav1.PartialObjectMetadataList
	var listed time.Time
	for {
		changed := c.Changed.Next()
		if state := c.Current(); state != nil {
			if state.routes[route] != nil {
				return nil
			}
			c.awaited.Notify()
			// What was listed may have been deleted since, and would then never arrive.
			if time.Since(listed) >= relistAfter {
				var err error
				policies, err = c.Clients.Metadata.Resource(PolicyResource).List(ctx, metav1.ListOptions{})
				if err != nil {
					return err
				}
				exceptions, err = c.Clients.Metadata.Resource(ExceptionResource).List(ctx, metav1.ListOptions{})
				if err != nil {
					return err
				}
				listed = time.Now()
			}
			if hasLoaded(state.Policies, policies.Items) && hasLoaded(state.Exceptions, exceptions.Items) {
				c.knownRoutes.Add(route, foreignRoute)
				return nil
			}
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-changed:
		case <-time.After(relistAfter):
		}
	}
}

func hasLoaded[Source metav1.Object, Program any](
	loaded map[string]*Compiled[Source, Program], listed []metav1.PartialObjectMetadata,
) bool {
	return !slices.ContainsFunc(listed, func(object metav1.PartialObjectMetadata) bool {
		have := loaded[object.Name]
		return have == nil || have.Source.GetUID() != object.UID || have.Source.GetGeneration() < object.Generation
	})
}
