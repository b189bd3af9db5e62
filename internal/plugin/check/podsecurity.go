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
)

func isPodSecurityWarning(warning string) bool {
	return strings.HasPrefix(warning, "would violate PodSecurity ")
}

// judgePodSecurity runs Pod Security in process, with the labels that a Pod's namespace will have. That is needed if
// the server judged the Pod by other labels, or did not judge it at all.
func (c *checker) judgePodSecurity(ctx context.Context, req request, res *admissionResult) {
	serverSawIt := res.by != bundle.ByLocal && (!res.mutatedLocally || !c.affectsPolicies)
	if !req.isPod() || res.existed || !res.reachedAdmission() ||
		serverSawIt && c.changedNamespace(req.step, req.ref.Namespace) == nil {
		return
	}
	future := c.futureNamespace(ctx, req.step, req.ref.Namespace)
	if future == nil {
		res.notChecked("Pod Security could not be run: you may not read the namespace " + req.ref.Namespace)
		return
	}
	seen := res.standIn
	if seen == nil {
		seen, _ = c.liveNamespace(ctx, req.ref.Namespace)
	}
	wanted := levelsOf(future)
	sameLabel := func(key string) bool { return seen != nil && seen.labels[key] == future.labels[key] }
	// Without an enforce label the cluster's default applies, and only the server knows that.
	if sameLabel(psaapi.EnforceLevelLabel) && sameLabel(psaapi.EnforceVersionLabel) &&
		(serverSawIt || future.labels[psaapi.EnforceLevelLabel] == "") {
		wanted.Enforce.Level = psaapi.LevelPrivileged // enforce nothing here: the server's verdict stands
	} else {
		res.dropRefusals(causedBy(kube.DeniedByPodSecurity))
	}
	res.warnings = slices.DeleteFunc(res.warnings, isPodSecurityWarning)

	if wanted.Enforce.Level == psaapi.LevelPrivileged && wanted.Warn.Level == psaapi.LevelPrivileged {
		return
	}
	evaluator, err := c.podSecurity.Get(struct{}{}, func() (psa.Evaluator, error) { return c.newEvaluator(ctx) })
	if err != nil {
		res.fail(fmt.Errorf("checking Pod Security: %w", err))
		return
	}
	var pod corev1.Pod
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(c.proposed(ctx, req, res), &pod); err != nil {
		res.refuseLocally(kube.NotValid, err)
		return
	}
	if result := psa.AggregateCheckResults(evaluator.EvaluatePod(wanted.Enforce, &pod.ObjectMeta,
		&pod.Spec)); !result.Allowed {
		res.refuseLocally(kube.DeniedByPodSecurity,
			fmt.Errorf("violates PodSecurity %q: %s", wanted.Enforce.String(), result.ForbiddenDetail()))
	}
	if result := psa.AggregateCheckResults(evaluator.EvaluatePod(wanted.Warn, &pod.ObjectMeta,
		&pod.Spec)); !result.Allowed && !res.refusedFor(kube.DeniedByPodSecurity) {
		res.warnings = append(res.warnings,
			fmt.Sprintf("would violate PodSecurity %q: %s", wanted.Warn.String(), result.ForbiddenDetail()))
	}
}

// levelsOf returns a namespace's levels. No API tells the cluster's default, so it is taken to be "privileged".
func levelsOf(ns *namespace) psaapi.Policy {
	open := psaapi.LevelVersion{Level: psaapi.LevelPrivileged, Version: psaapi.LatestVersion()}
	// A bad label is refused in the Namespace's own dry run.
	levels, _ := psaapi.PolicyToEvaluate(ns.labels, psaapi.Policy{Enforce: open, Audit: open, Warn: open})
	return levels
}

// newEvaluator returns an evaluator to which the version "latest" is the cluster's own release. With no
// cluster, it is that of the library.
func (c *checker) newEvaluator(ctx context.Context) (psa.Evaluator, error) {
	if c.API == nil {
		return psa.NewEvaluator(psa.DefaultChecks(), nil)
	}
	server, err := c.API.Version(ctx)
	if err != nil {
		return nil, err
	}
	version := psaapi.MajorMinorVersion(int(server.Major()), int(server.Minor()))
	return psa.NewEvaluator(psa.DefaultChecks(), &version)
}
