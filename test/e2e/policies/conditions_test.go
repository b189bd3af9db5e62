package policies

import (
	"testing"
)

// These are the match conditions that Belay writes for a policy, in the API server's own, perhaps older, CEL.

func TestALocksConditionSeesTheStoredObject(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	s.policy("lock",
		onConfigMaps+`matchConditions: [{name: sealed, expression: "object.data.state == 'sealed'"}]`+"\nlock: {}")
	s.patch(s.given(configMap("sealed", "state: sealed")), `data: {state: open}`).denied("data.state")
	s.patch(s.given(configMap("open", "state: open")), `data: {state: sealed}`).allowed()
}

func TestALockByNameSparesWhatItExcludesAndHoldsOnStatus(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	s.policy("lock", `
matchConstraints:
  resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods],
    resourceNames: [held, spared]}]
  excludeResourceRules: [{apiGroups: [""], apiVersions: [v1], operations: ["*"], resources: ["*"],
    resourceNames: [spared], scope: Namespaced}]
lock: {preventDelete: true}`)
	const relabel = `metadata: {labels: {a: b}}`
	held := s.given(pod("held", "image"))
	s.patch(held, relabel).denied("metadata.labels")
	s.patch(s.given(pod("spared", "image")), relabel).allowed()
	s.patch(s.given(pod("other", "image")), relabel).allowed()
	s.patchSubresource(held, "status", `status: {message: free}`).allowed()
	s.patchSubresource(held, "status", relabel).denied("metadata.labels")
}

func TestANamespaceCannotDropTheLabelThatALockSelectsItBy(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	s.policy("lock", `
matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [namespaces]}]}
lock: {lockedFields: [metadata.annotations]}`)
	namespace := s.object(`{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}`)
	s.patch(namespace, `metadata: {labels: {fixture: null}}`).denied("metadata.labels.fixture")
	s.patch(namespace, `metadata: {labels: {other: x}}`).allowed()
}

func TestARuleOnANameHoldsInADeleteCollection(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	s.policy("keep", `matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [DELETE],
    resources: [configmaps], resourceNames: [keep]}]}
validations: [{expression: "false", message: it stays}]`)
	s.given(configMap("keep", ""))
	cluster.Kubectl(t.Context(), "", "delete", "--raw", "/api/v1/namespaces/"+s.namespace+"/configmaps").Fails(t,
		"it stays")
}

func TestAConditionThatErrsQuotesNoSecret(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	s.policy("secret", `matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE],
    resources: [secrets]}]}
matchConditions: [{name: errs, expression: "{'a': true}[object.data.k] == true"}]
validations: [{expression: "true"}]`)
	s.create(`{apiVersion: v1, kind: Secret, metadata: {name: a}, data: {k: aHVudGVyMg==}}`).
		denied("no such key: [redacted]")
}
