// Package match tells whether an admission rule selects a resource or a request, with the API server's meaning.
// The engine, the webhook entries, background runs and the plugin all ask it, so that they agree.
package match

import (
	"slices"
	"strings"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
)

// Wildcard stands for any group, version, resource, subresource or operation.
const Wildcard = "*"

type (
	// A Rule is a rule of a webhook entry.
	Rule = admissionregistrationv1.RuleWithOperations
	// A NamedRule is a rule of a policy, which may also name objects.
	NamedRule = admissionregistrationv1.NamedRuleWithOperations
	// An Operation is CREATE, UPDATE, DELETE or CONNECT.
	Operation = admissionregistrationv1.OperationType
)

// A Resource is what a rule is compared with.
type Resource struct {
	schema.GroupVersionResource
	// Subresource is empty for the objects themselves.
	Subresource string
	Namespaced  bool
}

// Covers reports whether a rule selects a resource, in the resource's version.
func Covers(rule admissionregistrationv1.Rule, resource Resource) bool {
	return Contains(rule.APIVersions, resource.Version) && CoversInAnyVersion(rule, resource)
}

// CoversInAnyVersion is Covers without the version, which an API server can convert.
func CoversInAnyVersion(rule admissionregistrationv1.Rule, resource Resource) bool {
	scope := ScopeOf(rule)
	inScope := scope == admissionregistrationv1.AllScopes ||
		(scope == admissionregistrationv1.NamespacedScope) == resource.Namespaced
	return inScope && Contains(rule.APIGroups, resource.Group) &&
		slices.ContainsFunc(rule.Resources, func(pattern string) bool {
			name, subresource, _ := strings.Cut(pattern, "/")
			return is(name, resource.Resource) && is(subresource, resource.Subresource)
		})
}

// Contains reports whether one of a rule's lists has a value, or the wildcard.
func Contains[T ~string](items []T, value T) bool {
	for _, item := range items {
		if is(item, value) {
			return true
		}
	}
	return false
}

func is[T ~string](pattern, value T) bool { return pattern == value || pattern == Wildcard }

// ScopeOf returns a rule's scope, with its default.
func ScopeOf(rule admissionregistrationv1.Rule) admissionregistrationv1.ScopeType {
	return ptr.Deref(rule.Scope, admissionregistrationv1.AllScopes)
}

// NamesResource reports whether a rule spells out a resource, or one of its subresources. A wildcard does not.
func NamesResource(rule admissionregistrationv1.Rule, resource string) bool {
	return slices.ContainsFunc(rule.Resources, func(pattern string) bool { return parentOf(pattern) == resource })
}

// Reaches reports whether a rule may select a resource or one of its subresources, in some version and scope.
func Reaches(rule admissionregistrationv1.Rule, group, resource string) bool {
	return Contains(rule.APIGroups, group) && (NamesResource(rule, resource) || NamesResource(rule, Wildcard))
}

// NamedResources returns the resources in a rule's patterns: "pods/log" gives "pods".
func NamedResources(rule admissionregistrationv1.Rule) []string {
	resources := make([]string, len(rule.Resources))
	for i, pattern := range rule.Resources {
		resources[i] = parentOf(pattern)
	}
	return resources
}

func parentOf(pattern string) string {
	resource, _, _ := strings.Cut(pattern, "/")
	return resource
}

// MainResources returns the resources whose objects a rule selects, and not only their subresources: "pods" and
// "pods/*" give "pods", and "pods/log" gives nothing.
func MainResources(rule admissionregistrationv1.Rule) []string {
	var resources []string
	for _, pattern := range rule.Resources {
		switch resource, subresource, _ := strings.Cut(pattern, "/"); {
		case !is(subresource, ""):
		case resource == Wildcard:
			return []string{Wildcard}
		default:
			resources = append(resources, resource)
		}
	}
	return resources
}
