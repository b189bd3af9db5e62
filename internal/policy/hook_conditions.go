package policy

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay-k8s/belay/api/v1alpha1"
	"github.com/belay-k8s/belay/internal/lock"
	"github.com/belay-k8s/belay/internal/policy/expr"
)

type condition = admissionregistrationv1.MatchCondition

// maxPassedConditions is how many of a policy's own conditions go to the API server, beside Belay's.
const maxPassedConditions = maxConditions - 12

var notControlPlane = condition{Name: "not-control-plane", Expression: lock.NotControlPlaneCondition}

// conditions leaves out those that have nothing to say.
func conditions(all ...condition) []condition {
	return slices.DeleteFunc(all, func(c condition) bool { return c.Expression == "" })
}

// exemptionConditions has only those that the rules need, since each one costs the API server time.
func exemptionConditions(rules []webhookRule) []condition {
	found := []condition{{Name: "not-a-node", Expression: notNodeCondition}}
	reaches := func(group string, resources ...string) bool {
		return slices.ContainsFunc(rules, func(r webhookRule) bool {
			return lists(r.APIGroups, group) && (len(resources) == 0 || slices.ContainsFunc(r.Resources, func(pattern string) bool {
				return slices.Contains(resources, mainResource(pattern))
			}))
		})
	}
	if reaches(v1alpha1.GroupVersion.Group) {
		found = append(found, condition{Name: "not-belay-kinds", Expression: fmt.Sprintf("request.resource.group != %q", v1alpha1.GroupVersion.Group)})
	}
	var own, unnamed []string
	for _, object := range ownObjects {
		if reaches(object.group, wildcard, object.resource) {
			own = append(own, object.group+"/"+object.resource+"/"+object.name)
		}
	}
	if len(own) > 0 {
		found = append(found, condition{Name: "not-belay-objects",
			Expression: "!(" + resourceOfRequest + " + '/' + " + nameOfRequest + " in " + celList(own) + ")"})
	}
	for _, resource := range beyondWildcards {
		if reaches(resource.Group, wildcard) && !reaches(resource.Group, resource.Resource) {
			unnamed = append(unnamed, resource.Group+"/"+resource.Resource)
		}
	}
	if len(unnamed) > 0 {
		found = append(found, condition{Name: "not-beyond-wildcards",
			Expression: "!(" + resourceOfRequest + " in " + celList(unnamed) + ")"})
	}
	var resources []string
	for _, r := range rules {
		for _, pattern := range r.Resources {
			resources = append(resources, mainResource(pattern))
		}
	}
	if slices.Contains(resources, wildcard) {
		found = append(found, condition{Name: "not-upkeep", Expression: "request.resource.resource in " + celList(resources) + " || " + notUpkeepCondition})
	}
	return found
}

// requestConditions say what rules cannot, and repeat those of the policy's that an API server can evaluate.
func (p *Policy) requestConditions() []condition {
	found := conditions(
		condition{Name: "resource-names", Expression: p.scope.namesCondition()},
		condition{Name: "not-excluded", Expression: p.scope.exclusionCondition(subresourceOfRequest)})
	return append(found, p.portableConditions(false)...)
}

// portableConditions are for a lock if onStored is set. That shows them the stored object in place of the
// new one, and a request with no subresource, which the API server cannot.
func (p *Policy) portableConditions(onStored bool) []condition {
	var found []condition
	for _, c := range p.conditions {
		source := c.Source
		// The API server's own error texts would quote a Secret's values.
		if secretValues.MatchString(source) && p.scope.reachesSecrets() {
			continue
		}
		if onStored {
			source = "[oldObject].all(object, " + source + "\n)"
		}
		if len(found) < maxPassedConditions && (!onStored || !c.Reads.Request && !c.Reads.Authorizer) && expr.Portable(source) {
			// The names are Belay's own, so that policies which differ only in them share an entry.
			found = append(found, condition{Name: fmt.Sprintf("policy-%d", len(found)), Expression: source})
		}
	}
	return found
}

var secretValues = regexp.MustCompile(`\bdata\b|last-applied-configuration`)

func (sc *scope) reachesSecrets() bool {
	return slices.ContainsFunc(sc.constraints.rules, func(r rule) bool {
		return lists(r.APIGroups, "") && (namesResource(r, "secrets") || namesResource(r, wildcard))
	})
}

func (p *Policy) lockConditions() []condition {
	fields := []string{"labels", "annotations"}
	if p.lock.PreventDelete {
		fields = append(fields, "ownerReferences")
	}
	var changed []string
	for _, field := range fields {
		changed = append(changed, fmt.Sprintf("object.?metadata.?%[1]s.orValue({}) != oldObject.?metadata.?%[1]s.orValue({})", field))
	}
	whole := slices.DeleteFunc(append([]string{""}, lockedSubresources...), lock.WritesOnlyMetadata)
	found := conditions(notControlPlane,
		condition{Name: "lockable", Expression: fmt.Sprintf(
			"request.resource.group != %q && (%s in %s || %[2]s in %[4]s && (%s))", leases.Group,
			subresourceOfRequest, celList(whole), celList(lockedSubresources), strings.Join(changed, " || "))},
		condition{Name: "resource-names", Expression: p.scope.namesCondition()},
		condition{Name: "not-excluded", Expression: p.scope.exclusionCondition("''")})
	return append(found, p.portableConditions(true)...)
}

