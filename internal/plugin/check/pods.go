package check

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/belay-k8s/belay/internal/plugin/bundle"
	"github.com/belay-k8s/belay/internal/plugin/kube"
	"github.com/belay-k8s/belay/internal/policy/workload"
)

var podsResource = corev1.SchemeGroupVersion.WithResource("pods")

// hearPod adds to a workload's hearing what admission says to the Pod that it would create.
func (c *checker) hearPod(ctx context.Context, it *item, owner *hearing) {
	template := owner.admitted
	if template == nil {
		template = it.content()
	}
	object, isWorkload := workload.PodFor(template)
	if !isWorkload || !owner.reachedAdmission() || owner.by == bundle.ByNone {
		return
	}
	s := submission{item: it, ref: kube.Ref{Resource: podsResource, Namespace: it.ref.Namespace}, object: object, create: true, derived: true}

	pod := c.hear(ctx, s)
	if pod.refusedFor(kube.NotPermitted) {
		pod = c.hearPodLocally(ctx, s)
	}
	if owner.existed && pod.refusedFor(kube.DeniedByQuota) {
		// The workload's present Pods count against the quota, and may make room when they go.
		for _, r := range pod.refusals {
			pod.warnings = append(pod.warnings, r.err.Error())
		}
		pod.refusals = slices.DeleteFunc(pod.refusals, causedBy(kube.DeniedByQuota))
	}
	// Pod Security's warning on the template is stale, or says again what it has said of the Pod.
	if pod.by == bundle.ByServer || pod.by == bundle.ByStandIn || c.changed(it.ref.Namespace) != nil || pod.refusedFor(kube.DeniedByPodSecurity) {
		owner.warnings = slices.DeleteFunc(owner.warnings, isPodSecurityWarning)
	}
	owner.include(pod, "Pod")
}

// hearPodLocally is for a user who may create workloads but not Pods.
func (c *checker) hearPodLocally(ctx context.Context, s submission) *hearing {
	h := &hearing{by: bundle.ByLocal}
	h.warnings = []string{"you may not create Pods here, so it was checked in process, and no Pod webhook was heard"}
	if account := serviceAccountOf(s.object); account != defaultServiceAccount && c.find(kindServiceAccount, s.ref.Namespace, account) == nil {
		ref := kube.Ref{Resource: corev1.SchemeGroupVersion.WithResource("serviceaccounts"), Namespace: s.ref.Namespace, Name: account}
		if found, err := c.api.Get(ctx, ref); found == nil && err == nil {
			h.refuseLocally(kube.DeniedByPlugin, missingServiceAccount(s.ref.Namespace, account))
		}
	}
	c.judgeLocally(ctx, s, h)
	return h
}

// include takes in the hearing of a workload's Pod or claim.
func (h *hearing) include(pod *hearing, noun string) {
	for _, warning := range pod.warnings {
		// The server warns of a template's fields under both paths.
		if !slices.ContainsFunc(h.warnings, func(w string) bool { return strings.HasSuffix(w, warning) }) {
			h.warnings = append(h.warnings, "its "+noun+": "+withoutPodName(warning))
		}
	}

	wasRefused, byPolicy := h.refused(), slices.ContainsFunc(h.refusals, refusal.byPolicy)
	for _, r := range pod.refusals {
		if byPolicy && r.byPolicy() {
			continue // a policy with podTemplates has said it of the template
		}
		format := "its %s would be refused: %s"
		if outcomeOf(r.cause) == bundle.Errored {
			format = "its %s could not be checked: %s"
		}
		h.refusals = append(h.refusals, refusal{r.cause, &rewordedError{fmt.Sprintf(format, noun, withoutPodName(r.err.Error())), r.err}})
	}
	order := []bundle.CheckedBy{bundle.ByServer, bundle.ByStandIn, bundle.ByLocal, bundle.ByNone}
	if !wasRefused && (pod.refused() || slices.Index(order, pod.by) > slices.Index(order, h.by)) {
		h.by = pod.by
	}
}

// withoutPodName drops the `pods "web-x7k2p" is forbidden: ` that starts a refusal: no such Pod exists.
func withoutPodName(message string) string {
	if head, reason, found := strings.Cut(message, `" is forbidden: `); found && strings.HasPrefix(head, `pods "`) {
		return reason
	}
	return message
}
