package catalog

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/belay-k8s/belay/api/v1alpha1"
	"github.com/belay-k8s/belay/internal/policy/match"
)

// adviceTimeout keeps a slow aggregated API from timing out the webhook call that checks a Policy.
const adviceTimeout = 2 * time.Second

// AdviseOnPolicy warns of rules that name nothing the cluster serves. Such a policy is Ready, since a CRD
// may come later, but a misspelling would have it match nothing for good.
func (c *Catalog) AdviseOnPolicy(ctx context.Context, written *v1alpha1.Policy) (warnings []string) {
	if written.Spec.MatchConstraints == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, adviceTimeout)
	defer cancel()
	for i, rule := range written.Spec.MatchConstraints.ResourceRules {
		for _, resource := range c.unserved(ctx, rule.Rule) {
			warnings = append(warnings, fmt.Sprintf(
				"spec.matchConstraints.resourceRules[%d]: the cluster serves no resource %q in apiGroups %q at "+
					"apiVersions %q, so it matches nothing for now",
				i, resource, rule.APIGroups, rule.APIVersions))
		}
	}
	return warnings
}

// unserved returns the rule's resources that none of its groups and versions has. If discovery fails, it returns none.
func (c *Catalog) unserved(ctx context.Context, rule admissionregistrationv1.Rule) []string {
	if slices.Contains(rule.APIGroups, match.Wildcard) {
		return nil
	}
	missing := slices.DeleteFunc(slices.Clone(rule.Resources), func(resource string) bool {
		return strings.Contains(resource, match.Wildcard)
	})
	for _, group := range rule.APIGroups {
		versions := rule.APIVersions
		if slices.Contains(versions, match.Wildcard) {
			var err error
			versions, err = c.Clients.Versions(ctx, group)
			if err != nil {
				return nil
			}
		}
		for _, version := range versions {
			served, err := c.Clients.Resources(ctx, schema.GroupVersion{Group: group, Version: version})
			if err != nil {
				return nil
			}
			missing = slices.DeleteFunc(missing, func(name string) bool {
				return slices.ContainsFunc(served, func(resource metav1.APIResource) bool {
					return resource.Name == name
				})
			})
		}
	}
	return missing
}

// AdviseOnException warns of an exception that has expired or soon will, or that names no Policy.
func (c *Catalog) AdviseOnException(written *v1alpha1.PolicyException) (warnings []string) {
	if expiry := ExpiryOf(written.Spec.Expires, time.Now()); expiry.Phase != InForce {
		warnings = append(warnings, expiry.Message)
	}
	for i, name := range written.Spec.Policies {
		if _, exists := c.Policies.Get("", name); !exists && c.Policies.Err() == nil {
			warnings = append(warnings, fmt.Sprintf("spec.policies[%d]: there is no Policy named %q for now", i, name))
		}
	}
	return warnings
}
