package policies

import (
	"context"
	"crypto/ed25519"
	"crypto/x509/pkix"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/belay-k8s/belay/api/v1alpha1"
	"github.com/belay-k8s/belay/test/e2e"
)

const webhookCallFailed = "failed calling webhook"

// stopServer stops Belay until restart is called, or the test ends.
func (s fixture) stopServer() (restart func()) {
	s.Helper()
	e2e.Must(s, cluster.Replicas()[0].Terminate())
	restart = func() {
		if len(cluster.Replicas()) == 0 {
			_, err := cluster.StartReplica(context.Background(), noDrain)
			e2e.Must(s, err)
		}
	}
	s.Cleanup(restart)
	return restart
}

func TestAnOutageRefusesOnlyWhatAFailClosedPolicyMatches(t *testing.T) {
	s := newFixture(t)
	const strict = `{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, labels: {strict: "true"}}}`
	frozen := s.given(frozenCM)
	s.installAll(
		s.draft("closed", onConfigMaps+forbidsBad+`
screening: Never
matchResources:
  objectSelector: {matchLabels: {strict: "true"}}
  excludeResourceRules: [{apiGroups: [""], apiVersions: [v1], operations: ["*"], resources: [configmaps],
    resourceNames: [excluded]}]
matchConditions: [{name: named, expression: "object.metadata.name != 'unconditional'"}]`),
		s.draft("lock", onConfigMaps+byLabel+`lock: {}`),
		s.draft("templates",
			onPods+withTemplates+trustsImages+`matchResources: {objectSelector: {matchLabels: {app: web}}}`),
		s.draft("audit", onConfigMaps+forbidsBad+`validationActions: [Audit]`),
		s.draft("warn", onConfigMaps+forbidsBad+`validationActions: [Warn]`),
		s.draft("open", onConfigMaps+forbidsBad+addsLabel+`failurePolicy: Ignore`))
	s.stopServer()

	s = s.dryRun()
	s.create(fmt.Sprintf(strict, "matched")).failed(webhookCallFailed)
	s.patch(frozen, `data: {a: "2"}`).failed(webhookCallFailed)
	s.create(deployment("web", "trusted/app")).failed(webhookCallFailed)

	s.create(configMap("unlabelled", "bad: x")).allowed()
	s.create(fmt.Sprintf(strict, "excluded")).allowed()
	s.create(fmt.Sprintf(strict, "unconditional")).allowed()
	s.create(deployment("batch", "other/app")).allowed()
	s.create(`{apiVersion: v1, kind: Secret, metadata: {name: other-kind, labels: {strict: "true"}}}`).allowed()
	s.inNewNamespace(map[string]string{"fixture": "another"}).create(fmt.Sprintf(strict, "matched")).allowed()
}

func TestPoliciesThatAreWrittenInAnOutageTakeEffectAfterIt(t *testing.T) {
	s := newFixture(t)
	doomed := s.policy("doomed", onPods+trustsImages+addsLabel)
	restart := s.stopServer()
	s.delete(doomed).allowed()
	broken := s.draft("broken", onConfigMaps+`validations: [{expression: "1 + + 2"}]`)
	s.createWithCleanup(broken)
	restart()

	s.create(pod("free", "other/app")).has(nil, "metadata", "labels", "added")
	message := s.awaitCondition(broken, v1alpha1.ConditionReady, metav1.ConditionFalse, "CompileFailed")
	e2e.Must(t, containsAll(message, "spec.validations[0].expression", "1:5"))
	s.wantKstatus(broken, status.FailedStatus)
	s.eventuallyDenied(configMap("matched", ""), broken.GetName())
	s.create(pod("unmatched", "other/app")).allowed()

	s.patch(broken, `metadata: {labels: {still: writable}}`).allowed()
	s.patch(broken, `spec: {validations: [{expression: "true"}]}`).allowed()
	s.awaitReady(broken)
	s.wantKstatus(broken, status.CurrentStatus)
	s.create(configMap("matched", "")).allowed()
}

