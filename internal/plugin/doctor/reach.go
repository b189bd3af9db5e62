package doctor

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay-k8s/belay/api/v1alpha1"
	"github.com/belay-k8s/belay/internal/lock"
	"github.com/belay-k8s/belay/internal/plugin/kube"
)

const probeName = "belay-doctor-probe"

// webhook sends dry runs that only Belay refuses. Their entries fail open, so silence is an acceptance.
func (e *exam) webhook(ctx context.Context) (Finding, error) {
	if e.switchedOff {
		return unknown("not tried, since nothing is sent to Belay while the switch is on")
	}
	badLock := metav1.ObjectMeta{GenerateName: probeName, Annotations: map[string]string{lock.OnUpdateAnnotation: probeName}}
	_, err := e.kube.CoreV1().ConfigMaps(e.probeNamespace).Create(ctx, &corev1.ConfigMap{ObjectMeta: badLock}, dryRun)
	if err != nil && !e.hear(err) {
		// The caller may not create one, or something else refused it first.
		_, second := e.api.Create(ctx, kube.Ref{Resource: v1alpha1.GroupVersion.WithResource("policies")}, brokenPolicy, kube.Write{Manager: "kubectl-belay", DryRun: true})
		if second != nil && !e.hear(second) {
			if kube.CauseOf(second) == kube.NoAnswer {
				return Finding{}, second
			}
			return Finding{Status: Unknown, Message: "no dry run got as far as Belay: " + err.Error(), Remedy: "Name with -n a namespace in which you may create ConfigMaps."}, nil
		}
	}
	if e.reached {
		return ok("Belay answers the API server")
	}
	if e.callFailure == "" {
		// A Binding with a lock annotation goes to the entry that fails closed, which gives the cause. Its Pod does not exist.
		e.hear(e.kube.CoreV1().Pods(e.probeNamespace).Bind(ctx, &corev1.Binding{
			ObjectMeta: metav1.ObjectMeta{Name: probeName, Annotations: map[string]string{lock.CreateOnlyAnnotation: "true"}},
			Target:     corev1.ObjectReference{Kind: "Node", Name: probeName},
		}, dryRun))
	}
	if e.callFailure == "" {
		return fail("a dry run that Belay should refuse was accepted",
			"Mend what else fails here. If nothing does, see whether the webhook configurations exempt you or the namespace "+e.probeNamespace+".")
	}
	return fail("the API server cannot call Belay: "+e.callFailure,
		"Mend what else fails here. If nothing does, let the control plane reach Belay's Pods, or use the Component host-network.")
}

var dryRun = metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}

var brokenPolicy = map[string]any{
	"apiVersion": v1alpha1.GroupVersion.String(), "kind": v1alpha1.PolicyKind, "metadata": map[string]any{"generateName": probeName},
	"spec": map[string]any{
		"matchConstraints": map[string]any{"resourceRules": []any{map[string][]string{
			"apiGroups": {""}, "apiVersions": {"v1"}, "operations": {"CREATE"}, "resources": {"configmaps"},
		}}},
		"validations": []any{map[string]any{"expression": "("}},
	},
}

// hear reports whether a probe's error is Belay's answer, or the lack of one.
func (e *exam) hear(err error) bool {
	if err == nil {
		return false
	}
	switch kube.CauseOf(err) {
	case kube.DeniedByWebhook:
		e.reached = strings.HasSuffix(kube.Webhook(err), ".belay.dev")
	case kube.WebhookUnreachable:
		_, e.callFailure, _ = strings.Cut(err.Error(), `.belay.dev": `)
	}
	return e.reached || e.callFailure != ""
}

// failsOnTLS means that the API server did get through to a replica.
func (e *exam) failsOnTLS() bool { return strings.Contains(e.callFailure, "x509: ") }

// endpoints believes the API server over the Service's list, which is not how every cluster routes the call.
func (e *exam) endpoints(ctx context.Context) (Finding, error) {
	list, err := e.kube.DiscoveryV1().EndpointSlices(namespace).List(ctx, metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=" + serviceName})
	if err != nil {
		return Finding{}, err
	}
	ready := map[string]bool{}
	for _, slice := range list.Items {
		for _, endpoint := range slice.Endpoints {
			if endpoint.Conditions.Ready != nil && !*endpoint.Conditions.Ready {
				continue
			}
			if endpoint.TargetRef != nil { // A Pod is in one slice for each IP family.
				ready[endpoint.TargetRef.Name] = true
			} else {
				ready[fmt.Sprint(endpoint.Addresses)] = true
			}
		}
	}
	problem := fmt.Sprintf("Service %s has no ready endpoint", serviceName)
	const remedy = "See why its Pods are not ready: kubectl -n " + namespace + " describe pods"
	switch {
	case len(ready) > 0 && e.deployment != nil && e.deployment.Spec.Replicas != nil && len(ready) < int(*e.deployment.Spec.Replicas):
		return Finding{Status: Warn, Message: fmt.Sprintf("only %d of %d replicas are ready", len(ready), *e.deployment.Spec.Replicas), Remedy: remedy}, nil
	case len(ready) > 0:
		return ok("%d ready", len(ready))
	case e.reached || e.failsOnTLS():
		return ok("the Service lists none, but the API server gets through")
	case e.switchedOff:
		return Finding{Status: Warn, Message: problem, Remedy: remedy}, nil
	}
	return fail(problem, remedy)
}
