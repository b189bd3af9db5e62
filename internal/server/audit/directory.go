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

// A listing is what the cluster serves in one API group.
type listing struct {
	// asked is when the last question that has ended was put. After an error, the rest is from before.
	asked time.Time
	err   error
	// resources has every version, the preferred first.
	resources []resource
	// groups is set in the listing of the wildcard.
	groups []string
}

type resource struct {
	source
	watchable bool
}

// A directory knows what the cluster serves. It never makes its caller wait: an aggregated API that hangs
// must hold up no policy but those that name it.
type directory struct {
	clients  clusterdata.Clients
	mu       sync.Mutex
	listings map[string]listing
	asking   map[string]bool
}

// lookUp returns a group's last listing, and asks for a new one if that is from before a time.
func (d *directory) lookUp(ctx context.Context, group string, since time.Time) listing {
	d.mu.Lock()
	defer d.mu.Unlock()
	last := d.listings[group]
	if last.asked.Before(since) && !d.asking[group] {
		d.asking[group] = true
		go func() {
			next := listing{asked: time.Now()}
			if err := d.discover(ctx, group, &next); err != nil {
				next.err, next.resources, next.groups = err, last.resources, last.groups
			}
			d.mu.Lock()
			defer d.mu.Unlock()
			d.listings[group], d.asking[group] = next, false
		}()
	}
	return last
}

func (d *directory) discover(ctx context.Context, group string, into *listing) error {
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
						hasStatus: slices.ContainsFunc(served, func(sub metav1.APIResource) bool { return sub.Name == r.Name+"/status" }),
					},
				})
			}
		}
	}
	return nil
}

// A coverage is what a policy's rules come to in the cluster.
type coverage struct {
	sources  []source
	troubles []trouble
	// asked is that of the oldest listing that it was made from.
	asked time.Time
}

// cover finds each resource that the rules select, in the most preferred of the versions that they name.
func (d *directory) cover(ctx context.Context, rules []policy.StoredRule, patches []policy.Patch, since time.Time) coverage {
	c := coverage{asked: time.Now()}
	read := func(group string) listing {
		found := d.lookUp(ctx, group, since)
		if found.asked.Before(c.asked) {
			c.asked = found.asked
		}
		if found.err != nil {
			c.troubles = append(c.troubles, trouble{loadFailed, fmt.Sprintf("the API server does not say what it serves in API group %q", group)})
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
			served, known = append(served, found.resources...), known && found.err == nil
		}
		if known {
			c.troubles = append(c.troubles, unserved(rule, served)...)
		}
		for _, r := range served {
			// A report on reports would change with each write of itself.
			if r.watchable && r.Group != reportsv1alpha1.GroupName && rule.Selects(r.forRules()) {
				r.patched = len(patches) > 0 && !rule.Templates
				c.add(r.source, slices.ContainsFunc(patches, func(p policy.Patch) bool { return p.Status }))
			}
		}
	}
	return c
}

// unserved has a trouble for each resource that a rule names in vain.
func unserved(rule policy.StoredRule, served []resource) (troubles []trouble) {
	for _, name := range rule.Resources {
		named := rule.Rule
		named.Resources, named.Scope = []string{name}, nil
		if !slices.ContainsFunc(served, func(r resource) bool { return match.Covers(named, r.forRules()) }) {
			troubles = append(troubles, notServed(schema.GroupResource{Group: strings.Join(rule.APIGroups, "|"), Resource: name}.String()))
		}
	}
	return troubles
}

func (c *coverage) add(from source, needsStatus bool) {
	if slices.ContainsFunc(c.sources, func(s source) bool { return s.GroupResource() == from.GroupResource() }) {
		return
	}
	if from.patched && needsStatus && !from.hasStatus {
		c.troubles = append(c.troubles, withoutStatus(&from))
	}
	from.hasStatus = from.hasStatus && from.patched
	c.sources = append(c.sources, from)
}
