package policy

import (
	"slices"

	admissionv1 "k8s.io/api/admission/v1"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay-k8s/belay/internal/install"
	"github.com/belay-k8s/belay/internal/jsonvalue"
	"github.com/belay-k8s/belay/internal/policy/match"
	"github.com/belay-k8s/belay/internal/policy/workload"
)

// templatePods are the Pods of a workload that is being written, and of the stored one.
type templatePods struct {
	// attributes is nil if the request has no new template to judge.
	attributes    *admissionv1.AdmissionRequest
	proposed, old templatePod
}

type templatePod struct{ declared, mutated map[string]any }

func coversPodCreation(scope *match.Scope) bool {
	return slices.ContainsFunc(scope.Constraints.Rules, func(rule match.NamedRule) bool {
		return match.Contains(rule.Operations, admissionregistrationv1.Create) && match.Reaches(rule.Rule, "", "pods")
	})
}

func newTemplatePods(s subject) *templatePods {
	w := workload.ForResource(s.groupResource())
	if w == nil || s.SubResource != "" || install.IsControlPlane(s.UserInfo) ||
		jsonvalue.Equal(jsonvalue.At[any](s.object, w.TemplatePath...), jsonvalue.At[any](s.old, w.TemplatePath...)) {
		return &templatePods{}
	}
	pod := w.Pod(s.object)
	if pod == nil {
		return &templatePods{}
	}
	name := jsonvalue.At[string](pod, "metadata", "generateName") + workload.GeneratedSuffix
	pods := &templatePods{
		attributes: &admissionv1.AdmissionRequest{
			Kind:      metav1.GroupVersionKind{Version: "v1", Kind: "Pod"},
			Resource:  metav1.GroupVersionResource{Version: "v1", Resource: "pods"},
			Operation: admissionv1.Create, Namespace: s.Namespace, Name: name, UserInfo: s.UserInfo, DryRun: s.DryRun,
		},
		proposed: templatePod{declared: jsonvalue.With(pod, name, "metadata", "name")},
	}
	if old := w.Pod(s.old); old != nil {
		pods.old.declared = jsonvalue.With(old, name, "metadata", "name")
	}
	return pods
}

// admitted returns the Pod after the whole set's mutations. Their errors are dropped: the real Pod will get them.
func (s *session) admitted(pod *templatePod) subject {
	on := subject{AdmissionRequest: s.pods.attributes, object: pod.declared}
	if pod.mutated == nil {
		pod.mutated = s.mutateAll(s.set.mutating.candidates(on), on, &Verdict{})
	}
	on.object = pod.mutated
	return on
}

func (s *session) validateTemplate(p *Policy, result *Result) bool {
	if s.pods == nil {
		s.pods = newTemplatePods(s.subject)
	}
	selects := func(pod templatePod) bool {
		on := subject{AdmissionRequest: s.pods.attributes, object: pod.declared}
		return pod.declared != nil && on.match(s.ctx, p.scope, s.cluster) == match.Yes && on.hasSelectedLabels(p.scope)
	}
	if !selects(s.pods.proposed) {
		return false
	}
	pod, first := s.admitted(&s.pods.proposed), len(result.Violations)
	matched := s.invoke(p, &pod, nil, result, (*invocation).validate)
	found := result.Violations[first:]
	for i := range found {
		found[i].Template = true
	}
	if len(found) > 0 && p.source.Spec.AllowExistingViolations && selects(s.pods.old) {
		s.excuseExisting(p, s.admitted(&s.pods.old), found, false)
	}
	return matched
}
