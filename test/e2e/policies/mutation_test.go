package policies

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func jsonPatch(operations string) string {
	return fmt.Sprintf("mutations: [{patchType: JSONPatch, jsonPatch: {expression: %q}}]\n", operations)
}

func appends(suffix string) string {
	return jsonPatch(
		`has(object.data.trail) ? [JSONPatch{op: 'replace', path: '/data/trail', value: object.data.trail + '` +
			suffix + `'}] : []`)
}

func TestMutationsRunOnceEachByNameAndBeforeValidation(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	s.policy("b", onConfigMaps+appends("b"))
	s.policy("a", onConfigMaps+appends("a"))
	s.policy("c", onConfigMaps+addsLabel+`validations: [{expression: "object.metadata.?labels.?added.hasValue()"}]`)
	s.dryRun().create(configMap("one", "trail: x")).has("xab", "data", "trail")
	s.create(configMap("one", "trail: x")).has("xab", "data", "trail").has("yes", "metadata", "labels", "added")
}

func TestUnknownFieldsAndLargeIntegersPassThroughMutations(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	s.defineWidgets()
	s.policy("patch", onWidgets+jsonPatch(`[JSONPatch{op: 'copy', path: '/spec/copy', from: '/spec/large'}]`))
	s.policy("apply", onWidgets+`mutations: [{patchType: ApplyConfiguration,
    applyConfiguration: {expression: "Object{spec: Object.spec{size: 3}}"}}]`)
	const large = int64(9007199254740993)
	object := widget("w", fmt.Sprintf(`large: %d, unknown: {nested: kept}`, large))
	s.eventuallyAllowed(object) // A new kind's schema is published a moment after the kind.
	s.create(object).has(large, "spec", "large").has(large, "spec", "copy").has("kept", "spec", "unknown", "nested").
		has(int64(3), "spec", "size")
}

func TestAnUpdateOfAPodGetsNoPatchThatKubernetesWouldRefuse(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	old := s.given(pod("old", "app"))
	s.policy("env", onPods+`
mutations:
- patchType: ApplyConfiguration
  applyConfiguration:
    expression: "Object{metadata: Object.metadata{labels: {'added': 'yes'}},
      spec: Object.spec{containers: [Object.spec.containers{name: 'c0', workingDir: '/work'}]}}"`)
	s.patch(old, `metadata: {labels: {a: b}}`).has("yes", "metadata", "labels", "added")

	var created corev1.Pod
	s.convert(s.given(pod("new", "app")).Object, &created)
	if got := created.Spec.Containers[0].WorkingDir; got != "/work" {
		t.Fatalf("a new Pod's workingDir is %q", got)
	}
}

func TestAMutationLeavesALockedFieldAlone(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	locked := s.given(`{apiVersion: v1, kind: ConfigMap, data: {trail: x},
		metadata: {name: locked, annotations: {belay.dev/create-only: "true", belay.dev/locked-fields: data}}}`)
	s.policy("a", onConfigMaps+appends("a"))
	s.policy("b", onConfigMaps+addsLabel)
	s.patch(locked, `metadata: {labels: {a: b}}`).has("x", "data", "trail").has("yes", "metadata", "labels", "added")
}

func TestAFailedMutationFollowsItsOwnPolicy(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	failing := s.policy("a",
		onConfigMaps+"failurePolicy: Ignore\n"+jsonPatch(`[JSONPatch{op: 'replace', path: '/absent/key', value: 'x'}]`))
	s.policy("b", onConfigMaps+addsLabel)
	s.create(configMap("one", "a: b")).has("yes", "metadata", "labels", "added")

	s.patch(failing, `spec: {failurePolicy: Fail}`).allowed()
	s.awaitReady(failing)
	s.create(configMap("two", "a: b")).denied(failing.GetName())
}

// This is not a differential test, since a native mutating policy of 1.34 fails here with "unknown conversion".
func TestAMutationReachesAnEquivalentVersion(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	s.policy("cap", `matchConstraints: {resourceRules: [{apiGroups: [autoscaling], apiVersions: [v1],
    operations: [CREATE], resources: [horizontalpodautoscalers]}]}
`+jsonPatch(
		`object.apiVersion == 'autoscaling/v1' ? [JSONPatch{op: 'replace', path: '/spec/maxReplicas', value: 3}] : []`))
	s.create(`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web},
		spec: {maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}`).has(int64(3),
		"spec", "maxReplicas")
}