func TestUnderAWildcardPolicyTheClusterAndBelayCanRecover(t *testing.T) {
	s := newFixture(t)
	s.define(s.object(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
		metadata: {name: blocks.$ID.example}, spec: {group: $ID.example, scope: Cluster,
		names: {kind: Block, plural: blocks},
		versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`))
	s.given(pod("starting", "app"))
	everything := s.draft("everything", addsLabel+`
matchConstraints: {resourceRules: [{apiGroups: ["*"], apiVersions: ["*"], operations: ["*"], resources: ["*/*"]}]}
validations: [{expression: "false", message: nothing may change}]`)
	s.install(clusterWide(everything))

	// The handlers must agree with the entries on what is exempt, so both are checked.
	s.dryRun().create(configMap("any", "")).denied("nothing may change")
	s.checkSystemWritesSucceed("up")
	restart := s.stopServer()
	s.dryRun().create(configMap("any", "")).failed(webhookCallFailed)
	s.dryRun().create(`{apiVersion: v1, kind: Node, metadata: {name: by-a-user}}`).failed(webhookCallFailed)
	s.checkSystemWritesSucceed("down")

	kubectl := func(args ...string) { cluster.Kubectl(t.Context(), "", args...).Succeeds(t) }
	kubectl("delete", "-k", e2e.Overlay("standalone"), "--dry-run=server")
	kubectl("label", "namespace/belay-system", "crd/policies.belay.dev", "touched=yes")
	kubectl("delete", "-n", e2e.Namespace,
		"deployment,service,role,rolebinding,clusterrole,clusterrolebinding,priorityclass",
		"-l", "app.kubernetes.io/name=belay")
	kubectl("apply", "-k", e2e.Overlay("standalone"))
	if cluster.Program(e2e.ControllerManager) != "" {
		e2e.Eventually(t, "the new Deployment has Pods", func() error {
			deployment, err := cluster.Clientset.AppsV1().Deployments(e2e.Namespace).Get(t.Context(),
				"belay", metav1.GetOptions{})
			if err == nil && deployment.Status.Replicas == 0 {
				return errors.New("it has none")
			}
			return err
		})
	}
	restart()
	s.eventuallyDenied(configMap("any", ""), "nothing may change")
	s.delete(everything).allowed()
	s.awaitEntries(0)
}

const addressBlock = `{apiVersion: $ID.example/v1, kind: Block, metadata: {name: addresses}}`

// checkSystemWritesSucceed makes the writes of a joining node, a network plugin, leader elections and kube-system.
func (s fixture) checkSystemWritesSucceed(name string) {
	s.Helper()
	_, key, err := ed25519.GenerateKey(nil)
	e2e.Must(s, err)
	request, err := cert.MakeCSR(key,
		&pkix.Name{CommonName: "system:node:" + name, Organization: []string{"system:nodes"}}, nil, nil)
	e2e.Must(s, err)
	// system:masters stands in for the roles that each of these has on a real cluster.
	controller := s.as("system:serviceaccount:kube-system:a-controller", "system:masters")
	signingRequest := fmt.Sprintf(
		`{apiVersion: certificates.k8s.io/v1, kind: CertificateSigningRequest, metadata: {name: %s}, spec: {
		signerName: kubernetes.io/kube-apiserver-client-kubelet, usages: [client auth, digital signature],
		request: %s}}`,
		name, base64.StdEncoding.EncodeToString(request))
	for _, onGKE := range []string{"kubelet-bootstrap", "kubelet-nodepool-bootstrap"} {
		s.as(onGKE, "system:masters").dryRun().create(signingRequest).allowed()
	}
	signing := s.as("system:bootstrap:abcdef", "system:bootstrappers", "system:masters").given(signingRequest)
	controller.patchSubresource(signing, "approval", `status: {conditions: [{type: Approved, status: "True"}]}`).
		allowed()

	kubelet := s.as("system:node:"+name, "system:nodes", "system:masters")
	node := kubelet.given(`{apiVersion: v1, kind: Node, metadata: {name: ` + name + `}}`)
	kubelet.patchSubresource(node, "status", `status: {conditions: [{type: Ready, status: "True"}]}`).allowed()
	controller.patch(node, `spec: {taints: null}`).allowed()
	for _, namespace := range []string{"calico-system", "kube-node-lease"} {
		plugin := s.as("system:serviceaccount:"+namespace+":network-plugin", "system:masters").dryRun()
		plugin.create(addressBlock).has(nil, "metadata", "labels", "added")
		plugin.patch(node, `metadata: {annotations: {address: a}}`).allowed()
		plugin.patchSubresource(s.object(pod("starting")), "status", `status: {podIP: 127.0.0.1}`).allowed()
		plugin.create(configMap("other-work", "")).failed("belay.dev")
	}
	s.as("system:serviceaccount:shop:network-plugin", "system:masters").
		dryRun().
		create(addressBlock).
		failed("belay.dev")
	kubelet.delete(node).allowed()

	s = s.dryRun()
	s.create(`{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: leader}}`).allowed()
	s.create(`{apiVersion: v1, kind: Event, metadata: {name: seen}, involvedObject: {namespace: $NS}}`).allowed()
	s.create(`{apiVersion: authorization.k8s.io/v1, kind: SubjectAccessReview,
		spec: {user: u, nonResourceAttributes: {path: /, verb: get}}}`).allowed()
	s.namespace = metav1.NamespaceSystem
	s.create(pod("network", "other/cni")).has(nil, "metadata", "labels", "added")
	s.namespace = e2e.Namespace
	s.create(configMap("own", "")).has(nil, "metadata", "labels", "added")
}

func TestTheEmergencySwitchLiftsPoliciesWithTheServerUpOrDown(t *testing.T) {
	s := newFixture(t)
	// Either set of conditions would use up an entry's budget beside the switch's own checks.
	var checks, patterns []string
	for i := range 7 {
		checks = append(checks, fmt.Sprintf(
			`{name: c%d, expression: "authorizer.group('').resource('r%[1]d').check('get').allowed()"}`, i))
		patterns = append(patterns, fmt.Sprintf(
			`{name: c%d, expression: "object.data.bad.matches('^x+$|a pattern that is long enough to cost %[1]d')"}`,
			i,
		))
	}
	s.installAll(s.draft("keys", onConfigMaps+forbidsBad+addsLabel),
		s.draft("checks", onConfigMaps+forbidsBad+"matchConditions: ["+strings.Join(checks, ", ")+"]"),
		s.draft("patterns", onConfigMaps+forbidsBad+"matchConditions: ["+strings.Join(patterns, ", ")+"]"))
	wrong := configMap("wrong", "bad: "+strings.Repeat("x", 280_000))
	s.dryRun().create(wrong).denied(s.id+"-keys", s.id+"-checks", s.id+"-patterns")
	off := s.object(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding,
		metadata: {name: belay-off, namespace: belay-system},
		roleRef: {kind: Role, name: belay-off},
		subjects: [{kind: ServiceAccount, name: belay-off, namespace: belay-system}]}`)
	s.createWithCleanup(off)
	s.eventuallyAllowed(wrong)
	restart := s.stopServer()
	s.dryRun().create(wrong).has(nil, "metadata", "labels", "added")
	restart()
	s.delete(off).allowed()
	s.eventuallyDenied(wrong, "no key may be named bad")
}
