package check

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	psaapi "k8s.io/pod-security-admission/api"
	psa "k8s.io/pod-security-admission/policy"

	"github.com/belay-k8s/belay/internal/plugin/bundle"
	"github.com/belay-k8s/belay/internal/plugin/kube"
	"github.com/belay-k8s/belay/internal/plugin/memo"
)

type podSecurity struct {
	evaluator memo.Map[struct{}, psa.Evaluator]
}

func isPodSecurityWarning(warning string) bool {
	return strings.HasPrefix(warning, "would violate PodSecurity ")
}

// judgePodSecurity runs Pod Security for the labels that a Pod's namespace will have,
// where the server judged by other labels or not at all.
func (c *checker) judgePodSecurity(ctx context.Context, s submission, h *hearing) {
	serverSawIt := h.by != bundle.ByLocal && (!h.mutatedLocally || !c.bundled)
	if !s.isPod() || h.existed || !h.reachedAdmission() || serverSawIt && c.changed(s.ref.Namespace) == nil {
		return
	}
	future := c.futureNamespace(ctx, s.ref.Namespace)
	if future == nil {
		h.warnings = append(h.warnings, "Pod Security was not checked: you may not read the namespace")
		return
	}
	seen := h.standIn
	if seen == nil {
		seen, _ = c.namespace(ctx, s.ref.Namespace)
	}
	wanted := levelsOf(future)
	// Without a label, the cluster's default holds, which only the server knows.
	if seen != nil && sameLabels(seen, future, psaapi.EnforceLevelLabel, psaapi.EnforceVersionLabel) && (serverSawIt || future.labels[psaapi.EnforceLevelLabel] == "") {
		wanted.Enforce.Level = psaapi.LevelPrivileged // the server's verdict stands
	} else {
		h.overrule(causedBy(kube.DeniedByPodSecurity))
	}
	h.warnings = slices.DeleteFunc(h.warnings, isPodSecurityWarning)

	var pod corev1.Pod
	evaluator, err := c.evaluator.Get(struct{}{}, func() (psa.Evaluator, error) { return c.newEvaluator(ctx) })
	if err == nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(h.proposed(s), &pod)
	}
	if err != nil {
		h.fail(fmt.Errorf("checking Pod Security: %w", err))
		return
	}
	if result := psa.AggregateCheckResults(evaluator.EvaluatePod(wanted.Enforce, &pod.ObjectMeta, &pod.Spec)); !result.Allowed {
		h.refuseLocally(kube.DeniedByPodSecurity, fmt.Errorf("violates PodSecurity %q: %s", wanted.Enforce.String(), result.ForbiddenDetail()))
	}
	if result := psa.AggregateCheckResults(evaluator.EvaluatePod(wanted.Warn, &pod.ObjectMeta, &pod.Spec)); !result.Allowed && !h.refusedFor(kube.DeniedByPodSecurity) {
		h.warnings = append(h.warnings, fmt.Sprintf("would violate PodSecurity %q: %s", wanted.Warn.String(), result.ForbiddenDetail()))
	}
}

func sameLabels(a, b *namespace, keys ...string) bool {
	return !slices.ContainsFunc(keys, func(key string) bool { return a.labels[key] != b.labels[key] })
}

// levelsOf assumes that the cluster's default is "privileged": no API tells.
func levelsOf(ns *namespace) psaapi.Policy {
	open := psaapi.LevelVersion{Level: psaapi.LevelPrivileged, Version: psaapi.LatestVersion()}
	// A bad label is refused in the Namespace's own dry run.
	levels, _ := psaapi.PolicyToEvaluate(ns.labels, psaapi.Policy{Enforce: open, Audit: open, Warn: open})
	return levels
}

// newEvaluator has "latest" mean what it means to this cluster.
func (c *checker) newEvaluator(ctx context.Context) (psa.Evaluator, error) {
	server, err := c.api.Version(ctx)
	if err != nil {
		return nil, err
	}
	version := psaapi.MajorMinorVersion(int(server.Major()), int(server.Minor()))
	return psa.NewEvaluator(psa.DefaultChecks(), &version)
}
