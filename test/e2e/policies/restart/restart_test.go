// Package restart has a cluster of its own, since the control plane takes a while to settle after this.
package restart

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay-k8s/belay/test/e2e"
)

var cluster *e2e.Cluster

func TestMain(m *testing.M) {
	e2e.Main(m, &cluster, e2e.StartWithBelay, e2e.Options{NoControllers: true})
}

const reservedNames = `
apiVersion: belay.dev/v1alpha1
kind: Policy
metadata: {name: reserved-names}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [%s]}]
  lookups: [{name: namespaces, apiVersion: v1, kind: Namespace, metadataOnly: true}]
  validations:
  - expression: "!lookups.namespaces.exists(n, n.metadata.name == object.metadata.name)"
    message: a namespace has that name
`

func TestPoliciesAndLookupsAreCurrentAgainAfterTheAPIServerRestarts(t *testing.T) {
	kubectl := func(args ...string) e2e.Output { return cluster.Kubectl(t.Context(), "", args...) }
	apply := func(resources string, generation int) {
		t.Helper()
		cluster.Kubectl(t.Context(), fmt.Sprintf(reservedNames, resources), "apply", "-f", "-").Succeeds(t)
		kubectl("wait", "--timeout=2m", "bpol/reserved-names",
			fmt.Sprintf("--for=jsonpath={.status.observedGeneration}=%d", generation)).Succeeds(t)
		kubectl("wait", "--timeout=2m", "bpol/reserved-names", "--for=condition=Ready").Succeeds(t)
	}
	apply("configmaps", 1)
	kubectl("create", "configmap", "default").Fails(t, "a namespace has that name")

	replica := cluster.Replicas()[0]
	cluster.KillAPIServer()
	e2e.Eventually(t, "the leader has lost its Lease", func() error {
		if !strings.Contains(replica.Log(), "no longer the leader") {
			return errors.New("its log does not say so")
		}
		return nil
	})
	e2e.Must(t, replica.Probe("/readyz"))
	e2e.Must(t, cluster.StartAPIServer(t.Context()))

	kubectl("create", "configmap", "free").Succeeds(t)
	kubectl("create", "namespace", "later").Succeeds(t)
	e2e.Eventually(t, "the lookup has the new namespace", func() error {
		if output := kubectl("create", "configmap", "later", "--dry-run=server"); !strings.Contains(output.Stderr,
			"a namespace has that name") {
			return fmt.Errorf("kubectl printed: %s", output)
		}
		return nil
	})
	apply("configmaps, serviceaccounts", 2)
	kubectl("create", "serviceaccount", "later").Fails(t, "a namespace has that name")
	if !replica.Running() {
		t.Fatal("the server exited")
	}
}

// This one comes last, and leaves no server running.
func TestTheLeaderReleasesItsLeaseWhenItStops(t *testing.T) {
	holder := func() string {
		lease, err := cluster.Clientset.CoordinationV1().Leases(e2e.Namespace).Get(t.Context(),
			"belay", metav1.GetOptions{})
		if err != nil {
			return ""
		}
		return *lease.Spec.HolderIdentity
	}
	e2e.Eventually(t, "there is a leader", func() error {
		if holder() == "" {
			return errors.New("nobody holds the Lease")
		}
		return nil
	})
	e2e.Must(t, cluster.Replicas()[0].Terminate())
	if who := holder(); who != "" {
		t.Fatalf("%s still holds the Lease", who)
	}
}
