package locks

import (
	"errors"
	"strings"
	"testing"

	"github.com/fluxcd/pkg/ssa"
	ssautils "github.com/fluxcd/pkg/ssa/utils"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	kubectlutil "k8s.io/kubectl/pkg/cmd/util"
	"sigs.k8s.io/cli-utils/pkg/apply"
	"sigs.k8s.io/cli-utils/pkg/apply/event"
	"sigs.k8s.io/cli-utils/pkg/common"
	"sigs.k8s.io/cli-utils/pkg/inventory"

	"github.com/belay-k8s/belay/test/e2e"
)

func (s fixture) objects(manifest string) []*unstructured.Unstructured {
	objects, err := ssautils.ReadObjects(strings.NewReader(manifest))
	e2e.Must(s.t, err)
	for _, object := range objects {
		object.SetNamespace(s.name)
	}
	return objects
}

// flux applies as kustomize-controller does with force: true, which recreates what it takes for immutable.
func (s fixture) flux(manifest string) (ssa.Action, error) {
	options := ssa.DefaultApplyOptions()
	options.Force = true
	changes, err := ssa.NewResourceManager(cluster.Client, nil,
		ssa.Owner{Field: "kustomize-controller", Group: "kustomize.toolkit.fluxcd.io"}).
		ApplyAll(s.t.Context(), s.objects(manifest), options)
	if err != nil {
		return "", err
	}
	return changes.Entries[0].Action, nil
}

func TestFluxSettlesOnAnIgnoredUpdate(t *testing.T) {
	s := newFixture(t)
	const options = ignoring + "belay.dev/locked-fields: data.key"
	for i, step := range []struct {
		data string
		want ssa.Action
	}{
		{"key: old, free: old", ssa.CreatedAction},
		{"key: new, free: old", ssa.UnchangedAction},
		{"key: new, free: new", ssa.ConfiguredAction},
		{"key: new, free: new", ssa.UnchangedAction},
	} {
		if got, err := s.flux(configMap("a", options, step.data)); err != nil || got != step.want {
			t.Fatalf("step %d: got %s, %v; want %s", i, got, err, step.want)
		}
	}
	s.has("configmap/a", ".data", `{"free":"new","key":"old"}`)
}

func TestFluxNeverRecreatesALockedObject(t *testing.T) {
	s := newFixture(t)
	_, err := s.flux(configMap("a", locked, "key: old"))
	e2e.Must(t, err)
	uid := s.get("configmap/a", ".metadata.uid")
	for _, changed := range []string{
		configMap("a", locked, "key: new"),
		configMap("a", locked, "key: old") + "\nimmutable: true",
		configMap("a", locked+"belay.dev/on-update: this is immutable", "key: old"),
	} {
		if _, err := s.flux(changed); err == nil || !strings.Contains(err.Error(), "locks.belay.dev") {
			t.Errorf("got %v, want a refusal of:\n%s", err, changed)
		}
		s.has("configmap/a", ".metadata.uid", uid)
	}
}

func TestALockedSecretIsRotatedWithFluxInTwoCommits(t *testing.T) {
	for _, onUpdate := range []string{"reject", "ignore"} {
		t.Run(onUpdate, func(t *testing.T) {
			s := newFixture(t)
			commit := func(createOnly, value string) error {
				_, err := s.flux("{apiVersion: v1, kind: Secret, data: {key: " + value + "}, metadata: {name: db, " +
					"annotations: {belay.dev/create-only: '" + createOnly + "', " +
					"belay.dev/on-update: " + onUpdate + "}}}")
				return err
			}
			e2e.Must(t, errors.Join(commit("true", "b2xk"), commit("false", "bmV3"), commit("true", "bmV3")))
			if err := commit("true", "YmFk"); (err == nil) != (onUpdate == "ignore") {
				t.Errorf("a further change gets: %v", err)
			}
			s.has("secret/db", ".data.key", "bmV3")
		})
	}
}

