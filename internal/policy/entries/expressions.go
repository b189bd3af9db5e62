package entries

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/belay-k8s/belay/internal/policy/match"
)

// This file writes rules and selectors as CEL, for what an entry's own fields cannot say.

const (
	resourceOfRequest    = "request.resource.group + '/' + request.resource.resource"
	nameOfRequest        = "request.?name.orValue('')"
	subresourceOfRequest = "request.?subResource.orValue('')"
	isClusterScoped      = "(request.?namespace.orValue('') == '' || " + IsNamespaceExpression + ")"

	// IsNamespaceExpression is true of a request for a Namespace.
	IsNamespaceExpression = "request.resource.group == '' && request.resource.resource == 'namespaces'"
	// HasNamespaceExpression is true of the requests that a namespace selector can tell apart.
	HasNamespaceExpression = "(request.?namespace.orValue('') != '' || " + IsNamespaceExpression + ")"
)

// namesExpression tests the rules' resourceNames. It may select too much, but never too little.
func namesExpression(scope *match.Scope) string {
	var all []string
	for _, m := range []match.Matcher{scope.Constraints, scope.Resources} {
		if !slices.ContainsFunc(m.Rules, func(rule match.NamedRule) bool { return len(rule.ResourceNames) > 0 }) {
			continue
		}
		// The requests of a deletecollection have no name, so only the engine can tell.
		either := []string{"request.operation == 'DELETE' && " + nameOfRequest + " == ''"}
		for _, rule := range m.Rules {
			resources := among("request.resource.resource", match.NamedResources(rule.Rule))
			either = append(either, allOf(resources, hasName(rule)))
		}
		all = append(all, anyOf(either))
	}
	return strings.Join(all, " && ")
}

// excludesExpression tests the excludeResourceRules. It leaves equivalent versions to the engine, which knows
// whether they are served.
func excludesExpression(scope *match.Scope, subresource string) string {
	var none []string
	for _, rule := range scope.Excludes() {
		excluded := allOf(ruleExpression(rule.RuleWithOperations, subresource),
			among("request.requestResource.version", rule.APIVersions), hasName(rule))
		none = append(none, "!("+excluded+")")
	}
	return strings.Join(none, " && ")
}

// ruleExpression is match.CoversInAnyVersion in CEL, with the rule's operations.
func ruleExpression(rule match.Rule, subresource string) string {
	var resources []string
	for _, pattern := range rule.Resources {
		resource, sub, _ := strings.Cut(pattern, "/")
		resources = append(resources,
			allOf(among("request.resource.resource", []string{resource}), among(subresource, []string{sub})))
	}
	scope := map[admissionregistrationv1.ScopeType]string{
		admissionregistrationv1.ClusterScope:    isClusterScoped,
		admissionregistrationv1.NamespacedScope: "!" + isClusterScoped,
	}[match.ScopeOf(rule.Rule)]
	return allOf(among("request.operation", rule.Operations), among("request.resource.group", rule.APIGroups),
		anyOf(resources), scope)
}

// SelectsExpressions say in CEL whether a matcher's rules select a request. They differ where that depends on which
// versions of a resource are served, or on a name that the request lacks. Neither errs.
func SelectsExpressions(m match.Matcher) (surely, maybe string) {
	anyRule := func(rules []match.NamedRule) (surely, maybe string) {
		sure, unsure := []string{"false"}, []string{"false"}
		for _, rule := range rules {
			covers := ruleExpression(rule.RuleWithOperations, subresourceOfRequest)
			inVersion, named := among("request.requestResource.version", rule.APIVersions), hasName(rule)
			sure = append(sure, allOf(covers, inVersion, named))
			if named != "" {
				named = anyOf([]string{named, nameOfRequest + " == ''"})
			}
			if !m.Exact {
				inVersion = ""
			}
			unsure = append(unsure, allOf(covers, inVersion, named))
		}
		return anyOf(sure[min(len(rules), 1):]), anyOf(unsure[min(len(rules), 1):])
	}
	if len(m.Rules) > 0 {
		surely, maybe = anyRule(m.Rules)
	}
	if len(m.Excludes) == 0 {
		return allOf(surely), allOf(maybe)
	}
	surelyExcluded, maybeExcluded := anyRule(m.Excludes)
	return allOf(surely, "!"+maybeExcluded), allOf(maybe, "!"+surelyExcluded)
}

// LabelsExpression says in CEL whether a selector matches the labels that an expression gives.
func LabelsExpression(selector labels.Selector, labelsExpression string) string {
	return selectorExpression(joinSelectors(selector), labelsExpression)
}

// asExpression is one expression for what an entry with these rules and conditions would be sent.
func asExpression(rules []match.Rule, conditions []condition) string {
	either := []string{"false"}
	for _, rule := range rules {
		either = append(either, ruleExpression(rule, subresourceOfRequest))
	}
	return allOf(append([]string{anyOf(either)}, bracketed(conditions)...)...)
}

// selectorExpression tests the labels that are in a variable.
func selectorExpression(selector *metav1.LabelSelector, variable string) string {
	var tests []string
	for _, r := range selector.MatchExpressions {
		test := fmt.Sprintf("%q in %s", r.Key, variable)
		if len(r.Values) > 0 {
			test += fmt.Sprintf(" && %s[%q] in %s", variable, r.Key, celList(r.Values))
		}
		if r.Operator == metav1.LabelSelectorOpNotIn || r.Operator == metav1.LabelSelectorOpDoesNotExist {
			test = "!(" + test + ")"
		}
		tests = append(tests, test)
	}
	return allOf(tests...)
}

// hasName returns no test for a rule that names no object.
func hasName(rule match.NamedRule) string {
	if len(rule.ResourceNames) == 0 {
		return ""
	}
	return nameOfRequest + " in " + celList(rule.ResourceNames)
}

// among returns no test for a wildcard.
func among[T ~string](value string, items []T) string {
	if slices.Contains(items, match.Wildcard) {
		return ""
	}
	return value + " in " + celList(items)
}

// allOf passes over empty tests.
func allOf(tests ...string) string {
	tests = slices.DeleteFunc(tests, func(test string) bool { return test == "" })
	return cmp.Or(strings.Join(tests, " && "), "true")
}

func anyOf(tests []string) string { return "(" + strings.Join(tests, " || ") + ")" }

func celList[T ~string](items []T) string {
	quoted := make([]string, len(items))
	for i, item := range items {
		quoted[i] = strconv.Quote(string(item))
	}
	return "[" + strings.Join(match.Sorted(quoted), ", ") + "]"
}
