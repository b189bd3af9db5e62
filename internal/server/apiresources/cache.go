package apiresources

import (
	"context"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/belay-k8s/belay/internal/policy/match"
	"github.com/belay-k8s/belay/internal/server/clusterdata"
	"github.com/belay-k8s/belay/internal/server/mirror"
)

const discoveryTimeout = 10 * time.Second

var (
	unknown = &Group{}
	absent  = &Group{Known: true}
)

// A Cache holds the groups that its Views have read. It refreshes in the background and never makes its caller wait,
// so that an aggregated API that hangs holds up only the policies that name it.
type Cache struct {
	// Refreshed fires when a discovery ends.
	Refreshed mirror.Signal

	clients clusterdata.Clients
	mu      sync.Mutex
	entries map[string]*entry
}

type entry struct {
	// group is replaced only when it differs, so that a View can compare pointers.
	group *Group
	// requested is when the last finished discovery began.
	requested  time.Time
	refreshing bool
}

// NewCache returns an empty Cache.
func NewCache(clients clusterdata.Clients) *Cache {
	return &Cache{clients: clients, entries: map[string]*entry{}}
}

// get returns what is known of a group and when that was requested. It starts a refresh if that was before since.
func (c *Cache) get(ctx context.Context, name string, since time.Time) (*Group, time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// One call answers for all the groups that the cluster lacks, which are asked for most often.
	if name != "" && name != match.Wildcard {
		switch all := c.entry(ctx, match.Wildcard, since); {
		case all.group == unknown:
			return unknown, time.Time{}
		case !all.group.Failed && !slices.Contains(all.group.Names, name):
			return absent, all.requested
		}
	}
	found := c.entry(ctx, name, since)
	return found.group, found.requested
}

func (c *Cache) entry(ctx context.Context, name string, since time.Time) *entry {
	e := c.entries[name]
	if e == nil {
		e = &entry{group: unknown}
		c.entries[name] = e
	}
	if e.requested.Before(since) && !e.refreshing {
		e.refreshing = true
		go c.refresh(ctx, name, e)
	}
	return e
}

func (c *Cache) refresh(ctx context.Context, name string, e *entry) {
	ctx, cancel := context.WithTimeout(ctx, discoveryTimeout)
	defer cancel()
	defer c.Refreshed.Notify()
	requested := time.Now()
	next := Discover(ctx, c.clients, name)

	c.mu.Lock()
	defer c.mu.Unlock()
	if next.Failed {
		next.Known, next.Resources, next.Names = e.group.Known, e.group.Resources, e.group.Names
	}
	if !reflect.DeepEqual(next, e.group) {
		e.group = next
	}
	e.requested, e.refreshing = requested, false
}
