package locks

import (
	"strings"
	"testing"

	"github.com/belay-k8s/belay/test/e2e"
)

var waysToWrite = []string{
	"apply", "apply --force", "apply --dry-run=server", "replace", "replace --dry-run=server",
	"apply --server-side --force-conflicts --dry-run=server", "apply --server-side --force-conflicts",
}

func TestEveryWayToChangeALockedObjectIsRefused(t *testing.T) {
	s := newFixture(t)
	s.create(configMap("a", lifecycle, "key: old"), workload("Deployment", "web", locked, "app:1"))
	uid := s.get("configmap/a", ".metadata.uid")
	for _, command := range waysToWrite {
		s.refused(s.send(configMap("a", lifecycle, "key: new"), command),
			"(Forbidden)", "ConfigMap "+s.name+"/a is create-only", "changes data.key", "belay.dev/create-only=false")
	}
	s.refused(s.patch("configmap/a", `{"data": null}`), "data.key")
	s.refused(s.kubectl("label configmap/a a=b"), "metadata.labels.a")
	s.refused(s.kubectl("annotate configmap/a a=b"), "metadata.annotations.a")
	s.refused(s.kubectl("set image deployment/web app=app:2"), "spec.template.spec.containers[name=app].image")
	s.refused(s.kubectl("rollout restart deployment/web"), "kubectl.kubernetes.io/restartedAt")
	s.has("configmap/a", ".data.key", "old")
	s.has("configmap/a", ".metadata.uid", uid)
}

func TestTheWayOutThatARefusalNamesWorks(t *testing.T) {
	_, err := e2e.Build("kubectl-belay")
	e2e.Must(t, err)
	s := newFixture(t)
	s.kubectl("create clusterrole " + s.name + " --verb=get --resource=pods").Succeeds(t)
	s.create(workload("Deployment", "web", "", "app:1"))
	for _, object := range []string{"deployment/web", "clusterrole/" + s.name, "namespace/" + s.name} {
		s.kubectl("annotate " + object + " client.lifecycle.config.k8s.io/mutation=ignore").Succeeds(t)
		refusal := s.kubectl("label " + object + " a=b").Fails(t).Stderr
		_, command, _ := strings.Cut(refusal, `"unlock": `)
		cluster.Run(t.Context(), "", "sh", "-c", command).Succeeds(t)
		s.kubectl("label " + object + " a=b").Succeeds(t)
	}
}

func TestWritingTheSameAgainIsNoChange(t *testing.T) {
	s := newFixture(t)
	manifests := strings.Join([]string{
		workload("Deployment", "web", locked, "app:1"), workload("DaemonSet", "agent", locked, "app:1"),
		"apiVersion: v1\nkind: Service\nmetadata: {name: web, annotations: {" + locked +
			"}}\nspec: {type: NodePort, ports: [{port: 80}]}",
		"apiVersion: v1\nkind: Secret\nmetadata: {name: a, annotations: {" + locked + "}}\nstringData: {a: b}",
	}, "\n---\n")
	s.create(manifests)
	if cluster.Program(e2e.ControllerManager) != "" {
		s.await("deployment/web", `.metadata.annotations.deployment\.kubernetes\.io/revision`, "1")
	}
	// This also moves from client-side to server-side apply and back, and drops kubectl's own annotation.
	for _, command := range []string{
		"apply", "apply --server-side", "apply --server-side", "apply", "replace", "apply",
	} {
		e2e.Eventually(t, command+" meets no controller's write", func() error {
			output := s.send(manifests, command)
			if strings.Contains(output.Stderr, "belay") {
				t.Fatal(output)
			}
			return output.Err()
		})
	}
}

func TestAnIgnoredUpdateSucceedsAndChangesOnlyWhatIsUnlocked(t *testing.T) {
	s := newFixture(t)
	const options = ignoring + "belay.dev/unlocked-fields: data.free"
	s.create(configMap("a", options, "key: old, gone: old"))
	for _, command := range waysToWrite {
		free := strings.ReplaceAll(command, " ", "")
		output := s.send(configMap("a", options, "key: new, extra: new, free: "+free), command+" -o jsonpath={.data}").
			Succeeds(t, "Warning: ConfigMap "+s.name+"/a is create-only", "data.key", "was ignored")
		if want := `{"free":"` + free + `","gone":"old","key":"old"}`; output.Stdout != want {
			t.Errorf("%s gave %s, want %s", command, output.Stdout, want)
		}
	}
	s.send(configMap("a", "", "key: new"), "replace").Succeeds(t, "belay.dev/create-only")
	s.has("configmap/a", `.metadata.annotations.belay\.dev/unlocked-fields`, "data.free")
	s.has("configmap/a", ".data", `{"gone":"old","key":"old"}`)
}

func TestAnIgnoredReplaceKeepsWhatTheServerGenerated(t *testing.T) {
	s := newFixture(t)
	service := "apiVersion: v1\nkind: Service\nmetadata: {name: web, annotations: {" + ignoring +
		"}}\nspec: {type: NodePort, ports: [{port: 80}]}"
	s.create(service)
	spec := s.get("service/web", ".spec")
	s.send(strings.Replace(service, "80", "81", 1), "replace").Succeeds(t, "was ignored")
	s.has("service/web", ".spec", spec)
}

