// Package upgrade runs the latest release and the checkout on one cluster. See docs/compatibility.md.
package upgrade

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/belay-k8s/belay/test/e2e"
	"github.com/belay-k8s/belay/test/released"
)

// A cluster is a control plane that can run the server of either source.
type cluster struct{ *e2e.Cluster }

func startCluster(t *testing.T) cluster {
	t.Helper()
	// A build would otherwise take the processor from writes that are being timed.
	released.Program(t, released.Source(t), "webhook")
	released.Program(t, e2e.Checkout(), "webhook")
	c, err := e2e.Start(t.Context(), e2e.Options{})
	e2e.Must(t, err)
	t.Cleanup(func() {
		for _, replica := range c.Replicas() {
			if log := replica.Log(); t.Failed() {
				t.Logf("a replica's log ends:\n%s", log[max(0, len(log)-1000):])
			}
		}
		c.Stop()
	})
	c.Need(t, e2e.ControllerManager) // It aggregates the roles for lookups.
	return cluster{c}
}

// kubectl splits the command at spaces, adds the other arguments as they are, and fails the test on an error.
func (c cluster) kubectl(t *testing.T, command string, more ...string) string {
	t.Helper()
	return c.Kubectl(t.Context(), "", append(strings.Fields(command), more...)...).Succeeds(t).Stdout
}

func (c cluster) applyOverlay(t *testing.T, source e2e.Source) {
	t.Helper()
	c.kubectl(t, "apply -k", source.Path("config/kustomize/standalone"))
	c.kubectl(t, "wait --for=condition=Established --timeout=2m crd --all")
}

// applyLibrary also deletes the Policies that only the other source's library has.
func (c cluster) applyLibrary(t *testing.T, source e2e.Source) {
	t.Helper()
	applied := strings.Fields(c.kubectl(t, "apply -o name -k", source.Path("config/policies/enforce")))
	for _, name := range strings.Fields(c.kubectl(t, "get bpol -o name -l app.kubernetes.io/part-of=belay-library")) {
		if !slices.Contains(applied, name) {
			c.kubectl(t, "delete", name)
		}
	}
	c.awaitReady(t)
}

func (c cluster) awaitReady(t *testing.T) {
	t.Helper()
	c.kubectl(t, "wait --for=condition=Ready --timeout=2m bpol,bpex --all")
}

func (c cluster) startReplica(t *testing.T, source e2e.Source) *e2e.Replica {
	t.Helper()
	c.ServerProgram = released.Program(t, source, "webhook")
	// Half the default, which is still long enough for the Service to drop a replica.
	replica, err := c.StartReplica(t.Context(), "--shutdown-delay=5s")
	e2e.Must(t, err)
	return replica
}

// replaceReplicas does what the Deployment's rolling update does, and waits until a new replica leads.
func (c cluster) replaceReplicas(t *testing.T, source e2e.Source) {
	t.Helper()
	for _, old := range c.Replicas() {
		c.startReplica(t, source)
		e2e.Must(t, old.Terminate())
	}
	c.awaitLeader(t)
}

func (c cluster) awaitLeader(t *testing.T) {
	t.Helper()
	e2e.Eventually(t, "a replica leads", func() error {
		for _, replica := range c.Replicas() {
			if leads, err := replica.Metric("leader_election_master_status"); err != nil || leads == 1 {
				return err
			}
		}
		return fmt.Errorf("none of %d does", len(c.Replicas()))
	})
}
