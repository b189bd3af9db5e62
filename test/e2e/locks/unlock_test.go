package locks

import (
	"fmt"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"

	"github.com/belay-k8s/belay/test/e2e"
)

func TestAdminMayUnlockAndEditMayNot(t *testing.T) {
	s := newFixture(t)
	editor, admin := s.grant("editor", "edit"), s.grant("owner", "admin")
	s.create(configMap("a", locked+"belay.dev/unlocked-for: editor", "key: old"))
	for _, change := range []string{
		"belay.dev/create-only-", "belay.dev/create-only=false", "belay.dev/on-update=warn", "belay.dev/unlocked-for=*",
	} {
		s.refused(s.kubectl("annotate --overwrite configmap/a "+change, editor),
			`RBAC verb "unlock" on configmaps`, `"editor"`)
		s.kubectl("annotate --overwrite --dry-run=server configmap/a "+change, admin).Succeeds(t)
	}
	s.kubectl("annotate configmap/a belay.dev/create-only-", admin).Succeeds(t)
	s.patch("configmap/a", `{"data": {"key": "new"}}`, admin).Succeeds(t)
	// Adding a lock needs no extra RBAC verb.
	s.kubectl("annotate configmap/a belay.dev/create-only=true", editor).Succeeds(t)
}

func TestTheVerbCanBeGrantedForOneObject(t *testing.T) {
	s := newFixture(t)
	s.create(configMap("a", locked, ""), configMap("b", locked, ""), `apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: one}
rules:
- {apiGroups: [""], resources: [configmaps], verbs: [get, patch]}
- {apiGroups: [""], resources: [configmaps], verbs: [unlock], resourceNames: [a]}`)
	s.kubectl("create rolebinding one --role=one --group=keepers").Succeeds(t)
	const unlock = "annotate --as=someone --as-group=keepers --overwrite "
	e2e.Eventually(t, "the role holds", func() error {
		return s.kubectl(unlock + "configmap/a belay.dev/create-only=false").Err()
	})
	s.refused(s.kubectl(unlock+"configmap/b belay.dev/create-only=false"), `"unlock"`)
}

func TestAnAdminsStaleManifestUnlocksNothing(t *testing.T) {
	s := newFixture(t)
	s.create(configMap("a", locked, "key: old"), configMap("b", ignoring, "key: old"))
	for _, command := range []string{"apply", "replace"} {
		s.refused(s.send(configMap("a", "", "key: new"), command), "belay.dev/create-only and also data.key")
		s.refused(s.send(configMap("b", ignoring+"belay.dev/unlocked-fields: data", "key: new"), command),
			"belay.dev/unlocked-fields and also data.key")
	}
	s.send(configMap("a", `belay.dev/create-only: "false"`, "key: new")+"\n---\n"+
		configMap("b", `belay.dev/create-only: "false"`, "key: new"),
		"apply").Succeeds(t)
	s.has("configmaps a b", ".items[*].data.key", "new new")
}

func TestAnotherWebhooksChangeCountsButLeavesAWayOut(t *testing.T) {
	s := newFixture(t)
	withFinalizer := func(name string) string {
		return "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: " + name +
			", finalizers: [example.com/hold], annotations: {" + locked + "}}"
	}
	s.create(configMap("rejects", locked, ""), configMap("ignores", ignoring, ""), configMap("free", "", ""),
		withFinalizer("ending"))

	labeller, certificate := e2e.ServeWebhook(t, func(*admissionv1.AdmissionRequest) admissionv1.AdmissionResponse {
		return admissionv1.AdmissionResponse{
			Allowed: true, PatchType: new(admissionv1.PatchTypeJSONPatch),
			Patch: []byte(`[{"op": "add", "path": "/metadata/labels", "value": {"injected": "yes"}}]`),
		}
	})
	// Mutating configurations run by name, so this one is done before Belay's runs.
	s.create(fmt.Sprintf(`apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: a-%s}
webhooks:
- name: labeller.example.com
  clientConfig: {url: %q, caBundle: %s}
  rules: [{operations: [UPDATE], apiGroups: [""], apiVersions: [v1], resources: [configmaps]}]
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
  sideEffects: None
  admissionReviewVersions: [v1]`, s.name, labeller, e2e.CABundle(certificate)))
	e2e.Eventually(t, "the other webhook runs", func() error {
		if output := s.send(
			configMap("free", "", ""), "replace -o jsonpath={.metadata.labels.injected}",
		); output.Stdout != "yes" {
			return fmt.Errorf("got %q", output)
		}
		return nil
	})

	s.refused(s.send(configMap("rejects", locked, ""), "apply --server-side"), "metadata.labels.injected")
	s.send(configMap("ignores", ignoring, ""), "replace").Succeeds(t, "metadata.labels.injected was ignored")
	s.refused(s.kubectl("annotate configmap/rejects belay.dev/create-only-"), "and also metadata.labels.injected")
	s.kubectl("annotate --overwrite configmap/rejects belay.dev/create-only=false").Succeeds(t)
	s.kubectl("delete --wait=false configmap/ending").Succeeds(t)
	s.patch("configmap/ending", `{"metadata": {"finalizers": null}}`).Succeeds(t)
	s.awaitGone("configmap/ending")
}