func TestALockThatWarnsLetsTheChangeThrough(t *testing.T) {
	s := newFixture(t)
	s.create(configMap("a", locked+"belay.dev/on-update: ' WARN '", "key: old"))
	editor := s.grant("editor", "edit")
	output := s.patch("configmap/a", `{"data": {"key": "new"}}`, editor).Succeeds(t, "changes data.key")
	if n := strings.Count(output.Stderr, "Warning"); n != 1 {
		t.Errorf("got %d warnings:\n%s", n, output)
	}
	s.has("configmap/a", ".data.key", "new")
	s.kubectl("annotate configmap/a belay.dev/create-only- belay.dev/on-update-", editor).Succeeds(t)
}

func TestFieldOptionsNarrowALock(t *testing.T) {
	s := newFixture(t)
	s.create(
		workload("Deployment", "web", locked+`belay.dev/locked-fields: "spec.template.spec.containers[*].image", `+
			`belay.dev/unlocked-fields: "spec.template.spec.containers[name=log]"`, "app:1"),
		workload("DaemonSet", "agent",
			locked+`belay.dev/unlocked-fields: "spec.template.spec.containers[name=app].image"`, "app:1"))
	s.refused(s.kubectl("set image deployment/web app=app:2"), "containers[name=app].image")
	for _, command := range []string{
		"set image deployment/web log=log:2", "rollout restart deployment/web",
		"scale deployment/web --replicas=2", "set image daemonset/agent app=app:2",
	} {
		s.kubectl(command).Succeeds(t)
	}
	s.refused(s.kubectl("set image daemonset/agent log=log:2"), "containers[name=log].image")
}

func TestIdentityOptionsNarrowALock(t *testing.T) {
	s := newFixture(t)
	s.create(configMap("a", ignoring+`belay.dev/locked-for: "group:appliers, ci-*", belay.dev/unlocked-for: ci-restore`,
		"key: first"))
	for _, test := range []struct{ user, group, want string }{
		{"editor", "people", "editor"}, {"flux", "appliers", "editor"},
		{"ci-deploy", "people", "editor"}, {"ci-restore", "appliers", "ci-restore"},
	} {
		// The field manager's name is anyone's to choose, and counts for nothing.
		s.patch("configmap/a", `{"data": {"key": "`+test.user+`"}}`, "--as="+test.user, "--as-group="+test.group,
			"--as-group=system:masters", "--field-manager=ci-restore").Succeeds(t)
		s.has("configmap/a", ".data.key", test.want)
	}
}

func TestCustomResourcesAreLockedWithExactNumbers(t *testing.T) {
	s := newFixture(t)
	widget := s.defineKind("Widget", "")
	const options = ignoring + "belay.dev/locked-fields: spec.id"
	s.create(widget("a", locked, "spec: {id: 9007199254740993}"), widget("b", options, "spec: {id: 9007199254740993}"))
	s.refused(s.patch("widget/a", `{"spec": {"id": 9007199254740992}}`), "spec.id")
	// This kind has no status subresource, so the status arrives in an ordinary update.
	s.patch("widget/a", `{"status": {"phase": "Ready"}}`).Succeeds(t)
	s.patch("widget/b", `{"spec": {"id": 9007199254740992, "other": 9223372036854775807}}`).Succeeds(t, "was ignored")
	s.has("widget/b", ".spec", `{"id":9007199254740993,"other":9223372036854775807}`)
}

func TestBadValuesAreRefusedAndDoubtfulOnesWarnedOf(t *testing.T) {
	s := newFixture(t)
	s.refused(s.send(configMap("a", `belay.dev/create-only: "yes"`, ""), "create"),
		`want "true" or "false", found "yes"`)
	s.refused(s.send(configMap("a", locked+`belay.dev/locked-fields: "data["`, ""), "create"),
		"belay.dev/locked-fields")
	s.send(configMap("a", `belay.dev/createonly: "true", belay.dev/on-update: reject`, "key: old"), "create").
		Succeeds(t, `"belay.dev/createonly" is unknown`, "belay.dev/on-update locks nothing")
	s.patch("configmap/a", `{"data": {"key": "new"}}`).Succeeds(t)
	s.refused(s.kubectl("annotate --overwrite configmap/a belay.dev/on-update=deny"), `found "deny"`)

	// The control plane is exempt, so it can store what would be stored during an outage.
	s.send(configMap("b", locked+"belay.dev/unlocked-fields: data, belay.dev/on-update: wran", "key: old"),
		"create --as=system:apiserver --as-group=system:masters").Succeeds(t)
	s.refused(s.patch("configmap/b", `{"data": {"key": "new"}}`), "All of it is locked", `"wran"`)
	s.kubectl("annotate --overwrite configmap/b belay.dev/on-update=reject").Succeeds(t)
	s.patch("configmap/b", `{"data": {"key": "new"}}`).Succeeds(t)
}

func TestLeasesAndBelaysOwnObjectsCannotBeLocked(t *testing.T) {
	s := newFixture(t)
	s.create("apiVersion: coordination.k8s.io/v1\nkind: Lease\nmetadata: {name: a}")
	for _, object := range []string{
		"lease/a", "-n belay-system service/belay-webhook", "namespace/belay-system",
		"clusterrole/belay", "validatingwebhookconfiguration/belay-locks",
	} {
		s.kubectl("annotate " + object + " belay.dev/create-only=true").Succeeds(t)
		s.kubectl("annotate " + object + " a=b belay.dev/create-only-").Succeeds(t)
	}
}
