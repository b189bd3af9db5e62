package apiresources

import (
	"context"
	"time"
)

// How old a discovery may be. A policy that waits for something missing has it refreshed sooner.
const (
	lifetime        = 30 * time.Second
	missingLifetime = 3 * time.Second
)

// A View remembers which groups one generation of a policy has read, so that its caller works out what follows from
// them only when one has changed. It is for one goroutine.
type View struct {
	cache *Cache
	began time.Time
	read  map[string]reading // nil until the first Update
}

type reading struct {
	group *Group
	// current is set if the group was discovered after the View began. An older answer may lack a CRD that was
	// applied together with the policy.
	current bool
}

// NewView returns a View that has read nothing.
func (c *Cache) NewView() *View { return &View{cache: c, began: time.Now()} }

// Update calls compute the first time, and then whenever a group that it last looked up has changed. It keeps those
// groups refreshed, more often if the caller awaits something missing, and never waits for that.
func (v *View) Update(ctx context.Context, awaitsMissing bool, compute func(Lookup)) {
	since := time.Now().Add(-lifetime)
	if awaitsMissing {
		since = time.Now().Add(-missingLifetime)
	}
	if since.Before(v.began) {
		since = v.began
	}
	get := func(name string) reading {
		group, requested := v.cache.get(ctx, name, since)
		return reading{group, !requested.Before(v.began)}
	}
	changed := v.read == nil
	for name, last := range v.read {
		changed = changed || get(name) != last
	}
	if !changed {
		return
	}
	v.read = map[string]reading{}
	compute(func(name string) *Group {
		if _, ok := v.read[name]; !ok {
			v.read[name] = get(name)
		}
		return v.read[name].group
	})
}

// Pending reports whether any group that was looked up has not been discovered since the View began.
func (v *View) Pending() bool {
	for _, last := range v.read {
		if !last.current {
			return true
		}
	}
	return v.read == nil
}

// OnlyCurrent returns a Lookup like the one that compute got, to which a group is not Known while it is pending.
func (v *View) OnlyCurrent(lookup Lookup) Lookup {
	return func(name string) *Group {
		if group := lookup(name); v.read[name].current {
			return group
		}
		return unknown
	}
}
