package audit

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	reportsv1alpha1 "github.com/openreports/reports-api/apis/openreports.io/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/belay-k8s/belay/internal/policy"
	"github.com/belay-k8s/belay/internal/policy/match"
	"github.com/belay-k8s/belay/internal/server/clusterdata"
)

const discoveryTimeout = 10 * time.Second

// A groupDiscovery is what the cluster serves in one API group.
type groupDiscovery struct {
	// requested is when the last finished discovery began. If it failed, resources and groups are from the one before.
	requested time.Time
	err       error
	// resources has every version, the preferred first.
	resources []resource
	// groups is set only for the wildcard group, and names all the others.
	groups []string
}

type resource struct {
	source
	watchable bool
}

// A discoveryCache knows what the cluster serves. It refreshes in the background and never makes its caller wait, so
// that an aggregated API that hangs holds up only the policies that name it.
type discoveryCache struct {
	clients    clusterdata.Clients
	mu         sync.Mutex
	byGroup    map[string]groupDiscovery
	refreshing map[string]bool
}

// get returns what is known of a group, and starts a refresh if that was requested before since.
func (d *discoveryCache) get(ctx context.Context, group string, since time.Time) groupDiscovery {
	d.mu.Lock()
	defer d.mu.Unlock()
	last := d.byGroup[group]
	if last.requested.Before(since) && !d.refreshing[group] {
		d.refreshing[group] = true
		go func() {
			next := groupDiscovery{requested: time.Now()}
			if err := d.discover(ctx, group, &next); err != nil {
				next.err, next.resources, next.groups = err, last.resources, last.groups
			}
			d.mu.Lock()
			defer d.mu.Unlock()
			d.byGroup[group] = next
			d.refreshing[group] = false
		}()
	}
	return last
}

func (d *discoveryCache) discover(ctx context.Context, group string, into *groupDiscovery) error {
	ctx, cancel := context.WithTimeout(ctx, discoveryTimeout)
	defer cancel()
	if group == match.Wildcard {
		var all metav1.APIGroupList
		err := d.clients.Discovery.RESTClient().Get().AbsPath("/apis").Do(ctx).Into(&all)
		into.groups = []string{""}
		for _, served := range all.Groups {
			into.groups = append(into.groups, served.Name)
		}
		return err
	}
	versions, err := d.clients.Versions(ctx, group)
	if err != nil {
		return err
	}
	for _, version := range versions {
		groupVersion := schema.GroupVersion{Group: group, Version: version}
		served, err := d.clients.Resources(ctx, groupVersion)
		if err != nil {
			return err
		}
		for _, r := range served {
			if !strings.Contains(r.Name, "/") {
				into.resources = append(into.resources, resource{
					watchable: slices.Contains(r.Verbs, "list") && slices.Contains(r.Verbs, "watch"),
					source: source{
						GroupVersionResource: groupVersion.WithResource(r.Name), kind: r.Kind, namespaced: r.Namespaced,
						hasStatus: slices.ContainsFunc(served, func(sub metav1.APIResource) bool {
							return sub.Name == r.Name+"/status"
						}),
					},
				})
			}
		}
	}
	return nil
}

// A coverage is the resources that a policy's rules select in the cluster.
type coverage struct {
	sources  []source
	failures []scanFailure
	// requested is the time of the oldest discovery result that was used.
	requested time.Time
}

// cover finds each resource that the rules select, in the most preferred of the versions that they name.
func (d *discoveryCache) cover(
	ctx context.Context, rules []policy.StoredRule, patches []policy.Patch, since time.Time,
) coverage {
	c := coverage{requested: time.Now()}
	read := func(group string) groupDiscovery {
		found := d.get(ctx, group, since)
		if found.requested.Before(c.requested) {
			c.requested = found.requested
		}
		if found.err != nil {
			c.failures = append(c.failures, scanFailure{
				loadFailed, fmt.Sprintf("the API server does not say what it serves in API group %q", group),
			})
		}
		return found
	}
	for _, rule := range rules {
		groups := rule.APIGroups
		if slices.Contains(groups, match.Wildcard) {
			groups = read(match.Wildcard).groups
		}
		var served []resource
		known := true
		for _, group := range groups {
			found := read(group)
			served = append(served, found.resources...)
			known = known && found.err == nil
		}
		if known {
			c.failures = append(c.failures, unserved(rule, served)...)
		}
		for _, r := range served {
			// Reports are never judged: writing one would change the results, and so cause another write.
			if r.watchable && r.Group != reportsv1alpha1.GroupName && rule.Selects(r.forRules()) {
				r.patched = len(patches) > 0 && !rule.Templates
				c.add(r.source, slices.ContainsFunc(patches, func(p policy.Patch) bool { return p.Status }))
			}
		}
	}
	return c
}

// unserved returns a failure for each resource that a rule names and the cluster does not serve.
func unserved(rule policy.StoredRule, served []resource) (failures []scanFailure) {
	for _, name := range rule.Resources {
		named := rule.Rule
		named.Resources, named.Scope = []string{name}, nil
		if !slices.ContainsFunc(served, func(r resource) bool { return match.Covers(named, r.forRules()) }) {
			failures = append(failures,
				notServed(schema.GroupResource{Group: strings.Join(rule.APIGroups, "|"), Resource: name}.String()))
		}
	}
	return failures
}

func (c *coverage) add(from source, needsStatus bool) {
	if slices.ContainsFunc(c.sources, func(s source) bool { return s.GroupResource() == from.GroupResource() }) {
		return
	}
	if from.patched && needsStatus && !from.hasStatus {
		c.failures = append(c.failures, withoutStatus(&from))
	}
	from.hasStatus = from.hasStatus && from.patched
	c.sources = append(c.sources, from)
}
