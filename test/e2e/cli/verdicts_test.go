package cli

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/belay-k8s/belay/test/e2e"
)

func TestApplyLeavesTheStrategyRollingUpdateWhereAPlainApplyCannot(t *testing.T) {
	set := workloads("")[3]
	for name, c := range map[string]struct{ before, after, object, field, want string }{
		"web": {
			deployment("web", ""), withStrategy(deployment("web", ""), "type: Recreate"),
			"deployment/web", ".spec.strategy", `{"type":"Recreate"}`,
		},
		"statefulset": {
			set, replaceOnce(set, "spec: {", "spec: {updateStrategy: {type: OnDelete}, "),
			"statefulset/statefulset", ".spec.updateStrategy", `{"type":"OnDelete"}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newFixture(t).withNamespace("")
			s.belay("apply", c.before).expect(0, name+" created server")
			after := replaceOnce(c.after, "app:1", "app:2")
			s.run("kubectl", after, "apply", "--server-side", "--field-manager=belay", "-f", "-").
				Fails(t, "rollingUpdate")
			s.expectInEveryMode(after, []string{"--field-manager=flux", "--force-conflicts"}, 1,
				name+" invalid | rollingUpdate")
			s.expectInEveryMode(after, nil, 0, name+" configured")
			s.belay("check", replaceOnce(after, "name: app,", "name: App,")).expect(1, name+" invalid server | App")

			s.belay("apply", after).expect(0, name+" configured server")
			if got := s.get(c.object, c.field); got != c.want {
				t.Errorf("the strategy is %s", got)
			}
			// One change of the spec, so that no Pod is replaced by the old strategy.
			if generation := s.get(c.object, ".metadata.generation"); generation != "2" {
				t.Errorf("the generation is %s", generation)
			}
			s.belay("apply", c.before).expect(0, name+" configured server")
			if got := s.get(c.object, c.field+".type"); got != "RollingUpdate" {
				t.Errorf("without the field, the strategy is still %s", got)
			}
		})
	}
}

func TestApplyTakesAnothersRollingUpdateOnlyByForce(t *testing.T) {
	s := newFixture(t).withNamespace("")
	s.given(withStrategy(deployment("web", ""), "rollingUpdate: {maxSurge: 3}"))
	recreate := withStrategy(deployment("web", ""), "type: Recreate")
	s.belay("apply", recreate).expect(1, "web invalid server | rollingUpdate")
	s.belay("apply", recreate, "--force-conflicts").expect(0, "web configured server")
}

func TestAPolicyReadsAParameterAsItWillBeStored(t *testing.T) {
	for name, c := range map[string]struct {
		stored, declared string
		flags            []string
		want             string
	}{
		"a lock ignores the update": {
			stored:   annotated(configMap("params", "team: red"), ignoring),
			declared: annotated(configMap("params", "team: blue"), ignoring), want: "params unchanged | was ignored",
		},
		"the applier skips it": {
			stored: configMap("params"+createOnly, "team: red"), declared: configMap("params"+createOnly, "team: blue"),
			flags: []string{"--skip-create-only"}, want: "params skipped | create-only",
		},
		"the key is another manager's": {
			stored: configMap("params", "team: red"), declared: configMap("params", "other: key"),
			want: "params configured",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newFixture(t).withNamespace("")
			s.given(c.stored)
			s.givenPolicy(join(role("ClusterRole", "$ID, labels: {belay.dev/aggregate-to-belay: 'true'}",
				`{apiGroups: [""], resources: [configmaps], verbs: [list, watch]}`),
				policy("configmaps", "objectSelector", `paramKind: {apiVersion: v1, kind: ConfigMap}
  paramRef: {name: params, namespace: $ID, parameterNotFoundAction: Deny}
  validations: [{expression: "object.data.team == params.data.team", message: wrong team}]`)))
			red, blue := configMap("red"+selectedLabel, "team: red"), configMap("blue"+selectedLabel, "team: blue")
			s.eventuallyExpect(func() report { return s.belay("check", join(red, blue)) }, 1,
				"red created server", "blue denied server | wrong team")
			s.expectInEveryMode(join(c.declared, red, blue), append(c.flags, "--force-conflicts"), 1,
				c.want, "red created", "blue denied | wrong team")
		})
	}
}

func TestTheBundlesParametersReachANativePolicy(t *testing.T) {
	s := newFixture(t).withNamespace("")
	const native = "admissionregistration.k8s.io/v1"
	s.given(configMap("params", "team: red"), object(native, "ValidatingAdmissionPolicy", "$ID", `spec:
  paramKind: {apiVersion: v1, kind: ConfigMap}
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]
    objectSelector: {matchLabels: {fixture: $ID}}
  validations: [{expression: "object.data.team == params.data.team", message: wrong team}]`),
		object(native, "ValidatingAdmissionPolicyBinding", "$ID", `spec: {policyName: $ID, validationActions: [Deny],
  paramRef: {name: params, namespace: $ID, parameterNotFoundAction: Deny}}`))
	blue := configMap("blue"+selectedLabel, "team: blue")
	s.eventuallyExpect(func() report { return s.belay("check", blue) }, 1, "blue denied server | wrong team")
	s.belay("check", join(configMap("params", "team: blue"), blue), "--force-conflicts").expect(0,
		"params configured server", "blue created local")
}

func TestAFieldThatTheApplyRemovesIsNotJudged(t *testing.T) {
	s := newFixture(t).withNamespace("")
	s.belay("apply", configMap("map, labels: {fixture: $ID, legacy: 'yes'}", "owner: me")).Succeeds(t)
	s.givenPolicy(join(policy("configmaps", "objectSelector", needsOwner),
		replaceOnce(policy("configmaps", "objectSelector",
			`validations: [{expression: "!('legacy' in object.metadata.labels)"}]`), "name: $ID", "name: $ID-second")))
	next := configMap("map"+selectedLabel, "a: b")
	s.eventuallyExpect(func() report { return s.belay("check", next) }, 1, "map denied server | name an owner")
	relaxed := join(policy("configmaps", "objectSelector", `validations: [{expression: "true"}]`), next)
	s.expectInEveryMode(relaxed, nil, 0, "$ID configured", "map configured")
	s.belay("apply", relaxed).Succeeds(t)
}

func TestAPolicyReadsTheAnnotationsThatTheBundleGivesANamespace(t *testing.T) {
	s := newFixture(t).withNamespace("")
	s.givenPolicy(policy("configmaps", "objectSelector",
		`validations: [{expression: "!namespaceObject.metadata.?annotations.frozen.hasValue()", message: frozen}]`))
	s.expectInEveryMode(join(annotated(namespace(""), "frozen: 'yes'"), configMap("map"+selectedLabel, "")), nil, 1,
		"$ID configured", "map denied | frozen")
}

func TestAnObjectThatEtcdWouldNotStoreIsInvalid(t *testing.T) {
	s := newFixture(t).withNamespace("")
	s.givenWidgets("notes: {type: string}")
	ofSize := func(name string, size int) string { return widget(name, "size: 1, notes: "+strings.Repeat("x", size)) }
	// Its JSON is over the limit, since each of these takes six bytes there. It is stored as protobuf.
	markup := configMap("markup", "page: "+strings.Repeat("<", 300_000))
	fits := join(ofSize("fits", 1_500_000), markup)
	s.expectInEveryMode(join(fits, ofSize("large", 1_600_000), ofSize("larger", 2_200_000)), nil, 1,
		"fits created", "markup created", "large invalid | etcd stores no object", "larger invalid | etcd")
	withValue := func(name string, size int) string {
		return object("v1", "Secret", name, "stringData: {a: "+strings.Repeat("x", size)+"}")
	}
	s.expectInEveryMode(join(withValue("full", 1<<20), withValue("over", 1<<20+1)), nil, 1,
		"full created", "over invalid | Too long")
	s.run("kubectl", ofSize("large", 1_600_000), "apply", "--server-side", "-f", "-").Fails(t, "too large")
	s.belay("apply", fits).Succeeds(t)
}

func TestPodSecuritysLatestIsTheClustersRelease(t *testing.T) {
	s := newFixture(t).withNamespace(baseline)
	// Each rule has changed: the first in 1.32, the second in 1.34, and the third in 1.35.
	manifests := join(
		deployment("sysctl", "securityContext: {sysctls: [{name: net.ipv4.tcp_rmem, value: '1 2 3'}]},"),
		replaceOnce(
			deployment("probe", ""),
			"name: app,",
			"name: app, livenessProbe: {tcpSocket: {host: a, port: 1}},",
		),
		replaceOnce(deployment("proc", "hostUsers: false,"), "name: app,",
			"name: app, securityContext: {procMount: Unmasked},"),
	)
	if cluster.Version.Minor() < 33 {
		manifests = manifests[:strings.LastIndex(manifests, "---")] // The server drops procMount.
	}
	server, local := s.checkIn(byDryRun, manifests), s.checkIn(readOnly, manifests)
	for i, want := range server.Results {
		if got := local.Results[i]; got.Outcome != want.Outcome {
			t.Errorf("%s is %s, and the API server says %s: %s%s", got.Name, got.Outcome, want.Outcome, got.Message,
				want.Message)
		}
	}
}

// It is not parallel, since the switch holds for the whole cluster.
func TestCheckWarnsWhileTheEmergencySwitchIsOn(t *testing.T) {
	s := fixture{t, "t" + rand.String(7)}.withNamespace("")
	s.given(role("Role", "ci", mayWrite), binding("RoleBinding", "ci", "Role", "ci"))
	manifests := join(configMap("a", ""), configMap("b", ""))
	expect := func(forAdmin, forUser string) {
		t.Helper()
		for _, c := range [][3]string{
			{"--read-only=false", "server", forAdmin}, {"--read-only", "local", forAdmin}, {asUser, "server", forUser},
		} {
			s.eventuallyExpect(func() report { return s.belay("check", manifests, c[0]) }, 0,
				"a created "+c[1]+c[2], "b created "+c[1]+c[2])
		}
	}
	expect("", "")
	s.run("kubectl", "", "-n", "belay-system", "create", "rolebinding", "$ID", "--role=belay-off",
		"--serviceaccount=belay-system:belay-off").Succeeds(t)
	defer expect("", "")
	defer s.run("kubectl", "", "-n", "belay-system", "delete", "rolebinding", "$ID")
	expect(" | emergency switch is on", " | emergency switch is on, it is down")

	table := s.run(binary, manifests, "check", "-f", "-").Succeeds(t, "no lock or policy (2 objects)").Stdout
	if count := strings.Count(table, "warning:"); count != 1 {
		t.Errorf("the warning is printed %d times:\n%s", count, table)
	}
}

func TestWarningsAsErrorsAndFailuresOnly(t *testing.T) {
	s := newFixture(t).withNamespace("")
	s.givenPolicy(policy("configmaps", "objectSelector", needsOwner+"\n  validationActions: [Warn]"))
	warned := join(configMap("clean", ""), configMap("first"+selectedLabel, ""), configMap("second"+selectedLabel, ""))
	s.eventuallyExpect(func() report { return s.belay("check", warned) }, 0,
		"clean created server", "first created server | name an owner", "second created server | name an owner")

	both := []string{"--warnings-as-errors", "--failures-only"}
	s.expectInEveryMode(warned, both, 1, "first created | name an owner", "second created | name an owner")
	s.expectInEveryMode(warned, both[1:], 0)
	s.expectInEveryMode(join(warned, configMap("Bad", "")), both[1:], 1, "Bad invalid | metadata.name")
	s.expectInEveryMode(configMap("clean", ""), both[:1], 0, "clean created")
	print := func(args ...string) e2e.Output {
		return s.run(binary, warned, append([]string{"check", "-f", "-"}, args...)...)
	}
	if got, want := print(both[1]).Succeeds(t).Stdout, "3 objects: 3 created; 2 with warnings\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	for format, text := range map[string]string{
		"table": "name an owner (2 objects)", "junit": `failures="2"`, "sarif": `"level": "error"`,
	} {
		if output := print(both[0], "-o", format); output.ExitCode != 1 || !strings.Contains(output.Stdout, text) {
			t.Errorf("want exit 1 and %s in:\n%s", text, output)
		}
	}
}

func TestAWarningAboutATemplateIsNotRepeatedForItsPod(t *testing.T) {
	s := newFixture(t).withNamespace("")
	s.givenPolicy(policy("pods", "namespaceSelector",
		"podTemplates: true\n  validationActions: [Warn]\n  validations: [{expression: 'false', message: beware}]"))
	s.kubectl("label", "namespace/$ID", s.expand("fixture=$ID")).Succeeds(t)
	for _, m := range modes {
		s.eventually("there is one warning", func() error {
			if got := s.checkIn(m, deployment("web", "")).Results[0].Warnings; len(got) != 1 {
				return fmt.Errorf("%s: %q", m, got)
			}
			return nil
		})
	}
}

func TestCaptureShowsWhatAdmissionDoesToAWorkloadsPods(t *testing.T) {
	s := newFixture(t).withNamespace("")
	s.givenWebhook("Mutating", patching("Pod", `[
		{"op": "replace", "path": "/spec/containers/0/image", "value": "mirror.example/app:1"},
		{"op": "add", "path": "/metadata/labels/mesh", "value": "on"}]`))
	manifests := join(append(workloads("serviceAccountName: web,"), serviceAccount("web"))...)
	const want = `[{metadata.labels.mesh <nil> on} ` +
		`{spec.containers[name=app].image registry.example/app:1 mirror.example/app:1}]`
	captured := s.belay("capture", manifests)
	captured.Succeeds(t)
	for _, result := range captured.Results[:7] {
		if got := fmt.Sprint(result.PodChanges); got != want || len(result.Changes) > 0 {
			t.Errorf("%s: its Pod has the changes %s, and itself %v", result.Name, got, result.Changes)
		}
	}
	s.run(binary, manifests, "capture", "-f", "-").Succeeds(t,
		`its Pod: + metadata.labels.mesh: "on"`, "admission changes 7")
	if yaml := s.run(binary, manifests, "capture", "-f", "-", "-o", "yaml").Succeeds(t).Stdout; strings.Contains(yaml,
		"mirror") {
		t.Errorf("a change to a Pod is in its workload's manifest:\n%s", yaml)
	}
}
