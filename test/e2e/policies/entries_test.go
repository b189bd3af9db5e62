package policies

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/belay-k8s/belay/api/v1alpha1"
	"github.com/belay-k8s/belay/test/e2e"
)

const (
	validatingConfiguration = `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration,
		metadata: {name: belay-policies}}`
	mutatingConfiguration = `{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration,
		metadata: {name: belay-policies}}`
)

// entries returns the entries of both configurations, the validating ones first.
func (s fixture) entries() (all []admissionregistrationv1.MutatingWebhook) {
	s.Helper()
	for _, text := range []string{validatingConfiguration, mutatingConfiguration} {
		var configuration admissionregistrationv1.MutatingWebhookConfiguration
		s.convert(s.get(s.object(text)).Object, &configuration)
		all = append(all, configuration.Webhooks...)
	}
	return all
}

func (s fixture) awaitEntries(want int) {
	s.Helper()
	e2e.Eventually(s, fmt.Sprintf("there are %d entries", want), func() error {
		if got := len(s.entries()); got != want {
			return fmt.Errorf("there are %d", got)
		}
		return nil
	})
}

// calls counts the requests that reach Belay while writes runs.
func (s fixture) calls(writes func()) int {
	s.Helper()
	before, err := cluster.Replicas()[0].Metric("belay_admission_requests_total")
	e2e.Must(s, err)
	writes()
	after, err := cluster.Replicas()[0].Metric("belay_admission_requests_total")
	e2e.Must(s, err)
	return int(after - before)
}

func TestBelayIsCalledOnlyForWhatPoliciesMatchAndOnceForThoseThatAgree(t *testing.T) {
	s := newFixture(t)
	s.awaitEntries(0)
	wantCalls := func(want int, what string, writes func()) {
		t.Helper()
		if got := s.calls(writes); got != want {
			t.Fatalf("%s made %d calls, want %d", what, got, want)
		}
	}
	life := func(object string) func() {
		return func() { s.delete(s.patch(s.given(object), `metadata: {labels: {a: b}}`).allowed().object).allowed() }
	}
	wantCalls(0, "a ConfigMap with no policy installed", life(configMap("plain", "a: b")))

	policies := []*unstructured.Unstructured{
		s.draft("a", onConfigMaps+forbidsBad),
		s.draft("b", onConfigMaps+forbidsBad),
		s.draft("c", onConfigMaps+forbidsBad),
	}
	s.installAll(policies...)
	s.awaitEntries(1)
	wantCalls(0, "what complies with three screened policies", life(configMap("plain", "a: b")))
	wantCalls(1, "what breaks them all", func() { s.create(configMap("wrong", "bad: x")).denied("3 rules") })
	for _, p := range policies {
		s.patch(p, `spec: {screening: Never}`).allowed()
		s.awaitReady(p)
	}
	s.awaitEntries(1)
	wantCalls(2, "a create and an update under three policies", life(configMap("plain", "a: b")))
	wantCalls(0, "a Pod", life(pod("plain", "app")))
	s = s.inNewNamespace(map[string]string{"fixture": "another"})
	wantCalls(0, "a ConfigMap in another namespace", life(configMap("plain", "a: b")))
}

func TestEntriesAreMendedAndSurviveAReapply(t *testing.T) {
	s := newFixture(t)
	s.awaitEntries(0)
	policy := s.policy("keys", onConfigMaps+forbidsBad+addsLabel)
	for _, entry := range s.entries() {
		if *entry.SideEffects != admissionregistrationv1.SideEffectClassNone {
			t.Errorf("%s has sideEffects %s", entry.Name, *entry.SideEffects)
		}
	}
	s.patch(s.object(validatingConfiguration), `webhooks: null`).allowed()
	s.awaitEntries(2)

	// Belay never creates a configuration, or it could undo an uninstall.
	s.delete(s.object(mutatingConfiguration)).allowed()
	message := s.awaitCondition(policy, v1alpha1.ConditionReady, metav1.ConditionFalse, "NotRegistered")
	e2e.Must(t, containsAll(message, "MutatingWebhookConfiguration belay-policies is missing", "apply"))

	version := s.get(s.object(validatingConfiguration)).GetResourceVersion()
	cluster.Kubectl(t.Context(), "", "apply", "-k", e2e.Overlay("standalone")).Succeeds(t)
	s.awaitReady(policy)
	s.create(configMap("good", "")).has("yes", "metadata", "labels", "added")
	if s.get(s.object(validatingConfiguration)).GetResourceVersion() != version {
		t.Fatal("the re-apply changed the validating configuration")
	}
}

// Two-variable comprehensions came with Kubernetes 1.32, so on 1.30 the API server refuses this condition.
func TestAConditionInNewerCELThanTheAPIServersStillHolds(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	s.policy("keys", onConfigMaps+forbidsBad+
		`matchConditions: [{name: marked, expression: "object.data.exists(k, v, v == 'checked')"}]`)
	s.create(configMap("unchecked", "bad: x")).allowed()
	s.create(configMap("checked", "bad: checked")).denied("no key may be named bad")
}

