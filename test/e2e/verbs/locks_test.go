package verbs_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/belay-k8s/belay/internal/plugin/locks"
	"github.com/belay-k8s/belay/test/e2e"
)

const changeData = ` -p {"data":{"a":"changed"}}`

func TestLocksListsAnnotationsAndPolicies(t *testing.T) {
	t.Parallel()
	namespace := cluster.NewNamespace(t, nil)
	in := " -n " + namespace
	kubectl(t, configMap("free", "")+configMap(
		"lifted, annotations: {belay.dev/create-only: 'false', client.lifecycle.config.k8s.io/mutation: ignore}", "")+
		configMap(
			"lifecycle, annotations: {client.lifecycle.config.k8s.io/mutation: ignore, belay.dev/on-update: warn}",
			"")+configMap("chosen", "data: {lock: me}")+
		`{apiVersion: v1, kind: Secret, metadata: {name: db, annotations: {`+createOnly+
		`}}, stringData: {password: swordfish}}`,
		"apply -f -"+in).Succeeds(t)
	enforce(t, policyIn(namespace, "lock", "configmaps", `lock: {}
  matchConditions: [{name: chosen, expression: "oldObject.?data.?lock.hasValue()"}]`))

	out := belay(t, "", "locks --chunk-size 2 -o json"+in).Succeeds(t)
	var got []string
	for _, l := range results[locks.Locked](t, out) {
		got = append(got, fmt.Sprint(l.Name, " ", l.Annotation, l.Options, len(l.Policies)))
	}
	want := []string{
		"chosen map[] 1", "lifecycle client.lifecycle.config.k8s.io/mutationmap[belay.dev/on-update:warn] 0",
		"db belay.dev/create-onlymap[] 0",
	}
	if diff := cmp.Diff(want, got); diff != "" || strings.Contains(out.String(), "swordfish") {
		t.Errorf("%s\n%s", diff, out)
	}
	exits(t, 1, belay(t, "", "locks -n absent"), "not found")
	belay(t, "", "locks cm").Succeeds(t, namespace+"/chosen", "Policy "+namespace+"-lock", "on-update=warn")
	exits(t, 1, belay(t, "", "locks cm,secrets"+in, viewer(t, "lister")), "lifecycle", "you may not read secrets")
	exits(t, 1, belay(t, "", "unlock cm/chosen"+in), "only a PolicyException lifts")
}

func TestLockAndUnlock(t *testing.T) {
	t.Parallel()
	cluster.Need(t, e2e.ControllerManager)
	in := " -n " + cluster.NewNamespace(t, nil)
	kubectl(t, configMap("a", "")+configMap("b", ""), "create -f -"+in).Succeeds(t)
	kubectl(t, "", "create rolebinding editor --clusterrole=edit --user=editor"+in).Succeeds(t)
	e2e.Eventually(t, "the editor may edit", func() error {
		return kubectl(t, "", "auth can-i patch cm --as=editor"+in).Err()
	})

	exits(t, 1, belay(t, "", "lock cm a absent"+in), "not found")
	belay(t, "", "lock cm a --dry-run"+in).Succeeds(t, "(dry run)")
	belay(t, "", "locks cm"+in).Succeeds(t, "0 locked objects")

	belay(t, "", "lock configmap/a --prevent-delete --as=editor"+in).Succeeds(t, "/a locked")
	belay(t, "", "lock ConfigMap b --locked-fields data --on-update ignore"+in).Succeeds(t)
	belay(t, "", "lock cm a"+in).Succeeds(t, "already locked")
	kubectl(t, "", "patch cm a"+changeData+in).Fails(t, "create-only")
	kubectl(t, "", "delete cm a"+in).Fails(t, "may not be deleted")
	kubectl(t, "", "patch cm b"+changeData+in).Succeeds(t, "was ignored")

	exits(t, 1, belay(t, "", "unlock cm a b --as=editor"+in), `RBAC verb "unlock"`)
	exits(t, 1, belay(t, "", "unlock cm a --dry-run --as=editor"+in), `RBAC verb "unlock"`)
	belay(t, "", "unlock cm a b"+in).Succeeds(t, "/a unlocked", "/b unlocked")
	if left := kubectl(t, "", "get cm a b -o jsonpath={..annotations}"+in).Succeeds(t).Stdout; left != "" {
		t.Errorf("annotations are left: %s", left)
	}
	kubectl(t, "", "patch cm a b -o yaml"+changeData+in).Succeeds(t, "changed")
	belay(t, "", "unlock cm a"+in).Succeeds(t, "already unlocked")

	exits(t, 1, belay(t, "", "lock deployment belay -n belay-system"), "no lock holds")
	for _, wrong := range []string{
		"lock cm a --on-update never", "lock cm a --locked-fields data[",
		"lock cm", "unlock", "unlock absent/a", "unlock cm/a b", "locks absent",
	} {
		exits(t, 2, belay(t, "", wrong+in))
	}
}

func TestLockAndUnlockCoverTheCopiesThatControllersMade(t *testing.T) {
	t.Parallel()
	cluster.Need(t, e2e.ControllerManager)
	in := " -n " + cluster.NewNamespace(t, nil)
	listed := func(copies int) {
		t.Helper()
		e2e.Eventually(t, "the copies are listed", func() error {
			if out := belay(t, "", "locks rs,controllerrevisions"+in); strings.Count(out.Stdout, "copy of ") != copies {
				return errors.New(out.String())
			}
			return nil
		})
	}
	const lock = createOnly + ", belay.dev/locked-fields: spec.replicas"
	kubectl(t,
		deployment("web", lock, nginx)+strings.Replace(deployment("db", lock, nginx), "Deployment", "StatefulSet", 1)+
			deployment("other", lock, nginx),
		"create -f -"+in).Succeeds(t)
	listed(3)
	kubectl(t, "", "set image deployment/web app=nginx:1.30"+in).Succeeds(t)
	listed(4)

	belay(t, "", "unlock deploy/web sts/db"+in).Succeeds(t, "ReplicaSet", "ControllerRevision", "(a copy)")
	listed(1)
	kubectl(t, "", "rollout undo deployment/web"+in).Succeeds(t)
	kubectl(t, "", `patch deployment web -p {"spec":{"replicas":1}}`+in).Succeeds(t)

	// A rollback to a ReplicaSet without the annotations would be refused for dropping them.
	belay(t, "", "lock deploy/web --locked-fields spec.replicas"+in).Succeeds(t)
	listed(3)
	kubectl(t, "", "rollout undo deployment/web"+in).Succeeds(t)
	kubectl(t, "", `patch deployment web -p {"spec":{"replicas":2}}`+in).Fails(t, "create-only")
}
