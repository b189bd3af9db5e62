package faults

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/belay-k8s/belay/test/e2e"
)

// With this lifetime a leaf is renewed after 13 seconds, and an old CA is dropped after 22.
const shortLived = "--cert-lifetime=20s"

// awaitOneCA waits until the Secret's CA, and no other, is trusted and has signed what each replica serves.
func awaitOneCA(t *testing.T) (ca *x509.Certificate) {
	t.Helper()
	e2e.Eventually(t, "all agree on one CA", func() (err error) {
		ca, err = cluster.SoleCA(t.Context())
		return err
	})
	return ca
}

// manyPolicies installs more policies than would fit with an entry each and two CAs. Each selects a namespace, and the
// result is the writes for the one that exists.
func manyPolicies(t *testing.T) []e2e.Write {
	s := fixture{t, cluster.NewNamespace(t, nil)}
	var manifests strings.Builder
	for i := range 400 {
		namespace := s.name
		if i > 0 {
			namespace += fmt.Sprint("-", i)
		}
		fmt.Fprintf(&manifests, `---
{apiVersion: belay.dev/v1alpha1, kind: Policy, metadata: {name: %s, labels: {many: "true"}}, spec: {
  podTemplates: true, background: {enabled: false},
  matchConstraints: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}},
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods, configmaps]}]},
  validations: [{expression: "object.metadata.name != 'bad'", message: not in %[1]s}]}}
`, namespace)
	}
	t.Cleanup(func() {
		e2e.Must(t, cluster.Kubectl(context.Background(), "", "delete", "--raw",
			"/apis/belay.dev/v1alpha1/policies?labelSelector=many").Err())
	})
	cluster.Kubectl(t.Context(), manifests.String(), "create", "--validate=false", "-f", "-").Succeeds(t)
	e2e.Eventually(t, "all the policies are Ready", func() error {
		ready := kubectl(t, `get bpol -l many -o=jsonpath={..conditions[?(@.type=="Ready")].reason}`).Stdout
		if count := strings.Count(ready, "InForce"); count < 400 {
			return fmt.Errorf("%d are", count)
		}
		return nil
	})
	return []e2e.Write{s.create("good", ""), s.create("bad", "not in "+s.name+".")}
}

func TestLeafRenewalAndALostCAFailNoCall(t *testing.T) {
	replicas := twoReplicas(t, shortLived)
	traffic := cluster.StartTraffic(t, append(manyPolicies(t), cluster.Handshakes())...)
	for _, replica := range replicas {
		first, err := replica.Certificate()
		e2e.Must(t, err)
		e2e.Eventually(t, "the leaf is renewed", func() error {
			if served, err := replica.Certificate(); err != nil || served.Equal(first) {
				return errors.Join(errors.New("it is not"), err)
			}
			return nil
		})
	}
	old := awaitOneCA(t)
	// cert-manager's library does the same to a CA that nears its expiry: it writes a new one over it.
	kubectl(t, "delete secret belay-ca -n belay-system").Succeeds(t)
	if awaitOneCA(t).Equal(old) {
		t.Error("the CA is the same")
	}
	traffic.StopWithNoFailedCall(t)
}

// The CA expires if Belay does not run for four months, as in a cluster that was put to sleep.
func TestAnExpiredCAIsReplacedBeforeAReplicaIsReady(t *testing.T) {
	killReplicas()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	e2e.Must(t, err)
	expired := &x509.Certificate{
		Subject: pkix.Name{CommonName: "belay-ca"}, IsCA: true,
		BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
		NotBefore: time.Now().AddDate(-1, 0, -1), NotAfter: time.Now().AddDate(0, 0, -1),
	}
	signed, err := x509.CreateCertificate(rand.Reader, expired, expired, key.Public(), key)
	e2e.Must(t, err)
	keyText, err := keyutil.MarshalPrivateKeyToPEM(key)
	e2e.Must(t, err)
	text := pem.EncodeToMemory(&pem.Block{Type: certutil.CertificateBlockType, Bytes: signed})
	_, err = cluster.Clientset.CoreV1().Secrets(e2e.Namespace).Update(t.Context(), &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: "belay-ca"},
		Data:       map[string][]byte{"ca.crt": text, corev1.TLSCertKey: text, corev1.TLSPrivateKeyKey: keyText},
	}, metav1.UpdateOptions{})
	e2e.Must(t, err)

	_, err = cluster.StartReplica(t.Context())
	e2e.Must(t, err)
	e2e.Must(t, cluster.Handshakes().Send(t.Context()))
}

func TestReplicasThatStartAtOnceWithNoCAAgreeOnOne(t *testing.T) {
	killReplicas()
	kubectl(t, "delete secret belay-ca -n belay-system").Succeeds(t)
	twoReplicas(t, shortLived)
	traffic := startTraffic(t, cluster.Handshakes())
	awaitOneCA(t)
	traffic.StopWithNoFailedCall(t)
}
