package cli

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/belay-k8s/belay/test/e2e"
)

// release is a bundle that includes everything it depends on, with each object listed before its dependencies.
var release = []string{
	deployment("web", "serviceAccountName: web, priorityClassName: $ID, runtimeClassName: $ID,"),
	widget("gadget", "size: 3"),
	binding("RoleBinding", "reader", "Role", "reader"),
	role("Role", "reader", `{apiGroups: [""], resources: [configmaps], verbs: [get]}`),
	object("v1", "ServiceAccount", "web", ""),
	object("scheduling.k8s.io/v1", "PriorityClass", "$ID", "value: 7"),
	object("node.k8s.io/v1", "RuntimeClass", "$ID", "handler: sandbox"),
	widgetCRD(""),
	namespace(""),
}

func TestCheckPassesABundleThatBringsItsDependenciesAndWritesNothing(t *testing.T) {
	s := newFixture(t)
	s.run("kubectl", join(release...), "apply", "--server-side", "--dry-run=server", "-f", "-").Fails(t, "not found")

	through := s.proxy(func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		if r.Method != http.MethodGet && r.URL.Query().Get("dryRun") != "All" &&
			!strings.HasSuffix(r.URL.Path, "reviews") {
			t.Errorf("check sent %s %s", r.Method, r.URL)
		}
		pass.ServeHTTP(w, r)
	})
	want := []string{
		"web created stand-in", "gadget created local", "reader created stand-in",
		"reader created stand-in", "web created stand-in",
		"$ID created server", "$ID created server", "widgets.$ID.example created server", "$ID created server",
	}
	s.belay("check", join(release...), through).expect(0, want...)

	reversed := slices.Clone(release)
	slices.Reverse(reversed)
	slices.Reverse(want)
	s.belay("check", join(reversed...), through).expect(0, want...)
	s.assertAbsent("namespace/$ID", "crd/widgets.$ID.example", "priorityclass/$ID", "runtimeclass/$ID")
}

func TestCheckFindsEveryErrorBehindTheBundlesOwnDependencies(t *testing.T) {
	s := newFixture(t)
	s.belay("check", join(
		namespace(""),
		object("scheduling.k8s.io/v1", "PriorityClass", "$ID", "value: 7"),
		object("v1", "ConfigMap", "misspelled", "date: {a: b}"),
		object("v1", "Service", "port", "spec: {ports: [{port: 70000}]}"),
		configMap("number", "a: 1"),
		deployment("account", "serviceAccountName: absent, priorityClassName: $ID,"),
		deployment("class", "priorityClassName: $ID, runtimeClassName: absent,"),
		replaceOnce(deployment("quantity", ""), "name: app,", "name: app, resources: {limits: {memory: 1GB}},"),
		object("v1", "Secret", "unencoded", "data: {a: not-base64}"),
		configMap("a/b", ""),
		configMap("fine", "a: b"),
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: lost, namespace: $ID-absent}}",
	)).expect(1,
		"$ID created server",
		"$ID created server",
		"misspelled invalid stand-in | .date: field not declared",
		`port invalid stand-in | spec.ports[0].port: Invalid value: 70000`,
		"number invalid stand-in | .data.a: expected string",
		"account denied local | the ServiceAccount $ID/absent is neither in the cluster nor in the bundle",
		`class denied stand-in | its Pod would be refused | RuntimeClass "absent" not found | standing in for "$ID"`,
		"quantity invalid stand-in | quantities must match",
		"unencoded invalid stand-in | illegal base64",
		"a/b invalid local | may not contain '/'",
		"fine created stand-in",
		`lost invalid server | namespaces "$ID-absent" not found`,
	)
}

func TestCheckTellsCreatedFromConfiguredAndUnchanged(t *testing.T) {
	s := newFixture(t).withNamespace("")
	s.given(configMap("same", "a: b"), configMap("other", "a: b"), deployment("web", ""))
	manifests := join(configMap("same", "a: b"), configMap("other", "a: c"), configMap("new", ""),
		deployment("web", ""), "{apiVersion: v1, kind: ConfigMap, metadata: {generateName: made-}}")
	want := []string{
		"same unchanged server", `other configured server | needs --force-conflicts | "kubectl"`,
		"new created server", "web unchanged server", "made- created server",
	}
	checked := s.belay("check", manifests, "-n", "$ID").expect(0, want...)
	if got := checked.Results[4].Namespace; got != s.id {
		t.Errorf("an object that names no namespace is in %q", got)
	}
	want[1] = "other configured server"
	s.belay("check", manifests, "-n", "$ID", "--field-manager", "kubectl").expect(0, want...)

	exported := s.kubectl("get", "configmap/same", "deployment/web", "-o", "yaml", "--show-managed-fields").
		Succeeds(t).Stdout
	s.belay("check", exported).expect(0, "same unchanged server", "web unchanged server")
}

func TestAnObjectIsNotTakenForItsNamesakeInTheStandInNamespace(t *testing.T) {
	s := newFixture(t)
	// default/kubernetes exists, and an update could not make it headless.
	service := object("v1", "Service", "kubernetes", "spec: {clusterIP: None, ports: [{port: 80}]}")
	captured := s.belay("capture", join(namespace(""), service)).expect(0, "$ID created server",
		"kubernetes created stand-in")
	captured.expectChanges(nil, nil)
	s.belay("check", join(namespace(""), service)).expect(0, "$ID created server", "kubernetes created stand-in")
}

