package entries

import (
	"slices"
	"strings"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"

	"github.com/belay-k8s/belay/internal/install"
	"github.com/belay-k8s/belay/internal/policy/match"
)

// withoutDeletes returns the rules for a mutation, since a delete has no object to change.
func withoutDeletes(rules []match.Rule) []match.Rule {
	var kept []match.Rule
	for _, rule := range rules {
		rule.Operations = match.Intersect(rule.Operations, []match.Operation{
			admissionregistrationv1.Connect, admissionregistrationv1.Create, admissionregistrationv1.Update,
		})
		if len(rule.Operations) > 0 {
			kept = append(kept, rule)
		}
	}
	return kept
}

// writeRules select updates of the locked objects and of their subresources, and deletes if asked to.
func (l *Lock) writeRules(deletes bool) []match.Rule {
	operations := []match.Operation{admissionregistrationv1.Update}
	if deletes {
		operations = append(operations, admissionregistrationv1.Delete)
	}
	var rules []match.Rule
	for _, rule := range l.Rules {
		if resources := match.MainResources(rule.Rule); len(resources) > 0 {
			rules = append(rules, match.NewRule(rule.Rule, operations, withSubresource(resources, match.Wildcard)...))
		}
	}
	return rules
}

var builtInScalable = []string{match.Wildcard, "deployments", "replicasets", "replicationcontrollers", "statefulsets"}

// scaleRules select the /scale requests that could change a locked field. A custom resource's can set any field.
func (l *Lock) scaleRules() []match.Rule {
	if !l.HoldsReplicas && !slices.ContainsFunc(l.Rules, reachesCustomResources) {
		return nil
	}
	var rules []match.Rule
	for _, rule := range l.Rules {
		resources := slices.DeleteFunc(match.MainResources(rule.Rule), func(resource string) bool {
			return !reachesCustomResources(rule) && !slices.Contains(builtInScalable, resource)
		})
		if len(resources) > 0 {
			update := []match.Operation{admissionregistrationv1.Update}
			rules = append(rules, match.NewRule(rule.Rule, update, withSubresource(resources, "scale")...))
		}
	}
	return rules
}

func withSubresource(resources []string, subresource string) []string {
	patterns := make([]string, len(resources))
	for i, resource := range resources {
		patterns[i] = resource + "/" + subresource
	}
	return patterns
}

// reachesCustomResources goes by the dot that the group of every custom resource has.
func reachesCustomResources(rule match.Rule) bool {
	return slices.ContainsFunc(rule.APIGroups, func(group string) bool { return strings.ContainsAny(group, ".*") })
}

func reachesScale(rule match.Rule) bool {
	return slices.ContainsFunc(rule.Resources, func(pattern string) bool {
		return strings.HasSuffix(pattern, "/scale") || strings.HasSuffix(pattern, "/*")
	})
}

// commonNamespaced are the built-in resources that policies mutate most. Their names alone show their scope.
var commonNamespaced = strings.Fields(`pods services configmaps secrets serviceaccounts persistentvolumeclaims
	deployments replicasets statefulsets daemonsets jobs cronjobs ingresses`)

// onlyNamespaced reports whether a rule is known to select no cluster-scoped object, which every namespace selector
// would match.
func onlyNamespaced(rule match.Rule) bool {
	isOther := func(resource string) bool { return !slices.Contains(commonNamespaced, resource) }
	isCustom := func(group string) bool { return group == match.Wildcard || install.IsCustomGroup(group) }
	return match.ScopeOf(rule.Rule) == admissionregistrationv1.NamespacedScope ||
		!slices.ContainsFunc(rule.APIGroups, isCustom) && !slices.ContainsFunc(match.NamedResources(rule.Rule), isOther)
}
