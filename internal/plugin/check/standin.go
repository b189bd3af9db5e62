package check

import (
	"cmp"
	"context"
	"fmt"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	rbacvalidation "k8s.io/component-helpers/auth/rbac/validation"

	"github.com/belay-k8s/belay/internal/jsonvalue"
	"github.com/belay-k8s/belay/internal/plugin/kube"
)

// standIns is a submission in which references to what the bundle brings are
// swapped for references to what exists.
type standIns struct {
	submission
	original map[string]any
	swapped  [][]string
}

// swap sets a field, or removes it if value is nil.
func (s *standIns) swap(value any, path ...string) {
	if s.original == nil {
		s.original, s.object = s.object, runtime.DeepCopyJSON(s.object)
	}
	s.swapped = append(s.swapped, path)
	setField(s.object, value, path)
}

// restore puts the real references back in the server's answer.
func (s *standIns) restore(answer map[string]any) map[string]any {
	for _, path := range s.swapped {
		value, _, _ := unstructured.NestedFieldNoCopy(s.original, path...)
		setField(answer, value, path)
	}
	return answer
}

func setField(object map[string]any, value any, path []string) {
	if value == nil {
		unstructured.RemoveNestedField(object, path...)
		return
	}
	// It fails only below a field of the wrong type, which the server will name.
	_ = unstructured.SetNestedField(object, value, path...)
}

func (c *checker) swapNamespace(ctx context.Context, s *standIns, h *hearing) {
	standIn, err := c.standInFor(ctx, s.ref.Namespace)
	if err != nil {
		h.fail(err)
		return
	}
	h.standIn = standIn
	h.swaps = append(h.swaps, fmt.Sprintf("the namespace %q standing in for %q", standIn.name, s.ref.Namespace))
	s.swap(standIn.name, "metadata", "namespace")
	s.ref.Namespace = standIn.name
}

const defaultServiceAccount = "default"

func serviceAccountOf(pod map[string]any) string {
	return cmp.Or(text(pod, "spec", "serviceAccountName"), text(pod, "spec", "serviceAccount"), defaultServiceAccount)
}

func missingServiceAccount(namespace, name string) error {
	return fmt.Errorf("the ServiceAccount %s/%s is neither in the cluster nor in the bundle", namespace, name)
}

func (c *checker) swapPodDependencies(s *standIns, h *hearing) {
	namespace, account := s.item.ref.Namespace, serviceAccountOf(s.object)
	brought := c.brings(kindServiceAccount, namespace, account)
	if account != defaultServiceAccount && (brought || h.standIn != nil) {
		if !brought {
			h.refuseLocally(kube.DeniedByPlugin, missingServiceAccount(namespace, account))
		}
		h.swaps = append(h.swaps, fmt.Sprintf("the ServiceAccount %q standing in for %q", defaultServiceAccount, account))
		s.swap(defaultServiceAccount, "spec", "serviceAccountName")
		s.swap(defaultServiceAccount, "spec", "serviceAccount")
	}
	if name := text(s.object, "spec", "priorityClassName"); c.brings(kindPriorityClass, "", name) {
		value := jsonvalue.At[int64](c.find(kindPriorityClass, "", name).content(), "value")
		if priority := jsonvalue.At[any](s.object, "spec", "priority"); priority != nil && priority != value {
			h.refuseLocally(kube.DeniedByPlugin, fmt.Errorf("spec.priority is %v, but the PriorityClass %q gives %d", priority, name, value))
		}
	}
	for _, class := range []struct {
		kind string
		// fields are the class's name, then what admission fills in from the class.
		fields []string
	}{
		{kindPriorityClass, []string{"priorityClassName", "priority", "preemptionPolicy"}},
		{kindRuntimeClass, []string{"runtimeClassName", "overhead"}},
	} {
		if c.brings(class.kind, "", text(s.object, "spec", class.fields[0])) {
			h.swaps = append(h.swaps, "the cluster's default standing in for "+class.fields[0])
			for _, field := range class.fields {
				s.swap(nil, "spec", field)
			}
		}
	}
}

// harmlessRole is held by every user, so every user may bind it.
const harmlessRole = "system:basic-user"

// swapRole is for a binding to one of the bundle's roles. The server looks the role up
// to see that the user holds what it grants, unless the user may bind any role.
func (c *checker) swapRole(ctx context.Context, s *standIns, h *hearing) bool {
	if !s.item.is(kindRoleBinding, kindClusterRoleBinding) {
		return false
	}
	name := text(s.object, "roleRef", "name")
	role := c.find(kindClusterRole, "", name)
	if text(s.object, "roleRef", "kind") == "Role" {
		role = c.find(kindRole, s.item.ref.Namespace, name)
	}
	if role == nil || !role.absent {
		return false
	}
	switch held, err := c.holds(ctx, role, s.item.ref.Namespace); {
	case err != nil:
		h.fail(err)
	case !held:
		h.refuseLocally(kube.NotPermitted, fmt.Errorf("you may not bind the %s %q: it grants permissions that you do not hold", role.GetKind(), name))
	}
	h.swaps = append(h.swaps, fmt.Sprintf("the ClusterRole %q standing in for %q", harmlessRole, name))
	s.swap("ClusterRole", "roleRef", "kind")
	s.swap(harmlessRole, "roleRef", "name")
	return true
}

// holds reports whether the user has all that a role of the bundle grants, in a namespace or everywhere.
func (c *checker) holds(ctx context.Context, role *item, namespace string) (bool, error) {
	mayEscalate, err := c.can(ctx, "escalate", role.ref)
	if err != nil || role.result.Outcome.OK() && !mayEscalate {
		return true, err // the role's own dry run has shown it
	}
	var granted rbacv1.ClusterRole
	if runtime.DefaultUnstructuredConverter.FromUnstructured(role.content(), &granted) != nil {
		return true, nil //nolint:nilerr // the role's own result says what is wrong with it
	}
	// A review needs a namespace. No namespace can have this name, so only cluster-wide rules count.
	held, err := c.api.Rules(ctx, cmp.Or(namespace, "cluster.wide"))
	covered, _ := rbacvalidation.Covers(held, granted.Rules)
	return covered, err
}
