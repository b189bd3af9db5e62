package faults

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/belay-k8s/belay/test/e2e"
)

func TestARollingRestartFailsNoCall(t *testing.T) {
	old := twoReplicas(t)
	traffic := startTraffic(t)
	for _, replica := range old {
		_, err := cluster.StartReplica(t.Context())
		e2e.Must(t, err)
		e2e.Must(t, replica.Terminate())
		traffic.AwaitMore(t)
	}
	traffic.StopWithNoFailedCall(t)
}

func leads(replica *e2e.Replica) bool {
	status, _ := replica.Metric("leader_election_master_status") // A replica that does not answer does not lead.
	return status == 1
}

func TestWhenTheLeaderIsKilledTheOtherReplicaServesAndTakesOver(t *testing.T) {
	replicas := twoReplicas(t)
	writes := policyWrites(t)
	traffic := cluster.StartTraffic(t, writes...)
	leader := slices.IndexFunc(replicas, leads)
	if leader < 0 || leads(replicas[1-leader]) {
		t.Fatal("want exactly one leader")
	}
	survivor := replicas[1-leader]
	replicas[leader].Kill()
	// Calls fail until the Service has dropped the dead replica, which no webhook can prevent.
	traffic.Stop(t)

	traffic = cluster.StartTraffic(t, writes...)
	if leads(survivor) {
		t.Log("the other replica leads already, so the rest does not show it serving without a leader")
	}
	e2e.Eventually(t, "the other replica leads", func() error {
		if !leads(survivor) {
			return errors.New("it does not")
		}
		return nil
	})
	newFixture(t, `validations: [{expression: "false", message: registered by the new leader}]`).awaitRefusal("a",
		"registered by the new leader")
	traffic.StopWithNoFailedCall(t)
}

func TestAfterTheAPIServerRestartsPoliciesAndLookupsAreCurrent(t *testing.T) {
	replicas := twoReplicas(t)
	const policy = `lookups: [{name: spaces, apiVersion: v1, kind: Namespace, metadataOnly: true}]
  validations: [{expression: "!lookups.spaces.exists(n, n.metadata.name == object.metadata.name)", message: %s}]`
	s := newFixture(t, fmt.Sprintf(policy, "before the restart"))
	s.awaitRefusal("default", "before the restart")
	traffic := startTraffic(t)

	cluster.KillAPIServer()
	for _, replica := range replicas {
		e2e.Must(t, replica.Probe("/readyz"))
	}
	e2e.Must(t, cluster.StartAPIServer(t.Context()))
	s.setPolicy(fmt.Sprintf(policy, "after the restart"))
	later := cluster.NewNamespace(t, nil)
	s.awaitRefusal(later, "after the restart")
	for _, replica := range replicas {
		s.awaitRefusalBy(replica, later, "after the restart")
	}
	s.awaitReady()
	traffic.Stop(t)
	for _, replica := range replicas {
		if !replica.Running() {
			t.Errorf("a replica exited:\n%s", replica.Log())
		}
	}
}

// The leader cannot renew its Lease then. controller-runtime's default is to exit, and so to leave the
// cluster with one replica less just as the API server comes back.
func TestALeaderThatLosesItsLeaseGoesOnServing(t *testing.T) {
	replicas := twoReplicas(t)
	traffic := startTraffic(t)
	cluster.KillAPIServer()
	e2e.Eventually(t, "nobody leads", func() error {
		if slices.ContainsFunc(replicas, leads) {
			return errors.New("one does")
		}
		return nil
	})
	e2e.Must(t, cluster.StartAPIServer(t.Context()))
	for _, replica := range replicas {
		if err := replica.Probe("/readyz"); err != nil {
			t.Fatalf("%v:\n%s", err, replica.Log())
		}
	}
	newFixture(t, `validations: [{expression: "false", message: led again}]`).awaitRefusal("a", "led again")
	traffic.Stop(t)
}

func TestEachRequestSeesOneVersionOfAPolicy(t *testing.T) {
	twoReplicas(t)
	// Each version of the policy refuses with two messages that name that version.
	// A further validation fails if a request sees the parameter or variable of another version.
	const policy = `params: {version: v%[1]d}
  variables: [{name: version, expression: "'v%[1]d'"}]
  validations:
  - {expression: "params.version == 'v%[1]d' && variables.version == 'v%[1]d'", message: a mix}
  - {expression: "object.metadata.name != 'bad'", message: first of v%[1]d.}
  - {expression: "object.metadata.name != 'bad'", message: second of v%[1]d.}`
	s := newFixture(t, fmt.Sprintf(policy, 0))
	s.awaitRefusal("bad", "first of v0.")
	bad := s.create("bad", "first of v")
	traffic := startTraffic(t, s.create("good", ""), e2e.Write{
		Refusal: bad.Refusal,
		Send: func(ctx context.Context) error {
			err := bad.Send(ctx)
			_, rest, _ := strings.Cut(fmt.Sprint(err), "first of ")
			if version, _, found := strings.Cut(rest, "."); found && !strings.Contains(rest, "second of "+version+".") {
				t.Errorf("a mix: %v", err)
			}
			return err
		},
	})
	for version := 1; version <= 15; version++ {
		// Every other version also moves the policy to another webhook entry.
		s.setPolicy(fmt.Sprintf(policy, version) +
			fmt.Sprintf("\n  matchConditions: [{name: any, expression: \"object.metadata.name != 'n%d'\"}]", version/2))
		s.awaitRefusal("bad", fmt.Sprintf("first of v%d.", version))
	}
	traffic.StopWithNoFailedCall(t)
}
