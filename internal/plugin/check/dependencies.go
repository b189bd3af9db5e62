package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/belay-k8s/belay/internal/plugin/bundle"
	"github.com/belay-k8s/belay/internal/plugin/kube"
	"github.com/belay-k8s/belay/internal/plugin/plan"
	"github.com/belay-k8s/belay/internal/plugin/simulate"
)

// A dependency is an object without which a new Pod is refused.
type dependency struct {
	kind            schema.GroupVersionKind
	namespace, name string
}

func (d dependency) String() string {
	return bundle.Identity{Kind: d.kind.GroupKind(), Namespace: d.namespace, Name: d.name}.String()
}

func (d dependency) missing() error {
	return fmt.Errorf("the %s is neither in the cluster nor in the bundle", d)
}

// defaultServiceAccount is in every namespace.
const defaultServiceAccount = "default"

func serviceAccountOf(pod request) dependency {
	return dependency{
		corev1.SchemeGroupVersion.WithKind("ServiceAccount"), pod.item.Ref.Namespace,
		cmp.Or(text(pod.object, "spec", "serviceAccountName"), text(pod.object, "spec", "serviceAccount"),
			defaultServiceAccount),
	}
}

func dependenciesOf(pod request) []dependency {
	var all []dependency
	if account := serviceAccountOf(pod); account.name != defaultServiceAccount {
		all = append(all, account)
	}
	if name := text(pod.object, "spec", "priorityClassName"); name != "" {
		all = append(all, dependency{kind: schedulingv1.SchemeGroupVersion.WithKind("PriorityClass"), name: name})
	}
	if name := text(pod.object, "spec", "runtimeClassName"); name != "" {
		all = append(all, dependency{kind: nodev1.SchemeGroupVersion.WithKind("RuntimeClass"), name: name})
	}
	return all
}

// checkOrder refuses a request for which an object of the bundle comes too late, or is deleted too early.
func (c *checker) checkOrder(ctx context.Context, req request) *admissionResult {
	res := &admissionResult{by: bundle.ByLocal}
	if reason := c.WhyMissing(req.step, plan.KindNamespace, "", req.ref.Namespace); reason != "" {
		res.refuseLocally(kube.Missing, fmt.Errorf("the Namespace %s is missing: %s", req.ref.Namespace, reason))
	}
	if !req.isPod() {
		return res
	}
	for _, d := range dependenciesOf(req) {
		reason := c.WhyMissing(req.step, d.kind.GroupKind().String(), d.namespace, d.name)
		if reason == "" {
			continue
		}
		// Admission looks up a Pod's dependencies only in a create.
		if c.readStored(ctx, req, res); !res.existed {
			res.refuseLocally(kube.DeniedByPlugin, fmt.Errorf("the %s is missing: %s", d, reason))
		}
	}
	return res
}

// checkPodDependencies looks in a cluster for what a new Pod needs. Files need not list all that exists.
func (c *checker) checkPodDependencies(ctx context.Context, req request, res *admissionResult) {
	for _, d := range dependenciesOf(req) {
		if c.API == nil || c.Find(req.step, d.kind.GroupKind().String(), d.namespace, d.name) != nil {
			continue
		}
		switch found, err := c.Cluster.Stored(ctx, d.kind, d.namespace, d.name); {
		case errors.As(err, new(*simulate.UnseenError)):
			res.warn(fmt.Sprintf("whether the %s exists is not known: %v", d, err))
		case err != nil:
			res.fail(err)
		case found == nil:
			res.refuseLocally(kube.DeniedByPlugin, d.missing())
		}
	}
}

func (c *checker) checkNamespaceExists(ctx context.Context, req request, res *admissionResult) {
	name := req.ref.Namespace
	if name == "" || c.Find(req.step, plan.KindNamespace, "", name) != nil {
		return
	}
	switch found, err := c.liveNamespace(ctx, name); {
	case found == nil && err == nil:
		res.refuseLocally(kube.Missing, plan.Explain(kube.Missing, fmt.Errorf("namespaces %q not found", name)))
	case err != nil && kube.CauseOf(err) != kube.NotPermitted:
		res.fail(err)
	}
}
