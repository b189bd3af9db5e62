package status

import (
	"context"
	"maps"
	"slices"

	"github.com/belay-k8s/belay/internal/policy"
	"github.com/belay-k8s/belay/internal/server/apiresources"
	"github.com/belay-k8s/belay/internal/server/catalog"
)

// UnservedRules follows which of the policies' rules name a resource that the cluster does not serve. It is for one
// goroutine.
type UnservedRules struct {
	resources *apiresources.Cache
	byPolicy  map[string]*unservedRules
}

// unservedRules are those of one generation of a Policy.
type unservedRules struct {
	policy   *policy.Policy
	view     *apiresources.View
	messages []string
	pending  bool
}

// NewUnservedRules returns an UnservedRules that knows of no policy until Update is called.
func NewUnservedRules(resources *apiresources.Cache) *UnservedRules {
	return &UnservedRules{resources: resources, byPolicy: map[string]*unservedRules{}}
}

// Update compares the rules with what has been discovered so far, and reports whether a status may have to change.
func (u *UnservedRules) Update(ctx context.Context, state *catalog.State) (changed bool) {
	maps.DeleteFunc(u.byPolicy, func(name string, _ *unservedRules) bool { return state.Policies[name] == nil })
	for _, p := range state.Set.Policies() {
		rules := u.byPolicy[p.Name()]
		if rules == nil || rules.policy != p {
			rules = &unservedRules{policy: p, view: u.resources.NewView()}
			u.byPolicy[p.Name()] = rules
		}
		rules.view.Update(ctx, len(rules.messages) > 0, func(lookup apiresources.Lookup) {
			messages := apiresources.DescribeUnserved(&p.Source().Spec, rules.view.OnlyCurrent(lookup))
			pending := rules.view.Pending()
			changed = changed || pending != rules.pending || !slices.Equal(messages, rules.messages)
			rules.messages, rules.pending = messages, pending
		})
	}
	return changed
}

// of returns the warnings of a policy that Update has seen, and whether discovery may yet add to them.
func (u *UnservedRules) of(name string) (warnings []Warning, pending bool) {
	rules := u.byPolicy[name]
	for _, message := range rules.messages {
		warnings = append(warnings, Warning{"ResourceNotServed", message})
	}
	return warnings, rules.pending
}
