package local

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	psaapi "k8s.io/pod-security-admission/api"
	psa "k8s.io/pod-security-admission/policy"

	"github.com/belay-k8s/belay/internal/jsonvalue"
	"github.com/belay-k8s/belay/internal/plugin/bundle"
	"github.com/belay-k8s/belay/internal/plugin/simulate"
	"github.com/belay-k8s/belay/internal/policy"
	"github.com/belay-k8s/belay/internal/policy/workload"
)

var podsResource = corev1.SchemeGroupVersion.WithResource("pods")

// podRefusals returns the refusals of a new Pod by Kubernetes' own admission plugins. For a workload, it returns those
// of the Pod that it would create, and the policies' too.
func (c *checker) podRefusals(ctx context.Context, it *item, owner simulate.Decision) (refusals []string, err error) {
	if it.kind.Resource == podsResource && it.stored == nil {
		return c.builtInRefusals(ctx, it, owner.Object)
	}
	pod, isWorkload := workload.PodFor(owner.Object)
	if !isWorkload {
		return nil, nil
	}
	decision, err := c.judge.Admit(ctx, simulate.Request{Resource: podsResource, Object: pod})
	if err != nil {
		return nil, err
	}
	for _, cause := range decision.Unchecked {
		if !slices.Contains(it.unchecked, cause) {
			it.unchecked = append(it.unchecked, cause)
		}
	}
	// A policy with podTemplates has already reported the same violations on the workload.
	repeated := breaksOnlySamePolicies(owner, decision)
	if !repeated {
		for _, warning := range decision.Warnings {
			it.warn("its Pod: " + warning)
		}
	}
	if decision.Denial != "" && (!repeated || owner.Denial == "") {
		refusals = append(refusals, decision.Denial)
	}
	builtIn, err := c.builtInRefusals(ctx, it, decision.Object)
	refusals = append(refusals, builtIn...)
	for i := range refusals {
		refusals[i] = "its Pod would be refused: " + refusals[i]
	}
	return refusals, err
}

// breaksOnlySamePolicies reports whether the Pod breaks some policy, and only ones that the workload breaks too.
func breaksOnlySamePolicies(owner, pod simulate.Decision) bool {
	broken := slices.DeleteFunc(slices.Clone(pod.Results), func(r policy.Result) bool { return len(r.Violations) == 0 })
	return len(broken) > 0 && !slices.ContainsFunc(broken, func(r policy.Result) bool {
		return !slices.ContainsFunc(owner.Results, func(w policy.Result) bool {
			return w.Policy == r.Policy && len(w.Violations) > 0
		})
	})
}

// podDependencies are the objects without which a Pod is refused, by the field of its spec that names each.
var podDependencies = []struct {
	field      string
	kind       schema.GroupVersionKind
	namespaced bool
}{
	{"serviceAccountName", corev1.SchemeGroupVersion.WithKind("ServiceAccount"), true},
	{"priorityClassName", schedulingv1.SchemeGroupVersion.WithKind("PriorityClass"), false},
	{"runtimeClassName", nodev1.SchemeGroupVersion.WithKind("RuntimeClass"), false},
}

func (c *checker) builtInRefusals(ctx context.Context, it *item, pod map[string]any) ([]string, error) {
	refusals, err := c.podSecurity(ctx, it, pod)
	if err != nil || !c.Live {
		return refusals, err
	}
	for _, dependency := range podDependencies {
		id := bundle.Identity{
			Kind: dependency.kind.GroupKind(), Name: jsonvalue.At[string](pod, "spec", dependency.field),
		}
		if dependency.namespaced {
			id.Namespace = it.result.Namespace
		}
		// Every namespace gets the service account "default".
		if _, inBundle := c.declared[id]; inBundle || id.Name == "" || dependency.namespaced && id.Name == "default" {
			continue
		}
		switch found, err := c.judge.Stored(ctx, dependency.kind, id.Namespace, id.Name); {
		case errors.As(err, new(*simulate.UnseenError)):
			it.warn(fmt.Sprintf("whether %s %s exists is not known: %v", dependency.kind.Kind, id.Name, err))
		case err != nil:
			return refusals, err
		case found == nil:
			refusals = append(refusals,
				fmt.Sprintf("neither the cluster nor the bundle has the %s %s", dependency.kind.Kind, id.Name))
		}
	}
	return refusals, nil
}

var evaluator = sync.OnceValues(func() (psa.Evaluator, error) { return psa.NewEvaluator(psa.DefaultChecks(), nil) })

// podSecurity runs Pod Security by the namespace's labels. No API tells a cluster's own default and exemptions.
func (c *checker) podSecurity(ctx context.Context, it *item, object map[string]any) ([]string, error) {
	namespace, err := c.judge.Namespace(ctx, it.result.Namespace)
	if errors.As(err, new(*simulate.UnseenError)) {
		it.unchecked = append(it.unchecked, "Pod Security could not be run: "+err.Error())
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	open := psaapi.LevelVersion{Level: psaapi.LevelPrivileged, Version: psaapi.LatestVersion()}
	// A bad label means restricted.
	levels, _ := psaapi.PolicyToEvaluate(namespace.Labels, psaapi.Policy{Enforce: open, Audit: open, Warn: open})
	if levels.FullyPrivileged() {
		return nil, nil
	}
	var pod corev1.Pod
	checks, err := evaluator()
	if err := errors.Join(err, runtime.DefaultUnstructuredConverter.FromUnstructured(object, &pod)); err != nil {
		return nil, err
	}
	if result := psa.AggregateCheckResults(checks.EvaluatePod(levels.Enforce, &pod.ObjectMeta,
		&pod.Spec)); !result.Allowed {
		return []string{
			fmt.Sprintf("violates PodSecurity %q: %s", levels.Enforce.String(), result.ForbiddenDetail()),
		}, nil
	}
	if result := psa.AggregateCheckResults(checks.EvaluatePod(levels.Warn, &pod.ObjectMeta,
		&pod.Spec)); !result.Allowed {
		it.warn(fmt.Sprintf("would violate PodSecurity %q: %s", levels.Warn.String(), result.ForbiddenDetail()))
	}
	return nil, nil
}
