package locks

import (
	"crypto/ed25519"
	"crypto/x509/pkix"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	certutil "k8s.io/client-go/util/cert"

	"github.com/belay-k8s/belay/test/e2e"
)

func TestScaleIsAChangeToTheParent(t *testing.T) {
	s := newFixture(t)
	s.create(
		workload("Deployment", "web", locked, "app:1"), workload("StatefulSet", "db", ignoring, "app:1"),
		workload("Deployment", "warns", locked+"belay.dev/on-update: warn", "app:1"),
		workload("Deployment", "free", "", "app:1"),
		strings.Replace(workload("Deployment", "idle", ignoring, "app:1"), "replicas: 1", "replicas: 0", 1))
	for _, flags := range []string{"--replicas=0", "--replicas=2", "--replicas=2 --dry-run=server"} {
		s.refused(s.kubectl("scale deployment/web "+flags), "Deployment "+s.name+"/web",
			"spec.replicas", "deployments.apps web")
	}
	s.kubectl("scale deployment/web --replicas=1").Succeeds(t)
	s.kubectl("scale statefulset/db --replicas=0").Succeeds(t, "spec.replicas was ignored")
	s.kubectl("scale deployment/idle deployment/warns deployment/free --replicas=2").Succeeds(t,
		"was ignored", "on-update: warn")
	s.has("deployment/web statefulset/db deployment/idle deployment/warns deployment/free",
		".items[*].spec.replicas", "1 1 0 2 2")
}

func TestScalingACustomResourceTakesPermissionToReadIt(t *testing.T) {
	cluster.Need(t, e2e.ControllerManager) // It aggregates the role.
	s := newFixture(t)
	pool := s.defineKind("Pool", "status: {}, scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.size}")
	s.create(pool("a", locked+"belay.dev/locked-fields: spec.size", "spec: {size: 1}"),
		pool("b", locked+"belay.dev/unlocked-fields: spec.size", "spec: {size: 1}"))
	s.kubectl("scale pool/a --replicas=2").Succeeds(t, `may not "get" pools.`+s.name+".example.com",
		"belay.dev/aggregate-to-belay")

	s.kubectl("create clusterrole " + s.name + " --verb=get --resource=pools." + s.name + ".example.com").Succeeds(t)
	s.kubectl("label clusterrole/" + s.name + " belay.dev/aggregate-to-belay=true").Succeeds(t)
	e2e.Eventually(t, "Belay may read pools", func() error {
		return s.kubectl("auth can-i get pools --as=" + e2e.ServiceAccount).Err()
	})
	s.refused(s.kubectl("scale pool/a --replicas=3"), "spec.size")
	s.kubectl("scale pool/b --replicas=3").Succeeds(t)
	// For this kind, a write to the status subresource cannot change the annotations.
	s.patch("pool/a", `{"status": {"size": 2}, "metadata": {"annotations": null}}`, "--subresource=status").Succeeds(t)
	s.has("pool/a", `.metadata.annotations.belay\.dev/create-only`, "true")
}

func TestStatusIsFreeButIsNoWayAroundTheLock(t *testing.T) {
	s := newFixture(t)
	s.create(pod("a", locked), pod("free", ""))
	const status = "--subresource=status"
	s.patch("pod/a", `{"status": {"message": "fine"}}`, status).Succeeds(t)
	s.refused(s.patch("pod/a", `{"metadata": {"labels": {"a": "b"}}}`, status), "metadata.labels.a")
	s.refused(s.patch("pod/a", `{"metadata": {"annotations": {"a": "b"}}}`, status), "metadata.annotations.a")
	for _, value := range []string{`null`, `"false"`} {
		s.refused(s.patch("pod/a", `{"metadata": {"annotations": {"belay.dev/create-only": `+value+`}}}`, status),
			"the status subresource may not change")
	}
	s.refused(s.patch("pod/free", `{"metadata": {"annotations": {"belay.dev/create-only": "true"}}}`, status),
		"the status subresource may not change")
	s.patch("pod/free", `{"metadata": {"labels": {"a": "b"}, "annotations": {"a": "b"}}}`, status).Succeeds(t)
}

func TestFinalizeAndApprovalAreNoWayAroundTheLock(t *testing.T) {
	s := newFixture(t)
	_, key, err := ed25519.GenerateKey(nil)
	e2e.Must(t, err)
	request, err := certutil.MakeCSR(key, &pkix.Name{CommonName: "someone"}, nil, nil)
	e2e.Must(t, err)
	s.create(fmt.Sprintf("apiVersion: certificates.k8s.io/v1\nkind: CertificateSigningRequest\nmetadata: {name: %s}\n"+
		"spec: {signerName: example.com/signer, usages: [client auth], request: %s}",
		s.name, base64.StdEncoding.EncodeToString(request)))
	for object, url := range map[string]string{
		"namespace/" + s.name: "/api/v1/namespaces/" + s.name + "/finalize",
		"csr/" + s.name:       "/apis/certificates.k8s.io/v1/certificatesigningrequests/" + s.name + "/approval",
	} {
		stored := s.kubectl("annotate -o json " + object + " belay.dev/create-only=true").Succeeds(t).Stdout
		s.refused(s.send(strings.Replace(stored, `create-only": "true"`, `create-only": "false"`, 1),
			"replace --raw "+url),
			"subresource may not change")
	}
	s.kubectl("certificate approve " + s.name).Succeeds(t)
}

func TestSubresourcesThatCarryAPodAreLocked(t *testing.T) {
	s := newFixture(t)
	s.create(pod("a", locked), pod("b", ignoring))
	s.refused(s.kubectl("debug a --image=shell"), "spec.ephemeralContainers")
	s.kubectl("debug b --image=shell").Succeeds(t)
	s.has("pod/b", ".spec.ephemeralContainers", "")
	if cluster.AtLeast("1.33") {
		s.refused(s.kubectl("patch pod/a --subresource=resize",
			"-p", `{"spec": {"containers": [{"name": "app", "resources": {"requests": {"cpu": "1"}}}]}}`),
			"requests.cpu")
	}
}

func TestABindingCannotOverwriteTheLock(t *testing.T) {
	s := newFixture(t)
	s.create(pod("a", locked))
	binding := func(value string) string {
		return `{"apiVersion": "v1", "kind": "Binding",
			"metadata": {"name": "a", "annotations": {"belay.dev/create-only": "` + value + `"}},
			"target": {"name": "node"}}`
	}
	for _, path := range []string{"/bindings", "/pods/a/binding"} {
		s.refused(s.send(binding("false"), "create --raw /api/v1/namespaces/"+s.name+path), "Pod "+s.name+"/a",
			"the binding subresource may not change")
	}
	s.send(binding("true"), "create").Succeeds(t) // A scheduler that copies the Pod's annotations sends such a Binding.
	s.has("pod/a", ".spec.nodeName", "node")
}
