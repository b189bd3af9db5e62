package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	"sigs.k8s.io/yaml"

	"github.com/belay-k8s/belay/test/e2e"
)

func unreachableClientConfig() string {
	return fmt.Sprintf("clientConfig: {url: 'https://%s'}", e2e.FreeAddress())
}

func TestAnUnreachableWebhookIsNamedAndIsExitThree(t *testing.T) {
	s := newFixture(t).withNamespace("")
	s.given(webhookConfiguration("Validating", unreachableClientConfig()))
	s.eventuallyExpect(func() report {
		return s.belay("check",
			join(configMap("hooked"+selectedLabel, ""), deployment("web", ""), configMap("free", "")))
	}, 3,
		`hooked error none | failed calling webhook "hook.$ID.example"`,
		`web error none | its Pod could not be checked | "hook.$ID.example"`,
		"free created server",
	)
}

func TestAWebhookThatFailsOpenAndHasNoBackendIsNamed(t *testing.T) {
	s := newFixture(t).withNamespace("")
	s.given(webhookConfiguration("Mutating",
		"failurePolicy: Ignore\n  clientConfig: {service: {namespace: $ID, name: absent}}"))
	s.belay("check", join(configMap("free", ""), configMap("hooked"+selectedLabel, ""))).expect(0,
		"free created server", `hooked created server | "hook.$ID.example" was not heard | unreachable`)
}

// To the API server, configmaps/* is ConfigMaps themselves as well as their subresources.
func TestAWebhookWhoseRuleEndsInAWildcardSubresourceIsNamed(t *testing.T) {
	s := newFixture(t).withNamespace("")
	s.given(replaceOnce(
		webhookConfiguration("Mutating",
			"failurePolicy: Ignore\n  clientConfig: {service: {namespace: $ID, name: absent}}"),
		`resources: ["*"]`, `resources: ["configmaps/*"]`))
	s.belay("check", configMap("hooked"+selectedLabel, "")).expect(0,
		`hooked created server | "hook.$ID.example" was not heard | unreachable`)
}

func TestAWebhookThatSelectsANewNamespaceByItsLabelsIsNamed(t *testing.T) {
	s := newFixture(t)
	s.given(webhookConfiguration("Validating",
		unreachableClientConfig()+"\n  namespaceSelector: {matchLabels: {mesh: $ID}}"))
	s.belay("check", join(namespace("mesh: $ID"), deployment("web", ""))).expect(0,
		"$ID created server",
		`web created stand-in | "hook.$ID.example" was not heard | labels that the bundle has yet to set`)
}

func TestAWebhookThatBlocksDryRunsIsNamed(t *testing.T) {
	s := newFixture(t).withNamespace("")
	// Only the removed v1beta1 API took this value, and upgraded clusters still store it.
	legacy := replaceOnce(webhookConfiguration("Validating", unreachableClientConfig()+"\n  failurePolicy: Ignore"),
		"sideEffects: None", "sideEffects: Some")
	stored, err := yaml.YAMLToJSON([]byte(s.expand(replaceOnce(legacy, "namespace: $ID", "uid: $ID"))))
	e2e.Must(t, err)
	put, err := json.Marshal(map[string][]byte{
		"key": []byte("/registry/validatingwebhookconfigurations/" + s.id), "value": stored,
	})
	e2e.Must(t, err)
	response, err := http.Post(cluster.EtcdURL+"/v3/kv/put", "application/json", bytes.NewReader(put))
	e2e.Must(t, err)
	e2e.Must(t, response.Body.Close())

	manifests := join(configMap("hooked"+selectedLabel, ""), configMap("free", ""))
	s.eventuallyExpect(func() report { return s.belay("check", manifests) }, 3,
		`hooked error none | "hook.$ID.example" does not support dry run | sideEffects`, "free created server")
	s.belay("apply", manifests).expect(0, "hooked created server | applied without a check", "free created server")
}

func TestTheBundlesOwnWebhookAndQuotaAreSaidToHaveHadNoSay(t *testing.T) {
	s := newFixture(t)
	manifests := join(webhookConfiguration("Validating", unreachableClientConfig()),
		object("v1", "ResourceQuota", "pods", "spec: {hard: {pods: '1'}}"),
		configMap("map"+selectedLabel, ""), namespace(""))
	s.belay("check", manifests).expect(0,
		"$ID created server | checked without its webhooks", "pods created stand-in | not in force yet",
		"map created stand-in", "$ID created server")
	// The webhook goes in last, so that it cannot block what would serve it.
	s.belay("apply", manifests).Succeeds(t)
}

func TestAnotherStandInGetsPastARuleAboutTheFirst(t *testing.T) {
	s := newFixture(t).withNamespace("")
	s.givenWebhook("Validating", func(r *admissionv1.AdmissionRequest) reply {
		if r.Namespace == "default" {
			return reply{denial: "not in default"}
		}
		return reply{}
	})
	manifests := strings.ReplaceAll(join(replaceOnce(namespace(""), "$ID", "$ID-new"),
		configMap("map"+selectedLabel, "")),
		"namespace: $ID", "namespace: $ID-new")
	s.belay("check", manifests).expect(1, "$ID-new created server",
		"map denied stand-in | not in default | --stand-in-namespace")
	s.belay("apply", manifests, "--stand-in-namespace", "$ID").expect(0, "$ID-new created server", "map created server")
}
