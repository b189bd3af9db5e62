// Package faults breaks things around two replicas under a steady stream of writes. No verdict may be wrong.
package faults

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay-k8s/belay/test/e2e"
)

var cluster *e2e.Cluster

func TestMain(m *testing.M) {
	e2e.Main(m, &cluster, e2e.StartWithBelay, e2e.Options{NoControllers: true})
}

func kubectl(t *testing.T, command string) e2e.Output {
	return cluster.Kubectl(t.Context(), "", strings.Fields(command)...)
}

// twoReplicas replaces whatever runs with two replicas that start at once.
func twoReplicas(t *testing.T, flags ...string) []*e2e.Replica {
	t.Helper()
	killReplicas()
	// Delete the Lease that the previous test's replica left, so that this test need not wait for it to expire.
	kubectl(t, "delete leases --all -n belay-system").Succeeds(t)
	for range 2 {
		_, err := cluster.LaunchReplica(t.Context(), flags...)
		e2e.Must(t, err)
	}
	replicas := cluster.Replicas()
	for _, replica := range replicas {
		e2e.Must(t, replica.AwaitReady(t.Context()))
	}
	e2e.Must(t, cluster.AwaitEnforcing(t.Context()))
	return replicas
}

func killReplicas() {
	for _, replica := range cluster.Replicas() {
		replica.Kill()
	}
}

// A fixture is a namespace with a policy of the same name on its ConfigMaps.
type fixture struct {
	t    *testing.T
	name string
}

func newFixture(t *testing.T, spec string) fixture {
	t.Helper()
	s := fixture{t, cluster.NewNamespace(t, nil)}
	t.Cleanup(func() { e2e.Must(t, cluster.Kubectl(context.Background(), "", "delete", "bpol", s.name).Err()) })
	s.setPolicy(spec)
	s.awaitReady()
	return s
}

func (s fixture) setPolicy(spec string) {
	s.t.Helper()
	cluster.Kubectl(s.t.Context(), fmt.Sprintf(`apiVersion: belay.dev/v1alpha1
kind: Policy
metadata: {name: %s}
spec:
  background: {enabled: false}
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]
  %s`, s.name, spec), "apply", "-f", "-").Succeeds(s.t)
}

func (s fixture) awaitReady() {
	s.t.Helper()
	kubectl(s.t, "wait --for=condition=Ready --timeout=2m bpol/"+s.name).Succeeds(s.t)
}

// create is a dry run of a ConfigMap with the name.
func (s fixture) create(name, refusal string) e2e.Write {
	return e2e.Write{Refusal: refusal, Send: func(ctx context.Context) error {
		_, err := cluster.Clientset.CoreV1().ConfigMaps(s.name).Create(ctx,
			&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}},
			metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	}}
}

func (s fixture) awaitRefusal(name, refusal string) {
	s.t.Helper()
	e2e.Eventually(s.t, name+" is refused with "+refusal, func() error {
		if err := s.create(name, "").Send(s.t.Context()); !strings.Contains(fmt.Sprint(err), refusal) {
			return errors.Join(errors.New("it is not"), err)
		}
		return nil
	})
}

// review is what the API server would send for create.
func (s fixture) review(name string) []byte {
	return fmt.Appendf(nil,
		`{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {"uid": "u", "operation": "CREATE",
		"resource": {"version": "v1", "resource": "configmaps"}, "namespace": %q,
		"object": {"metadata": {"name": %q}}}}`, s.name, name)
}

// awaitRefusalBy asks one replica directly, since the API server may send everything to the other.
// It uses a route that no webhook entry has, which runs every policy.
func (s fixture) awaitRefusalBy(replica *e2e.Replica, name, refusal string) {
	s.t.Helper()
	client := directClient(s.t)
	e2e.Eventually(s.t, "a replica refuses "+name+" with "+refusal, func() error {
		_, answer, err := post(s.t.Context(), client,
			"https://"+replica.WebhookAddress+"/validate-policies/any", s.review(name))
		if err == nil && !bytes.Contains(answer, []byte(refusal)) {
			return fmt.Errorf("it answers %s", answer)
		}
		return err
	})
}

// startTraffic adds a policy's writes to those of a lock.
func startTraffic(t *testing.T, more ...e2e.Write) *e2e.Traffic {
	t.Helper()
	return cluster.StartTraffic(t, append(more, policyWrites(t)...)...)
}

// policyWrites installs a policy, and returns a write that it allows and one that it refuses.
func policyWrites(t *testing.T) []e2e.Write {
	t.Helper()
	s := newFixture(t, `validations: [{expression: "object.metadata.name != 'bad'", message: not that name}]`)
	s.awaitRefusal("bad", "not that name")
	return []e2e.Write{s.create("good", ""), s.create("bad", "not that name")}
}
