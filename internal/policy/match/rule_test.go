package match_test

import (
	"slices"
	"testing"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/predicates/rules"

	"github.com/belay-k8s/belay/internal/policy/match"
)

func allRules() (all []match.Rule) {
	for _, group := range []string{"*", "", "apps"} {
		for _, version := range []string{"*", "v1", "v2"} {
			for _, pattern := range []string{"*", "*/*", "*/status", "pods", "pods/*", "pods/status", "nodes"} {
				for _, scope := range []admissionregistrationv1.ScopeType{"*", "Cluster", "Namespaced"} {
					like := admissionregistrationv1.Rule{
						APIGroups: []string{group}, APIVersions: []string{version}, Scope: &scope,
					}
					all = append(all, match.NewRule(like, []match.Operation{"CREATE"}, pattern))
				}
			}
		}
	}
	return all
}

func allResources() (all []match.Resource) {
	for _, name := range []string{"pods.v1.", "nodes.v1.", "deployments.v1.apps", "pods.v2.apps"} {
		resource, _ := schema.ParseResourceArg(name)
		for _, subresource := range []string{"", "status", "scale"} {
			all = append(all, match.Resource{
				GroupVersionResource: *resource, Subresource: subresource, Namespaced: resource.Resource != "nodes",
			})
		}
	}
	return all
}

func apiServerMatches(rule match.Rule, resource match.Resource) bool {
	namespace := ""
	if resource.Namespaced {
		namespace = "shop"
	}
	attributes := admission.NewAttributesRecord(nil, nil, schema.GroupVersionKind{}, namespace, "web",
		resource.GroupVersionResource, resource.Subresource, admission.Create, nil, false, nil)
	return (&rules.Matcher{Rule: rule, Attr: attributes}).Matches()
}

func TestARuleCoversWhatTheAPIServerWouldSendForIt(t *testing.T) {
	for _, rule := range allRules() {
		for _, resource := range allResources() {
			if got, want := match.Covers(rule.Rule, resource), apiServerMatches(rule, resource); got != want {
				t.Errorf("%v on %#v: got %v, want %v", &rule.Rule, resource, got, want)
			}
		}
	}
}

func TestTheIntersectionOfTwoRulesSelectsWhatBothDoInTheVersionOfTheFirst(t *testing.T) {
	all, resources := allRules(), allResources()
	for _, first := range all {
		for _, second := range all {
			both := match.IntersectRules(first, second)
			for _, resource := range resources {
				got := slices.ContainsFunc(both, func(rule match.Rule) bool {
					return match.Covers(rule.Rule, resource)
				})
				want := match.Covers(first.Rule, resource) && match.CoversInAnyVersion(second.Rule, resource)
				if got != want {
					t.Fatalf("%v and %v on %#v: got %v, want %v", &first.Rule, &second.Rule, resource, got, want)
				}
			}
		}
	}
}
