package check

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/belay-k8s/belay/internal/jsonvalue"
	"github.com/belay-k8s/belay/internal/plugin/bundle"
	"github.com/belay-k8s/belay/internal/plugin/kube"
	"github.com/belay-k8s/belay/internal/plugin/plan"
	"github.com/belay-k8s/belay/internal/policy/workload"
)

var podsResource = corev1.SchemeGroupVersion.WithResource("pods")

// checkPod adds to a workload's result what admission says to the Pod that it would create.
func (c *checker) checkPod(ctx context.Context, it *plan.Item, owner *admissionResult) {
	template := owner.admitted
	if template == nil {
		template = it.Object
	}
	object, isWorkload := workload.PodFor(template)
	if !isWorkload || !owner.reachedAdmission() || owner.by == bundle.ByNone {
		return
	}
	req := request{
		item: it, ref: kube.Ref{Resource: podsResource, Namespace: it.Ref.Namespace}, object: object, create: true,
		fromTemplate: true,
	}

	pod := c.admit(ctx, req)
	if pod.refusedFor(kube.NotPermitted) {
		pod = c.admitPodLocally(ctx, req)
	}
	if owner.existed && pod.refusedFor(kube.DeniedByQuota) {
		// The workload's current Pods count against the quota, and make room as they are replaced.
		for _, r := range pod.refusals {
			pod.warnings = append(pod.warnings, r.err.Error())
		}
		pod.refusals = slices.DeleteFunc(pod.refusals, causedBy(kube.DeniedByQuota))
	}
	// Drop Pod Security's warning about the template if it repeats the Pod's result, or was given for namespace labels
	// that the bundle changes.
	if pod.by == bundle.ByServer || pod.by == bundle.ByStandIn || c.changedNamespace(it.Ref.Namespace) != nil ||
		pod.refusedFor(kube.DeniedByPodSecurity) {
		owner.warnings = slices.DeleteFunc(owner.warnings, isPodSecurityWarning)
	}
	owner.include(pod, "Pod")
}

// admitPodLocally checks a Pod in process, for a user who may create workloads but not Pods.
func (c *checker) admitPodLocally(ctx context.Context, req request) *admissionResult {
	res := &admissionResult{by: bundle.ByLocal}
	res.warnings = []string{"you may not create Pods here, so it was checked in process, and no Pod webhook was heard"}
	if account := serviceAccountOf(req.object); account != defaultServiceAccount &&
		c.Find(plan.KindServiceAccount, req.ref.Namespace, account) == nil {
		ref := kube.Ref{
			Resource: corev1.SchemeGroupVersion.WithResource("serviceaccounts"), Namespace: req.ref.Namespace,
			Name: account,
		}
		if found, err := c.API.Get(ctx, ref); found == nil && err == nil {
			res.refuseLocally(kube.DeniedByPlugin, missingServiceAccount(req.ref.Namespace, account))
		}
	}
	c.judgeLocally(ctx, req, res)
	return res
}

// include adds the result of a workload's Pod or claim to the workload's own.
func (res *admissionResult) include(child *admissionResult, noun string) {
	for _, warning := range child.warnings {
		// The server gives a warning about a template's field twice: for the workload and for its Pod.
		if !slices.ContainsFunc(res.warnings, func(w string) bool { return strings.HasSuffix(w, warning) }) {
			res.warnings = append(res.warnings, "its "+noun+": "+withoutPodName(warning))
		}
	}

	wasRefused := res.refused()
	byPolicy := slices.ContainsFunc(res.refusals, refusal.byPolicy)
	for _, r := range child.refusals {
		if byPolicy && r.byPolicy() {
			continue // a policy with podTemplates has already refused the workload
		}
		format := "its %s would be refused: %s"
		if plan.OutcomeOf(r.cause) == bundle.Errored {
			format = "its %s could not be checked: %s"
		}
		res.refusals = append(res.refusals, refusal{
			r.cause, plan.Reword(r.err, fmt.Sprintf(format, noun, withoutPodName(r.err.Error()))),
		})
	}
	strongestFirst := []bundle.CheckedBy{bundle.ByServer, bundle.ByStandIn, bundle.ByLocal, bundle.ByNone}
	if !wasRefused && (child.refused() ||
		slices.Index(strongestFirst, child.by) > slices.Index(strongestFirst, res.by)) {
		res.by = child.by
	}
}

// withoutPodName drops the `pods "web-x7k2p" is forbidden: ` that starts a refusal: no such Pod exists.
func withoutPodName(message string) string {
	if head, reason, found := strings.Cut(message, `" is forbidden: `); found && strings.HasPrefix(head, `pods "`) {
		return reason
	}
	return message
}

// checkClaims adds to a new StatefulSet's result what admission says to its first replica's claims. An existing
// StatefulSet is left out, since its claim templates cannot change.
func (c *checker) checkClaims(ctx context.Context, it *plan.Item, set *admissionResult) {
	if !it.Is("StatefulSet.apps") || set.existed || set.refused() {
		return
	}
	object := set.proposed(requestFor(it))
	for _, value := range jsonvalue.At[[]any](object, "spec", "volumeClaimTemplates") {
		template, _ := value.(map[string]any)
		metadata := overlay(template, map[string]any{"metadata": map[string]any{
			"name":      fmt.Sprintf("%s-%s-0", text(template, "metadata", "name"), text(object, "metadata", "name")),
			"namespace": it.Ref.Namespace,
			"labels":    jsonvalue.At[map[string]any](object, "spec", "selector", "matchLabels"),
		}})["metadata"]
		claim := c.admit(ctx, request{
			item: it, create: true, fromTemplate: true,
			ref: kube.Ref{
				Resource: corev1.SchemeGroupVersion.WithResource("persistentvolumeclaims"), Namespace: it.Ref.Namespace,
			},
			object: map[string]any{
				"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": template["spec"],
			},
		})
		if claim.refusedFor(kube.NotPermitted) {
			set.warnings = append(set.warnings,
				"its claims were not checked: you may not create PersistentVolumeClaims here")
			return
		}
		set.include(claim, "claim")
	}
}
