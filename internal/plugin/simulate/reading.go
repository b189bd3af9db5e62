package simulate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	rbacvalidation "k8s.io/component-helpers/auth/rbac/validation"

	"github.com/belay-k8s/belay/internal/policy"
)

// A reading is what the engine reads through for one request. The engine makes any failed read a policy's
// error; this tells those that the cluster would not have had.
type reading struct {
	*Judge
	ctx context.Context
	// blind is set after a read that cannot be made here.
	blind bool
	// unasked is why a question to the authorizer could not be put.
	unasked error
	// failure is the first read that got no answer.
	failure error
}

func (r *reading) cluster(f family) *policy.Cluster {
	cluster := &policy.Cluster{Namespaces: r, Objects: r, Schemas: r, Authorizer: r}
	if f.native == nil {
		cluster.ExemptNamespaces = r.exemptNamespaces
	}
	cluster.Serves = func(resource schema.GroupVersionResource) bool {
		return r.bundle.definesResource(resource) || r.source.serves(r.ctx, resource)
	}
	return cluster
}

func (r *reading) watch(err error) error {
	if errors.As(r.note(err), new(*UnseenError)) {
		r.blind = true
	} else {
		r.failure = cmp.Or(r.failure, err)
	}
	return err
}

func (r *reading) Namespace(ctx context.Context, name string) (*corev1.Namespace, error) {
	namespace, err := r.world.Namespace(ctx, name)
	return namespace, r.watch(err)
}

func (r *reading) Namespaced(kind schema.GroupVersionKind) (bool, error) {
	found, known, err := r.Kind(r.ctx, kind)
	if r.watch(err) == nil && !known {
		err = fmt.Errorf("there is no kind %s in %s", kind.Kind, kind.GroupVersion())
	}
	return found.Namespaced, err
}

func (r *reading) Find(ctx context.Context, query policy.Query) ([]map[string]any, error) {
	found, err := r.find(ctx, query)
	return found, r.watch(err)
}

func (r *reading) GetTypeConverter(kind schema.GroupVersionKind) managedfields.TypeConverter {
	s, err := r.shapeOf(r.ctx, kind)
	if r.watch(err) != nil {
		return nil
	}
	return s.converter()
}

func (r *reading) Authorize(ctx context.Context, attributes authorizer.Attributes) (authorizer.Decision, string, error) {
	var allowed bool
	var err error
	switch {
	case slices.Contains(attributes.GetUser().GetGroups(), user.SystemPrivilegedGroup):
		allowed = true
	case r.rules != nil:
		allowed = attributes.GetUser().GetName() == r.user.Username && grants(r.rules, attributes)
	default:
		allowed, err = r.source.allows(ctx, attributes)
	}
	if allowed {
		return authorizer.DecisionAllow, "", nil
	}
	// CEL reads an authorizer's error as "not allowed", so no policy would err on it.
	if errors.As(r.watch(err), new(*UnseenError)) {
		r.unasked = err
	}
	return authorizer.DecisionNoOpinion, "", err
}

func grants(rules []rbacv1.PolicyRule, a authorizer.Attributes) bool {
	wanted := rbacv1.PolicyRule{Verbs: []string{a.GetVerb()}, NonResourceURLs: []string{a.GetPath()}}
	if a.IsResourceRequest() {
		resource := a.GetResource()
		if a.GetSubresource() != "" {
			resource += "/" + a.GetSubresource()
		}
		wanted = rbacv1.PolicyRule{Verbs: wanted.Verbs, APIGroups: []string{a.GetAPIGroup()}, Resources: []string{resource}, ResourceNames: []string{a.GetName()}}
	}
	covered, _ := rbacvalidation.Covers(rules, []rbacv1.PolicyRule{wanted})
	return covered
}

// unchecked returns why a policy's result says nothing of what the cluster would do, or "" if it does.
func (r *reading) unchecked(p *policy.Policy, result policy.Result) string {
	if r.unasked != nil && p.Reads().Authorizer {
		return r.unasked.Error()
	}
	if !r.blind || result.Outcome() != policy.Error {
		return ""
	}
	if len(result.Ignored) > 0 {
		return result.Ignored[0]
	}
	return result.Violations[0].Message
}