func TestNoPolicyRequestMakesBelayWrite(t *testing.T) {
	s := newFixture(t)
	s.awaitEntries(0)
	frozen := s.given(frozenCM)
	s.installAll(
		s.draft("deny", onConfigMaps+forbidsBad+addsLabel),
		s.draft("audit", onConfigMaps+`
validationActions: [Warn, Audit]
validations: [{
    expression: "authorizer.group('').resource('pods').check('get').allowed() && !object.?data.?odd.hasValue()"}]`),
		s.draft("lock", onConfigMaps+byLabel+`lock: {}`))
	s.exception("legacy", `
policies: [$ID-deny]
matchConditions: [{name: legacy, expression: "object.metadata.name == 'legacy'"}]`)

	s.given(configMap("first", ""))
	for _, s := range []fixture{s.dryRun(), s} {
		s.create(configMap("denied", "bad: x")).denied()
		s.create(configMap("warned", "odd: x")).warned(s.id + "-audit")
		s.create(configMap("legacy", "bad: x")).allowed()
		s.patch(frozen, `data: {a: "2"}`).denied()
	}
	s.dryRun().submit(s.draft("checked", onPods+trustsImages)).allowed()
	s.given(configMap("last", ""))

	var events []auditv1.Event
	find := func(name string) int {
		return slices.IndexFunc(events, func(event auditv1.Event) bool {
			return event.ObjectRef != nil && event.ObjectRef.Namespace == s.namespace && event.ObjectRef.Name == name
		})
	}
	e2e.Eventually(t, "the audit log is complete", func() (err error) {
		if events, err = cluster.AuditEvents(); err == nil && find("last") < 0 {
			return errors.New("it lacks the last write")
		}
		return err
	})
	if len(e2e.WritesByBelay(events)) == 0 {
		t.Fatal("the audit log lacks even the writes that installed the policies")
	}
	began := events[find("first")].RequestReceivedTimestamp
	for _, write := range e2e.WritesByBelay(events) {
		if began.Before(&write.RequestReceivedTimestamp) {
			t.Errorf("Belay wrote: %s %s", write.Verb, write.RequestURI)
		}
	}
}

func TestAPolicyOnDeletesSparesExemptNamespacesAndWhatOutlivedItsNamespace(t *testing.T) {
	s := newFixture(t)
	s.awaitEntries(0)
	orphan := s.given(`{apiVersion: v1, kind: ConfigMap, metadata: {name: orphan, finalizers: [example.com/hold]}}`)
	const kept = `{apiVersion: v1, kind: ConfigMap, metadata: {name: $ID, namespace: %s, labels: {kept: "true"}}}`
	guarded, exempt := s.given(fmt.Sprintf(kept, "default")), s.given(fmt.Sprintf(kept, "kube-system"))
	s.install(clusterWide(s.draft("keep", `
matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [DELETE], resources: [configmaps]}]}
validations: [{expression: "!oldObject.metadata.?labels.?kept.hasValue()", message: it is kept}]`)))
	s.delete(guarded).denied("it is kept")
	if calls := s.calls(func() { s.delete(exempt).allowed() }); calls != 0 {
		t.Fatalf("a delete in kube-system made %d calls", calls)
	}

	// Clear the finalizers, as people do when a namespace is stuck in Terminating.
	namespaces := cluster.Clientset.CoreV1().Namespaces()
	e2e.Must(t, namespaces.Delete(t.Context(), s.namespace, metav1.DeleteOptions{}))
	e2e.Eventually(t, "the namespace is gone", func() error {
		namespace, err := namespaces.Get(t.Context(), s.namespace, metav1.GetOptions{})
		if err != nil {
			return client.IgnoreNotFound(err)
		}
		namespace.Spec.Finalizers = nil
		_, err = namespaces.Finalize(t.Context(), namespace, metav1.UpdateOptions{})
		return errors.Join(err, errors.New("it is still there"))
	})
	s.delete(orphan).allowed()
}

func TestTheExemptNamespacesCanBeChanged(t *testing.T) {
	s := newFixture(t)
	s.awaitEntries(0)
	other := s.inNewNamespace(nil)
	s.stopServer()
	replica, err := cluster.StartReplica(t.Context(), noDrain, "--exempt-namespaces=kube-node-lease, "+s.namespace)
	e2e.Must(t, err)
	defer func() { e2e.Must(t, replica.Terminate()) }()
	s.install(clusterWide(s.draft("keys", onConfigMaps+forbidsBad)))

	s, wrong := s.dryRun(), configMap("wrong", "bad: x")
	other.create(wrong).denied()
	s.create(wrong).allowed()
	s.namespace = e2e.Namespace
	s.create(wrong).allowed()
	s.namespace = metav1.NamespaceSystem
	s.create(wrong).denied()
}
