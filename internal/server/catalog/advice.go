package catalog

import (
	"context"
	"fmt"
	"time"

	"github.com/belay-k8s/belay/api/v1alpha1"
	"github.com/belay-k8s/belay/internal/policy/match"
	"github.com/belay-k8s/belay/internal/server/apiresources"
)

// adviceTimeout keeps a slow aggregated API from timing out the webhook call that checks a Policy.
const adviceTimeout = 2 * time.Second

// AdviseOnPolicy warns of rules that name nothing the cluster serves. Such a policy is Ready, since a CRD
// may come later, but a misspelling would have it match nothing for good.
func (c *Catalog) AdviseOnPolicy(ctx context.Context, written *v1alpha1.Policy) []string {
	ctx, cancel := context.WithTimeout(ctx, adviceTimeout)
	defer cancel()
	// A write should not wait for the discovery of every group. The condition Warning covers a rule for all of them.
	groups := map[string]*apiresources.Group{match.Wildcard: {}}
	return apiresources.DescribeUnserved(&written.Spec, func(name string) *apiresources.Group {
		if groups[name] == nil {
			groups[name] = apiresources.Discover(ctx, c.Clients, name)
		}
		return groups[name]
	})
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
