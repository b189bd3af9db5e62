package locks

import (
	"errors"
	"testing"

	"github.com/belay-k8s/belay/test/e2e"
)

func TestControllersWorkOnLockedObjects(t *testing.T) {
	cluster.Need(t, e2e.ControllerManager)
	s := newFixture(t)
	s.create(
		workload("Deployment", "web", locked+`belay.dev/unlocked-fields: "spec.replicas, spec.template"`, "app:1"),
		workload("StatefulSet", "db", preventDelete, "db:1"),
		"apiVersion: v1\nkind: Secret\ntype: kubernetes.io/service-account-token\nmetadata: {name: token, "+
			"annotations: {kubernetes.io/service-account.name: default, "+locked+"}}",
		"apiVersion: v1\nkind: PersistentVolume\nmetadata: {name: "+s.name+", annotations: {"+locked+
			"}}\nspec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], hostPath: {path: /data}}",
		"apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {name: data, annotations: {"+preventDelete+
			"}}\nspec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}")

	s.await("pvc/data", ".status.phase", "Bound")
	e2e.Eventually(t, "the token Secret is filled", func() error {
		if s.get("secret/token", ".data.token") == "" {
			return errors.New("it is empty")
		}
		return nil
	})
	// The controllers copy the lock to what they make, and must still be able to change it.
	s.await("replicasets,controllerrevisions", `.items[*].metadata.annotations.belay\.dev/create-only`, "true true")
	s.kubectl("scale deployment/web --replicas=3").Succeeds(t)
	s.await("replicasets", ".items[*].status.replicas", "3")
	s.kubectl("set image deployment/web app=app:2").Succeeds(t)
	s.await("deployment/web", `.metadata.annotations.deployment\.kubernetes\.io/revision`, "2")
	s.kubectl("rollout undo deployment/web").Succeeds(t)

	s.kubectl("delete deployment/web --cascade=foreground --timeout=2m").Succeeds(t)
	s.kubectl("delete --timeout=2m namespace/" + s.name).Succeeds(t)
}

func TestACRDWithLockedObjectsCanBeDeleted(t *testing.T) {
	s := newFixture(t)
	s.create(s.defineKind("Relic", "")("a", preventDelete, ""))
	definition := "crd/relics." + s.name + ".example.com"
	s.kubectl("annotate " + definition + " belay.dev/create-only=true").Succeeds(t)
	s.kubectl("delete --timeout=2m " + definition).Succeeds(t)
}

func TestTheControlPlaneIsExemptAndLookalikesAreNot(t *testing.T) {
	s := newFixture(t)
	s.create(workload("Deployment", "web", locked, "app:1"))
	const scale = "scale deployment/web --replicas=2 --dry-run=server --as-group=system:masters "
	for _, user := range []string{
		"--as=system:serviceaccount:kube-system:horizontal-pod-autoscaler",
		"--as=system:kube-scheduler", "--as=system:node:a --as-group=system:nodes",
	} {
		s.kubectl(scale + user).Succeeds(t)
	}
	for _, user := range []string{
		"--as=system:serviceaccount:kube-system-2:default",
		"--as=system:kube-controller-manager-2", "--as=system:node:a",
	} {
		s.refused(s.kubectl(scale + user))
	}
}

func TestARollbackIsNoSilentWayAroundTheLock(t *testing.T) {
	cluster.Need(t, e2e.ControllerManager)
	s := newFixture(t)
	const revision = `.metadata.annotations.deployment\.kubernetes\.io/revision`
	s.create(workload("Deployment", "web", `belay.dev/create-only: "false"`, "app:1"))
	s.await("deployment/web", revision, "1")
	s.create(workload("Deployment", "web", locked+"belay.dev/locked-fields: spec.template", "app:2"))
	s.await("deployment/web", revision, "2")

	editor := s.grant("editor", "edit")
	s.refused(s.kubectl("annotate deployment/web deprecated.deployment.rollback.to=1", editor), "replace the lock")
	s.refused(s.kubectl("rollout undo deployment/web", editor), `"unlock"`)
	s.kubectl("rollout undo deployment/web").Succeeds(t, "This update turns the lock off", "containers[name=app].image")
}
