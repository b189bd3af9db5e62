package check

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"
	rbacvalidation "k8s.io/component-helpers/auth/rbac/validation"

	"github.com/belay-k8s/belay/internal/jsonvalue"
	"github.com/belay-k8s/belay/internal/plugin/kube"
	"github.com/belay-k8s/belay/internal/plugin/plan"
)

// A standInRequest is a request whose references to what the bundle has yet to create are swapped for references to
// what exists, so that the API server can dry-run it.
type standInRequest struct {
	request
	original map[string]any
	swapped  []struct{ parent, key string }
}

func withStandIns(req request) *standInRequest {
	return &standInRequest{request: req, original: req.object}
}

// swap sets a field below a top-level one, or removes it if value is nil.
func (req *standInRequest) swap(parent, key string, value any) {
	req.swapped = append(req.swapped, struct{ parent, key string }{parent, key})
	req.object = withField(req.object, parent, key, value)
}

// restore puts the real references back in the server's answer.
func (req *standInRequest) restore(answer map[string]any) map[string]any {
	for _, field := range req.swapped {
		answer = withField(answer, field.parent, field.key, jsonvalue.At[any](req.original, field.parent, field.key))
	}
	return answer
}

func withField(object map[string]any, parent, key string, value any) map[string]any {
	if value == nil {
		return jsonvalue.With(object, jsonvalue.Without(jsonvalue.At[map[string]any](object, parent), key), parent)
	}
	return jsonvalue.With(object, value, parent, key)
}

func (c *checker) swapNamespace(ctx context.Context, req *standInRequest, res *admissionResult) {
	standIn, err := c.standInFor(ctx, req.step, req.ref.Namespace)
	if err != nil {
		res.fail(err)
		return
	}
	res.standIn = standIn
	res.swaps = append(res.swaps, fmt.Sprintf("the namespace %q standing in for %q", standIn.name, req.ref.Namespace))
	req.swap("metadata", "namespace", standIn.name)
	req.ref.Namespace = standIn.name
}

func (c *checker) swapPodDependencies(req *standInRequest, res *admissionResult) {
	account := serviceAccountOf(req.request)
	inBundle := c.Creates(req.step, plan.KindServiceAccount, account.namespace, account.name)
	if account.name != defaultServiceAccount && (inBundle || res.standIn != nil) {
		if !inBundle {
			res.refuseLocally(kube.DeniedByPlugin, account.missing())
		}
		res.swaps = append(res.swaps,
			fmt.Sprintf("the ServiceAccount %q standing in for %q", defaultServiceAccount, account.name))
		req.swap("spec", "serviceAccountName", defaultServiceAccount)
		req.swap("spec", "serviceAccount", defaultServiceAccount)
	}
	if name := text(req.object, "spec", "priorityClassName"); c.Creates(req.step, plan.KindPriorityClass, "", name) {
		value := jsonvalue.At[int64](c.Find(req.step, plan.KindPriorityClass, "", name).Object, "value")
		if priority := jsonvalue.At[any](req.object, "spec", "priority"); priority != nil && priority != value {
			res.refuseLocally(kube.DeniedByPlugin,
				fmt.Errorf("spec.priority is %v, but the PriorityClass %q gives %d", priority, name, value))
		}
	}
	for _, class := range []struct {
		kind string
		// fields are the class's name, then what admission fills in from the class.
		fields []string
	}{
		{plan.KindPriorityClass, []string{"priorityClassName", "priority", "preemptionPolicy"}},
		{plan.KindRuntimeClass, []string{"runtimeClassName", "overhead"}},
	} {
		if c.Creates(req.step, class.kind, "", text(req.object, "spec", class.fields[0])) {
			res.swaps = append(res.swaps, "the cluster's default standing in for "+class.fields[0])
			for _, field := range class.fields {
				req.swap("spec", field, nil)
			}
		}
	}
}

// dropHeldAllocations is for a Service that replaces a stored one. That still holds its ports and address in a dry run,
// and will have given them back.
func (c *checker) dropHeldAllocations(ctx context.Context, req *standInRequest) {
	stored, _ := c.stored(ctx, req.item) // If it cannot be read, the dry run's verdict stands.
	for _, field := range []string{"clusterIP", "clusterIPs", "healthCheckNodePort"} {
		held := jsonvalue.At[any](stored, "spec", field)
		if held != nil && text(stored, "spec", "clusterIP") != corev1.ClusterIPNone &&
			jsonvalue.Equal(held, jsonvalue.At[any](req.object, "spec", field)) {
			req.swap("spec", field, nil)
		}
	}
	var heldPorts []int64
	for _, item := range jsonvalue.At[[]any](stored, "spec", "ports") {
		port, _ := item.(map[string]any)
		heldPorts = append(heldPorts, jsonvalue.At[int64](port, "nodePort"))
	}
	spec := maps.Clone(jsonvalue.At[map[string]any](req.object, "spec"))
	dropped := false
	jsonvalue.EditItems(spec, "ports", func(port map[string]any) {
		if number := jsonvalue.At[int64](port, "nodePort"); number != 0 && slices.Contains(heldPorts, number) {
			delete(port, "nodePort")
			dropped = true
		}
	})
	if dropped {
		req.swap("spec", "ports", spec["ports"])
	}
}

// standInRole is a role that every user holds, and therefore may bind.
const standInRole = "system:basic-user"

// swapRole swaps the role of a binding, if the bundle has yet to create it, and reports whether it did. The server
// refuses a binding to a missing role, since it cannot see whether the user holds what the role grants.
func (c *checker) swapRole(ctx context.Context, req *standInRequest, res *admissionResult) bool {
	if !req.item.Is(plan.KindRoleBinding, plan.KindClusterRoleBinding) {
		return false
	}
	name := text(req.object, "roleRef", "name")
	role := c.Find(req.step, plan.KindClusterRole, "", name)
	if text(req.object, "roleRef", "kind") == "Role" {
		role = c.Find(req.step, plan.KindRole, req.item.Ref.Namespace, name)
	}
	if role == nil || !role.Absent {
		return false
	}
	switch held, err := c.holdsRole(ctx, role, req.item.Ref.Namespace); {
	case err != nil:
		res.fail(err)
	case !held:
		res.refuseLocally(kube.NotPermitted,
			fmt.Errorf("you may not bind the %s %q: it grants permissions that you do not hold", role.GetKind(), name))
	}
	res.swaps = append(res.swaps, fmt.Sprintf("the ClusterRole %q standing in for %q", standInRole, name))
	req.swap("roleRef", "kind", "ClusterRole")
	req.swap("roleRef", "name", standInRole)
	return true
}

// holdsRole reports whether the user has all that a role of the bundle grants, in a namespace or everywhere.
func (c *checker) holdsRole(ctx context.Context, role *plan.Item, namespace string) (bool, error) {
	mayEscalate, err := c.can(ctx, "escalate", role.Ref)
	if err != nil || role.Result.Outcome.OK() && !mayEscalate {
		return true, err // without escalate, the role passed its own dry run only because the user holds it all
	}
	var granted rbacv1.ClusterRole
	if runtime.DefaultUnstructuredConverter.FromUnstructured(role.Object, &granted) != nil {
		return true, nil //nolint:nilerr // the role's own result says what is wrong with it
	}
	// A rules review needs a namespace. No namespace can have this name, so only cluster-wide rules count.
	held, err := c.API.Rules(ctx, cmp.Or(namespace, "cluster.wide"))
	covered, _ := rbacvalidation.Covers(held, granted.Rules)
	return covered, err
}