func (p *Policy) templateConditions() []condition {
	template := func(object string) string {
		return fmt.Sprintf("(request.resource.resource == 'cronjobs' ? %[1]s.spec.jobTemplate.spec.template : %[1]s.spec.template)", object)
	}
	var tests []string
	for _, r := range bothSelectors(p.scope.constraints.objects, p.scope.resources.objects).MatchExpressions {
		test := fmt.Sprintf("%q in l", r.Key)
		if len(r.Values) > 0 {
			test += fmt.Sprintf(" && l[%q] in %s", r.Key, celList(r.Values))
		}
		if r.Operator == metav1.LabelSelectorOpNotIn || r.Operator == metav1.LabelSelectorOpDoesNotExist {
			test = "!(" + test + ")"
		}
		tests = append(tests, test)
	}
	selected := condition{Name: "template-labels"}
	if len(tests) > 0 {
		selected.Expression = fmt.Sprintf("[%s].all(t, [t.?metadata.?labels.orValue({})].all(l, %s))", template(expr.Object), strings.Join(tests, " && "))
	}
	return conditions(notControlPlane, selected, condition{Name: "new-template",
		Expression: fmt.Sprintf("request.operation == 'CREATE' || %s != %s", template(expr.Object), template(expr.OldObject))})
}

const (
	resourceOfRequest    = "request.resource.group + '/' + request.resource.resource"
	nameOfRequest        = "request.?name.orValue('')"
	subresourceOfRequest = "request.?subResource.orValue('')"
)

// namesCondition may let too much through, but never too little. A deletecollection names no item.
func (sc *scope) namesCondition() string {
	var all []string
	for _, m := range []matcher{sc.constraints, sc.resources} {
		if !slices.ContainsFunc(m.rules, func(r rule) bool { return len(r.ResourceNames) > 0 }) {
			continue
		}
		either := []string{"request.operation == 'DELETE' && " + nameOfRequest + " == ''"}
		for _, r := range m.rules {
			var resources []string
			for _, pattern := range r.Resources {
				resources = append(resources, mainResource(pattern))
			}
			either = append(either, allOf(among("request.resource.resource", resources), named(r)))
		}
		all = append(all, "("+strings.Join(either, " || ")+")")
	}
	return strings.Join(all, " && ")
}

// exclusionCondition leaves equivalent versions to the engine, which knows whether they are served.
func (sc *scope) exclusionCondition(subresource string) string {
	var none []string
	for _, r := range slices.Concat(sc.constraints.excludes, sc.resources.excludes) {
		none = append(none, "!("+allOf(ruleCondition(r.RuleWithOperations, subresource), among("request.requestResource.version", r.APIVersions), named(r))+")")
	}
	return strings.Join(none, " && ")
}

// ruleCondition is a rule in CEL, but for its versions.
func ruleCondition(r webhookRule, subresource string) string {
	var resources []string
	for _, pattern := range r.Resources {
		resource, sub, _ := strings.Cut(pattern, "/")
		resources = append(resources, allOf(among("request.resource.resource", []string{resource}), among(subresource, []string{sub})))
	}
	const clusterScoped = "(request.?namespace.orValue('') == '' || request.resource.group == '' && request.resource.resource == 'namespaces')"
	scope := map[admissionregistrationv1.ScopeType]string{
		admissionregistrationv1.ClusterScope: clusterScoped, admissionregistrationv1.NamespacedScope: "!" + clusterScoped,
	}[scopeOf(r.Rule)]
	return allOf(among("request.operation", r.Operations), among("request.resource.group", r.APIGroups), "("+strings.Join(resources, " || ")+")", scope)
}

// within is one expression for what an entry with these rules and conditions would be sent.
func within(rules []webhookRule, conditions []condition) string {
	either := []string{"false"}
	for _, r := range rules {
		either = append(either, ruleCondition(r, subresourceOfRequest))
	}
	all := []string{"(" + strings.Join(either, " || ") + ")"}
	for _, c := range conditions {
		all = append(all, "("+c.Expression+"\n)") // It may end in a comment.
	}
	return allOf(all...)
}

func named(r rule) string {
	if len(r.ResourceNames) == 0 {
		return ""
	}
	return nameOfRequest + " in " + celList(r.ResourceNames)
}

// among returns no test for a wildcard.
func among[T ~string](value string, items []T) string {
	if slices.Contains(items, wildcard) {
		return ""
	}
	return value + " in " + celList(items)
}

func allOf(tests ...string) string {
	if tests = slices.DeleteFunc(tests, func(test string) bool { return test == "" }); len(tests) == 0 {
		return "true"
	}
	return strings.Join(tests, " && ")
}

func celList[T ~string](items []T) string {
	quoted := make([]string, len(items))
	for i, item := range items {
		quoted[i] = strconv.Quote(string(item))
	}
	return "[" + strings.Join(sorted(quoted), ", ") + "]"
}