// cliUtils applies as kpt and Config Sync do, and returns the object's last event.
func (s fixture) cliUtils(manifest string) event.ApplyEvent {
	factory := kubectlutil.NewFactory(&genericclioptions.ConfigFlags{
		KubeConfig: &cluster.Kubeconfig, CacheDir: new(s.t.TempDir()),
	})
	inventories, err := inventory.ClusterClientFactory{StatusPolicy: inventory.StatusPolicyNone}.NewClient(factory)
	e2e.Must(s.t, err)
	applier, err := apply.NewApplierBuilder().WithFactory(factory).WithInventoryClient(inventories).Build()
	e2e.Must(s.t, err)
	record := s.objects("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: inventory, labels: {" +
		common.InventoryLabel + ": test}}")[0]
	var last event.ApplyEvent
	for happened := range applier.Run(s.t.Context(), inventory.WrapInventoryInfoObj(record), s.objects(manifest),
		apply.ApplierOptions{
			NoPrune: true,
			ServerSideOptions: common.ServerSideOptions{
				ServerSideApply: true, ForceConflicts: true, FieldManager: "kpt",
			},
		}) {
		e2e.Must(s.t, happened.ErrorEvent.Err)
		if happened.Type == event.ApplyType {
			last = happened.ApplyEvent
		}
	}
	return last
}

func TestTheApplierOfCLIUtilsMeetsTheLock(t *testing.T) {
	s := newFixture(t)
	for name, test := range map[string]struct {
		annotations string
		want        event.ApplyEventStatus
	}{
		"lifecycle": {lifecycle, event.ApplyFailed},
		"rejects":   {locked, event.ApplyFailed},
		"ignores":   {ignoring, event.ApplySuccessful},
	} {
		created := s.cliUtils(configMap(name, test.annotations, "key: old"))
		if created.Status != event.ApplySuccessful {
			t.Fatalf("creating %s: %v", name, created)
		}
		got := s.cliUtils(configMap(name, test.annotations, "key: new"))
		if got.Status != test.want ||
			got.Status == event.ApplyFailed && !strings.Contains(got.Error.Error(), "is create-only") {
			t.Errorf("updating %s: got %v, want %v", name, got, test.want)
		}
		s.has("configmap/"+name, ".data.key", "old")
	}
}

func TestWhatIsPutBackCanMakeAnUpdateInvalidAndOnlyPreventDeleteThenStopsForce(t *testing.T) {
	s := newFixture(t)
	const options = preventDelete +
		`belay.dev/on-update: ignore, belay.dev/locked-fields: "spec.template.spec.containers[*].resources.limits"`
	withCPU := func(cpu string) string {
		return strings.Replace(workload("Deployment", "web", options, "app:1"), "name: app,",
			"name: app, resources: {requests: {cpu: "+cpu+"}, limits: {cpu: "+cpu+"}},", 1)
	}
	s.create(withCPU("1"))
	s.send(withCPU("2"), "apply").Fails(t, "must be less than or equal to cpu limit")
	s.send(withCPU("2"), "apply --force").Fails(t, "may not be deleted")
}

// The API server finds a change to one of its own immutable fields before any validating webhook is asked.
func TestForceCannotRecreateOverAnImmutableFieldIfTheLockIgnoresOrPreventsDelete(t *testing.T) {
	s := newFixture(t)
	for name, annotations := range map[string]string{"ignores": ignoring, "kept": preventDelete} {
		_, err := s.flux(configMap(name, annotations, "key: old") + "\nimmutable: true")
		e2e.Must(t, err)
		uid := s.get("configmap/"+name, ".metadata.uid")
		changed := configMap(name, annotations, "key: new") + "\nimmutable: true"
		_, err = s.flux(changed)
		if byKubectl := s.send(changed, "apply --force").Err(); (err != nil) != (name == "kept") ||
			(byKubectl != nil) != (name == "kept") {
			t.Errorf("%s: Flux got %v, and kubectl %v", name, err, byKubectl)
		}
		s.has("configmap/"+name, ".metadata.uid", uid)
	}
}