func TestACustomResourceIsJudgedAsTheServerWillJudgeIt(t *testing.T) {
	s := newFixture(t).withNamespace("")
	cases := []struct{ manifest, want string }{
		{widget("valid", "size: 10"), "valid created %"},
		{widget("defaulted", "size: 11"), "defaulted invalid % | size is over the limit"},
		{widget("raised", "size: 11, limit: 20"), "raised created %"},
		{widget("nulled", "size: 5, limit: null"), "nulled created %"},
		{widget("small", "size: 0"), "small invalid % | spec.size | greater than or equal to 1"},
		{widget("empty", ""), "empty invalid % | spec.size: Required value"},
		{widget("typed", "size: big"), "typed invalid % | spec.size"},
		{widget("unknown", "size: 1, colour: red"), "unknown invalid % | spec.colour"},
		{widget("metadata, lables: {a: b}", "size: 1"), "metadata invalid % | metadata.lables"},
		{widget("twice", "size: 1, tags: [a, a]"), "twice invalid % | spec.tags"},
		{widget("Capital", "size: 1"), "Capital invalid % | metadata.name"},
		{widget("status", "size: 1") + "\nstatus: {phase: Down}", "status created %"},
	}
	var manifests, local, server []string
	for _, c := range cases {
		manifests = append(manifests, c.manifest)
		local, server = append(local, strings.Replace(c.want, "%", "local", 1)),
			append(server, strings.Replace(c.want, "%", "server", 1))
	}
	s.belay("check", join(append(manifests, widgetCRD(""))...)).expect(1,
		append(local, "widgets.$ID.example created server")...)
	s.givenWidgets("")
	s.belay("check", join(manifests...)).expect(1, server...)
}

func TestACustomResourceIsJudgedByTheBundlesNewVersionOfItsCRD(t *testing.T) {
	s := newFixture(t).withNamespace("")
	s.givenWidgets("shape: {type: string}")
	s.belay("apply", join(widget("kept", "size: 1, shape: cube"), widget("changed", "size: 1, shape: ball"))).expect(0,
		"kept created server", "changed created server")
	newer := widgetCRD(`colour: {type: string}
              shape: {type: string, enum: [ball, cone],
                x-kubernetes-validations: [{rule: self == oldSelf, message: shape is fixed}]}`)
	accepted := []string{newer, widget("coloured", "size: 1, colour: red"), widget("kept", "size: 2, shape: cube")}
	s.belay("check", join(append(accepted, widget("cube", "size: 1, shape: cube"),
		widget("changed", "size: 1, shape: cone"))...)).expect(1,
		"widgets.$ID.example configured server",
		"coloured created local",
		"kept configured server",
		"cube invalid local | spec.shape: Unsupported value",
		"changed invalid local | shape is fixed",
	)
	s.belay("apply", join(accepted...)).expect(0, "widgets.$ID.example configured server", "coloured created server",
		"kept configured server")
}

func TestWhatABrokenCRDLeavesUncheckedDoesNotPass(t *testing.T) {
	s := newFixture(t).withNamespace("")
	s.belay("check", join(widgetCRD("untyped: {description: no type}"), widget("gadget", "size: 1"))).expect(1,
		"widgets.$ID.example invalid server | untyped", "gadget invalid none | until its CRD at <stdin>:1 is valid")
}

func TestUnknownKindsComeWithTheNearestKnownOne(t *testing.T) {
	s := newFixture(t)
	s.belay("check", join(
		object("apps/v1", "Deploymnet", "misspelled", ""),
		object("batch/v1beta1", "CronJob", "removed", ""),
		object("extensions/v1beta1", "Ingress", "moved", ""),
		object("$ID.example/v2", "Widget", "newer", ""),
		object("$ID.example/v1", "Thingamajig", "uninstalled", ""),
		widgetCRD(""),
	)).expect(1,
		"misspelled unknown-kind none | did you mean Deployment in apps/v1?",
		"removed unknown-kind none | did you mean CronJob in batch/v1?",
		"moved unknown-kind none | did you mean Ingress in networking.k8s.io/v1?",
		"newer unknown-kind none | did you mean Widget in $ID.example/v1?",
		"uninstalled unknown-kind none | install its CRD, or add it to the bundle",
		"widgets.$ID.example created server",
	)
}

func TestTwoServicesCannotHaveOneNodePort(t *testing.T) {
	s := newFixture(t).withNamespace("")
	const spec = "spec: {type: NodePort, ports: [{name: tcp, port: 53, nodePort: 30053}, {name: udp, port: 53, " +
		"protocol: UDP, nodePort: 30053}]}"
	s.belay("check", join(object("v1", "Service", "first", spec), object("v1", "Service", "second", spec))).expect(1,
		"first created server",
		"second invalid local | the nodePort 30053 is also asked for by Service $ID/first at <stdin>:1")
}

func TestAChangeToALockedObjectIsDeniedUnlessCreateOnlyObjectsAreSkipped(t *testing.T) {
	s := newFixture(t).withNamespace("")
	s.given(configMap("seed"+createOnly, "a: b"))
	manifests := join(configMap("seed"+createOnly, "a: c"), configMap("new"+createOnly, "a: c"))
	s.belay("check", manifests, "--force-conflicts").expect(1, "seed denied server | data.a", "new created server")
	s.belay("check", manifests, "--skip-create-only").expect(0,
		"seed skipped server | create-only", "new created server")
}

func TestAClusterThatGivesNoAnswerIsExitThree(t *testing.T) {
	s := newFixture(t)
	s.belay("check", join(configMap("a", ""), deployment("b", "")), "--server", "https://"+e2e.FreeAddress()).expect(3,
		"a error none | connection refused", "b error none | connection refused")
}
