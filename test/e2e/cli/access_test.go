package cli

import "testing"

const (
	asUser   = "--as=$ID"
	mayWrite = `{apiGroups: ["", apps, rbac.authorization.k8s.io],
		resources: [configmaps, deployments, roles, rolebindings], verbs: [get, create, patch]}`
	mayReadNS  = `{apiGroups: [""], resources: [namespaces, serviceaccounts], verbs: [get]}`
	mayMakeNS  = `{apiGroups: [""], resources: [namespaces], verbs: [get, create, patch]}`
	mayRunPods = `{apiGroups: [""], resources: [pods], verbs: [create]}`
	readMaps   = `{apiGroups: [""], resources: [configmaps], verbs: [get]}`
	readSecret = `{apiGroups: [""], resources: [secrets], verbs: [get]}`
)

func TestAUserWithOneNamespaceChecksAndAppliesTheirOwnRoles(t *testing.T) {
	s := newFixture(t).withNamespace("")
	s.given(role("Role", "ci", mayWrite+","+mayRunPods), binding("RoleBinding", "ci", "Role", "ci"))
	allowed := []string{
		binding("RoleBinding", "maps", "Role", "maps"), role("Role", "maps", readMaps), deployment("web", ""),
	}
	s.eventuallyExpect(func() report {
		return s.belay("check", join(append(allowed,
			binding("RoleBinding", "secrets", "Role", "secrets"), role("Role", "secrets", readSecret),
			object("v1", "Secret", "token", ""), binding("RoleBinding", "dangling", "Role", "absent"))...), asUser)
	}, 1,
		"maps created stand-in", "maps created server", "web created server",
		"secrets forbidden local | permissions that you do not hold",
		"secrets forbidden none | attempting to grant RBAC permissions not currently held",
		`token forbidden none | cannot patch resource "secrets"`, `dangling invalid server | "absent" not found`,
	)
	s.belay("apply", join(allowed...), asUser).expect(0, "maps created server",
		"maps created server", "web created server")
}

func TestAUserWhoMayNotCreatePodsGetsTheirsCheckedInProcess(t *testing.T) {
	s := newFixture(t).withNamespace(baseline)
	s.given(role("Role", "ci", mayWrite+","+mayReadNS), binding("RoleBinding", "ci", "Role", "ci"))
	s.eventuallyExpect(func() report {
		return s.belay("check", join(deployment("bad", "hostPID: true,"),
			deployment("lost", "serviceAccountName: absent,"), deployment("good", "")), asUser)
	}, 1, "bad denied local"+refusedByBaseline, "lost denied local | ServiceAccount $ID/absent",
		"good created local | you may not create Pods here")
}

func TestPermissionsInANewNamespaceAreNotThoseOfItsStandIn(t *testing.T) {
	s := newFixture(t)
	inDefault := func(manifest string) string { return replaceOnce(manifest, "namespace: $ID", "namespace: default") }
	s.given(role("ClusterRole", "$ID", mayMakeNS+","+mayWrite),
		binding("ClusterRoleBinding", "$ID", "ClusterRole", "$ID"),
		inDefault(role("Role", "$ID", `{apiGroups: [""], resources: [secrets], verbs: ["*"]}`)),
		inDefault(binding("RoleBinding", "$ID", "Role", "$ID")))
	s.eventuallyExpect(func() report {
		return s.belay("check", join(namespace(""), configMap("settings", ""), object("v1", "Secret", "token", ""),
			role("Role", "maps", readMaps), binding("RoleBinding", "maps", "Role", "maps")), asUser)
	}, 1,
		"$ID created server | judged without what you may not read", "settings created stand-in",
		`token forbidden none | you may not create secrets in the namespace "$ID"`, "maps created stand-in",
		"maps created stand-in",
	)
}
