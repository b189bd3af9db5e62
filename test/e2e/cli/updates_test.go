package cli

import (
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
)

func TestAnUpdateThatNeedsAStandInIsNotJudgedAsACreate(t *testing.T) {
	s := newFixture(t).withNamespace("")
	pod := func(fields string) string {
		return object("v1", "Pod", "pod", "spec: {"+fields+" containers: [{name: app, image: 'app:1'}]}")
	}
	s.given(pod(""), role("Role", "ci", mayWrite), binding("RoleBinding", "ci", "Role", "ci"),
		binding("RoleBinding", "moved", "Role", "ci"), binding("RoleBinding", "kept", "Role", "maps"))
	s.belay("check", join(object("v1", "ServiceAccount", "web", ""), pod("serviceAccountName: web,")),
		"--force-conflicts").expect(1,
		"web created server", "pod invalid server | pod updates may not change")
	s.eventuallyExpect(func() report {
		return s.belay("check", join(role("Role", "maps", readMaps), binding("RoleBinding", "moved", "Role", "maps"),
			binding("RoleBinding", "kept, labels: {a: b}", "Role", "maps")), asUser, "--force-conflicts")
	}, 1, "maps created server", "moved invalid local | cannot change roleRef", "kept configured local")
}

func TestAnObjectsOwnLockHoldsWhereTheVerdictIsLocal(t *testing.T) {
	s := newFixture(t).withNamespace("")
	const locked = ", annotations: {belay.dev/create-only: 'true'}"
	s.belay("check", join(widgetCRD(""),
		widget("bad, annotations: {belay.dev/create-only: 'true', belay.dev/on-update: bogus}", "size: 1"))).expect(1,
		"widgets.$ID.example created server", "bad denied local | on-update")

	s.belay("apply", join(widgetCRD(""), widget("locked"+locked, "size: 1"), widget("free", "size: 1"))).Succeeds(t)
	s.belay("check", join(widgetCRD("colour: {type: string}"), widget("locked"+locked, "size: 1, colour: red"))).expect(
		1, "widgets.$ID.example configured server", "locked denied local | spec.colour")

	withV2 := widgetCRD("") + "\n  - {name: v2, served: true, storage: false, " +
		"schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}"
	inV2 := strings.ReplaceAll(
		join(widget("locked"+locked, "size: 2"), widget("free", "size: 2"), widget("new", "size: 2")), "/v1", "/v2")
	s.belay("check", join(withV2, inV2)).expect(1,
		"widgets.$ID.example configured server", "locked denied local | spec.size",
		"free configured local", "new created local")
}

func TestAnExceptionGoesInBeforeTheNamespaceThatNeedsIt(t *testing.T) {
	s := newFixture(t)
	s.givenPolicy(policy("namespaces", "objectSelector", needsOwner))
	s.eventuallyExpect(func() report { return s.belay("check", namespace("fixture: $ID")) }, 1,
		"$ID denied server | name an owner")
	exception := object("belay.dev/v1alpha1", "PolicyException", "$ID",
		"spec: {policies: [$ID], reason: shared, matchResources: {objectSelector: {matchLabels: {fixture: $ID}}}}")
	s.belay("apply", join(namespace("fixture: $ID"), exception)).Succeeds(t)
}

func TestAStatefulSetsClaimsAndAPodsPriorityAreChecked(t *testing.T) {
	s := newFixture(t)
	s.givenWebhook("Validating", func(r *admissionv1.AdmissionRequest) reply {
		if r.Kind.Kind == "PersistentVolumeClaim" {
			return reply{denial: "no storage for " + r.Name}
		}
		return reply{}
	})
	s.belay("check",
		join(namespace(""), workloads("")[3], object("scheduling.k8s.io/v1", "PriorityClass", "$ID", "value: 7"),
			deployment("web", "priorityClassName: $ID, priority: 8,"))).expect(1,
		"$ID created server",
		"statefulset denied stand-in | its claim would be refused | no storage for data-statefulset-0",
		"$ID created server", "web denied local | spec.priority is 8")
	s.belay("check", join(namespace(""), configMap("map", "")), "-n", "default").expect(0, "$ID created server",
		"map created stand-in | not in the namespace given with -n")
}
