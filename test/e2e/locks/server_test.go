package locks

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"

	"github.com/belay-k8s/belay/test/e2e"
)

func requests(t *testing.T, labels ...string) float64 {
	t.Helper()
	count, err := cluster.Replicas()[0].Metric("belay_admission_requests_total", labels...)
	e2e.Must(t, err)
	return count
}

func TestWhatNoLockCoversNeverReachesTheServer(t *testing.T) {
	s := newSerialFixture(t)
	s.create(configMap("locked", locked, ""), pod("locked", locked),
		configMap("lifted", `belay.dev/create-only: "false", `+lifecycle, ""))
	before := requests(t)
	s.create(configMap("a", "", "key: old"), workload("Deployment", "web", "a: b", "app:1"), pod("a", ""))
	s.create(configMap("a", "a: b", "key: new"), workload("Deployment", "web", "", "app:2"))
	s.patch("configmap/lifted", `{"data": {"key": "new"}}`).Succeeds(t)
	s.patch("pod/a", `{"metadata": {"labels": {"a": "b"}}}`, "--subresource=status").Succeeds(t)
	s.patch("pod/locked", `{"status": {"message": "fine"}}`, "--subresource=status").Succeeds(t)
	s.kubectl("delete configmap/a configmap/locked deployment/web").Succeeds(t)
	s.kubectl("auth can-i get pods").Succeeds(t)
	if calls := requests(t) - before; calls != 0 {
		t.Errorf("the server got %v requests", calls)
	}
	s.refused(s.kubectl("label pod/locked a=b --dry-run=server"))
	if calls := requests(t) - before; calls != 1 ||
		requests(t, `webhook="validate-locks"`, `operation="UPDATE"`, `result="refused"`, `dry_run="true"`) == 0 {
		t.Errorf("one refusal was counted as %v requests", calls)
	}
}

func TestNoRequestMakesBelayWrite(t *testing.T) {
	s := newSerialFixture(t)
	s.create(configMap("rejects", preventDelete, ""), configMap("ignores", ignoring, ""),
		workload("Deployment", "web", locked, "app:1"))
	before, err := cluster.AuditEvents()
	e2e.Must(t, err)
	if len(e2e.WritesByBelay(before)) == 0 {
		t.Fatal("the audit log lacks Belay's writes at its start, so it would miss others too")
	}
	for _, dryRun := range []string{"--dry-run=server", "--dry-run=none"} {
		s.send(configMap("new", locked, ""), "create", dryRun).Succeeds(t)
		s.refused(s.send(configMap("bad", `belay.dev/create-only: bad`, ""), "create", dryRun))
		s.refused(s.kubectl("label configmap/rejects a=b", dryRun))
		s.refused(s.kubectl("delete configmap/rejects", dryRun))
		s.refused(s.kubectl("scale deployment/web --replicas=2", dryRun))
		s.kubectl("label configmap/ignores a=b", dryRun).Succeeds(t, "was ignored")
		s.kubectl("annotate configmap/rejects belay.dev/create-only-", dryRun).Succeeds(t)
	}
	s.kubectl("create configmap last").Succeeds(t)
	var during []auditv1.Event
	e2e.Eventually(t, "the log has caught up", func() error {
		events, err := cluster.AuditEvents()
		e2e.Must(t, err)
		during = events[len(before):]
		if !slices.ContainsFunc(during, func(e auditv1.Event) bool {
			return e.ObjectRef != nil && e.ObjectRef.Name == "last"
		}) {
			return fmt.Errorf("it has %d events", len(during))
		}
		return nil
	})
	if !slices.ContainsFunc(during, func(e auditv1.Event) bool {
		return e.User.Username == e2e.ServiceAccount && e.Verb == "get"
	}) {
		t.Error("the log lacks Belay's read of the Deployment")
	}
	for _, write := range e2e.WritesByBelay(during) {
		t.Errorf("Belay wrote: %s %s", write.Verb, write.RequestURI)
	}
}

