package match

import (
	"slices"
	"strings"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
)

// Rules returns what the rules of both matchers select, as rules that a webhook entry can have. Such rules cannot
// name objects or exclude anything, so they may select more than Match does, but never less.
func (s *Scope) Rules() []Rule {
	var rules []Rule
	for _, rule := range s.Constraints.Rules {
		if len(s.Resources.Rules) == 0 {
			rules = append(rules, NewRule(rule.Rule, rule.Operations, rule.Resources...))
		}
		for _, other := range s.Resources.Rules {
			rules = append(rules, IntersectRules(rule.RuleWithOperations, other.RuleWithOperations)...)
		}
	}
	return rules
}

// NewRule returns a rule with the groups, versions and scope of another. Its lists are sorted, so that rules which
// mean the same are equal.
func NewRule(like admissionregistrationv1.Rule, operations []Operation, resources ...string) Rule {
	return Rule{Operations: Sorted(operations), Rule: admissionregistrationv1.Rule{
		APIGroups: Sorted(like.APIGroups), APIVersions: Sorted(like.APIVersions), Resources: Sorted(resources),
		Scope: new(ScopeOf(like)),
	}}
}

// Sorted returns the items in order, each once.
func Sorted[T ~string](items []T) []T { return slices.Compact(slices.Sorted(slices.Values(items))) }

// IntersectRules returns what two rules both select. It keeps the versions of the first, since they say what the
// object is converted to. Each resource gets a rule of its own, as the API server refuses some patterns side by side.
func IntersectRules(rule, other Rule) []Rule {
	operations := Intersect(rule.Operations, other.Operations)
	rule.APIGroups = Intersect(rule.APIGroups, other.APIGroups)
	scope, inScope := narrower(ScopeOf(rule.Rule), ScopeOf(other.Rule))
	if len(operations) == 0 || len(rule.APIGroups) == 0 || !inScope {
		return nil
	}
	rule.Scope = &scope
	var rules []Rule
	for _, a := range rule.Resources {
		for _, b := range other.Resources {
			aResource, aSubresource, _ := strings.Cut(a, "/")
			bResource, bSubresource, _ := strings.Cut(b, "/")
			resource, sharesResource := narrower(aResource, bResource)
			subresource, sharesSubresource := narrower(aSubresource, bSubresource)
			if sharesResource && sharesSubresource {
				rules = append(rules, NewRule(rule.Rule, operations, strings.TrimSuffix(resource+"/"+subresource, "/")))
			}
		}
	}
	return rules
}

// narrower returns what two values, either of which may be the wildcard, have in common.
func narrower[T ~string](a, b T) (common T, ok bool) {
	if a == Wildcard {
		return b, true
	}
	return a, is(b, a)
}

// Intersect returns what two of a rule's lists have in common.
func Intersect[T ~string](a, b []T) []T {
	if slices.Contains(a, Wildcard) {
		return b
	}
	return slices.DeleteFunc(slices.Clone(a), func(item T) bool { return !Contains(b, item) })
}