func TestEachRefusalIsOneLogLineWithNoSecretInIt(t *testing.T) {
	s := newFixture(t)
	s.create("apiVersion: v1\nkind: Secret\nmetadata: {name: db, annotations: {" + locked +
		"}}\ndata: {password: b2xkLXNlY3JldA==}")
	const burst = 250 // Past the 100 a second that a sampling logger keeps.
	var answers strings.Builder
	for range burst {
		_, err := cluster.Clientset.CoreV1().Secrets(s.name).Patch(t.Context(), "db", types.MergePatchType,
			[]byte(`{"stringData": {"password": "new-secret"}}`),
			metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}})
		if !apierrors.IsForbidden(err) {
			t.Fatalf("got %v, want a 403", err)
		}
		answers.WriteString(err.Error())
	}
	type line struct {
		Msg, User, Operation, Resource, Namespace, Name, Rule string
		DryRun                                                bool
	}
	var got []line
	log := cluster.Replicas()[0].Log()
	for text := range strings.Lines(log) {
		if strings.Contains(text, s.name) {
			got = append(got, line{})
			e2e.Must(t, json.Unmarshal([]byte(text), &got[len(got)-1]))
		}
	}
	if diff := cmp.Diff(
		slices.Repeat([]line{{"refused", "admin", "UPDATE", "secrets", s.name, "db", "create-only", true}}, burst), got,
	); diff != "" {
		t.Error(diff)
	}
	for _, secret := range []string{"old-secret", "new-secret", "b2xkLXNlY3JldA", "bmV3LXNlY3JldA"} {
		if strings.Contains(log+answers.String(), secret) {
			t.Errorf("%s was given away", secret)
		}
	}
}

func TestTheLargestConfigMapIsJudged(t *testing.T) {
	s := newFixture(t)
	// JSON takes six bytes for each of these, which makes a review of 12 MiB.
	large := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{
			Name: "a", Namespace: s.name, Annotations: map[string]string{"belay.dev/create-only": "true"},
		},
		Data: map[string]string{"key": strings.Repeat("<", 1<<20-10)},
	}
	e2e.Must(t, cluster.Client.Create(t.Context(), large))
	e2e.Must(t, cluster.Client.Update(t.Context(), large))
	large.Data["key"] += ">"
	if err := cluster.Client.Update(t.Context(), large); !apierrors.IsForbidden(err) ||
		!strings.Contains(err.Error(), "data.key") {
		t.Errorf("got %v, want a refusal", err)
	}
}

func TestAnOutageBlocksOnlyChangesToLockedObjects(t *testing.T) {
	s := newSerialFixture(t)
	s.create(configMap("locked", preventDelete, ""), configMap("warns", preventDelete+"belay.dev/on-update: warn", ""),
		configMap("ending", locked, ""),
		configMap("frozen", ignoring, "key: old")+"\nimmutable: true", configMap("free", "", ""),
		workload("Deployment", "web", locked, "app:1"))
	s.patch("configmap/ending", `{"metadata": {"finalizers": ["example.com/hold"]}}`).Succeeds(t)
	cluster.Replicas()[0].Kill()
	defer func() {
		_, err := cluster.StartReplica(t.Context())
		e2e.Must(t, err)
		e2e.Must(t, cluster.AwaitEnforcing(t.Context()))
	}()

	s.kubectl("label configmap/locked a=b").Fails(t, "failed calling webhook")
	s.kubectl("delete configmap/locked").Fails(t, "failed calling webhook")
	s.send(configMap("frozen", ignoring, "key: new")+"\nimmutable: true", "apply --force").Fails(t,
		"failed calling webhook")
	s.kubectl("label configmap/free configmap/warns a=b").Succeeds(t)
	s.create(configMap("new", locked, ""))
	s.kubectl("delete --wait=false configmap/ending").Succeeds(t)
	s.patch("configmap/ending", `{"metadata": {"finalizers": null}}`).Succeeds(t)
	s.kubectl("scale deployment/web --replicas=2").Succeeds(t)
	// What a controller outside the control plane writes about a Deployment.
	s.patch("deployment/web", `{"metadata": {"annotations": {"deployment.kubernetes.io/desired-replicas": "2"}},
		"status": {"collisionCount": 1}}`, "--subresource=status").Succeeds(t)
	if cluster.Program(e2e.ControllerManager) != "" {
		s.await("deployment/web", ".status.replicas", "2")
	}
}
