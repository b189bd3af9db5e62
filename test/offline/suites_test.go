package offline_test

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"strings"
	"testing"

	"github.com/belay-k8s/belay/internal/plugin/suite"
	"github.com/belay-k8s/belay/test/e2e"
)

// byName holds policies that each act on the ConfigMap of their own name.
var byName = func() (policies string) {
	patch := func(operation string) string {
		return `mutations: [{patchType: JSONPatch, jsonPatch: {expression: "[JSONPatch{` + operation + `}]"}}]`
	}
	for name, spec := range map[string]string{
		"denied":   "validations: [{expression: 'false', message: not this one}]",
		"warned":   "validationActions: [Warn]\n  validations: [{expression: 'false'}]",
		"audited":  "validationActions: [Audit]\n  validations: [{expression: 'false', message: on record}]",
		"erring":   "validations: [{expression: object.data.absent == 'x'}]",
		"ignored":  "failurePolicy: Ignore\n  validations: [{expression: object.data.absent == 'x'}]",
		"guarded":  `validations: [{expression: "authorizer.requestResource.check('approve').allowed()"}]`,
		"set":      patch("op: 'add', path: '/data/a', value: 'set'"),
		"prefixed": patch("op: 'add', path: '/data/a', value: 'x-' + object.data.a"),
		"removed":  patch("op: 'remove', path: '/data/a'"),
	} {
		policies += policyOn(name, "configmaps",
			fmt.Sprintf("matchConditions: [{name: named, expression: \"object.metadata.name == '%s'\"}]\n  %s",
				name, spec))
	}
	return policies
}()

func TestASuiteFailsExactlyWhereAnExpectationIsNotMet(t *testing.T) {
	t.Parallel()
	cases := []struct{ object, expectation, failure string }{
		{"denied", "expect: deny, messages: [not this one]", ""},
		{"denied", "expect: Deny, messages: [another]", `expected the message "another"`},
		{"denied", "expect: allow", "expected allow, got deny: ConfigMap default/denied is refused"},
		{"other", "expect: allow", ""},
		{"other", "expect: deny", "no policy applies"},
		{"set", "expect: skip", "expected skip, got allow"},
		{"warned", "expect: warn", ""},
		{"warned", "expect: allow", "got warn"},
		{"audited", "expect: audit, messages: [on record]", ""},
		{"erring", "expect: deny", "expected deny, got error"},
		{"ignored", "expect: error, messages: [no such key]", ""},
		{"guarded", "expect: deny", ""},
		{"guarded", "expect: allow, user: {rules: [{apiGroups: [''], resources: [configmaps], verbs: [approve]}]}", ""},
		{"set", "expect: allow, mutated: {data: {a: set, b: null}}", ""},
		{"set", "expect: allow, mutated: {data: {a: other}}", `data.a: expected "other", got "set"`},
		{"set", "expect: allow, mutated: {data: {a: null}}", `data.a: expected nothing, got "set"`},
		{"set", "expect: allow, unchanged: true", "expected no mutation, got one: data.a"},
		{
			"prefixed", "expect: allow",
			`not idempotent: run again on its own result, prefixed changes data.a: expected "x-b", got "x-x-b"`,
		},
		{"removed", "expect: allow", "not idempotent"},
	}
	text, failures := "policies: [../policies.yaml]\ncases:\n", 0
	for i, c := range cases {
		text += fmt.Sprintf("- {name: \"case <%d>\\e\", object: {apiVersion: v1, kind: ConfigMap, "+
			"metadata: {name: %s}, data: {a: b}}, %s}\n",
			i, c.object, c.expectation)
	}
	dir := files{"policies.yaml": byName, "tests/all.test.yaml": text}.write(t)

	var report struct{ Results []suite.Result }
	e2e.Must(t, json.Unmarshal([]byte(belay(t, dir, 1, "test", "-o", "json").Stdout), &report))
	for i, c := range cases {
		got := report.Results[i]
		if got.Passed != (c.failure == "") || got.Source.Line != i+3 {
			t.Errorf("%v: got %+v", c, got)
		}
		if contains(t, strings.Join(got.Failures, "\n"), c.failure); c.failure != "" {
			failures++
		}
	}

	var junit struct {
		Tests    int `xml:"tests,attr"`
		Failures int `xml:"failures,attr"`
	}
	e2e.Must(t, xml.Unmarshal([]byte(belay(t, dir, 1, "test", "tests", "-o", "junit").Stdout), &junit))
	if junit.Tests != len(cases) || junit.Failures != failures {
		t.Errorf("JUnit has %+v, want %d tests and %d failures", junit, len(cases), failures)
	}
	if table := belay(t, dir, 1, "test").Stdout; strings.Contains(table, "\x1b") {
		t.Errorf("a case's name steers the terminal: %q", table)
	}
}

func TestASuiteThatCannotMeanWhatItSaysIsRefusedWithItsLine(t *testing.T) {
	t.Parallel()
	const start = "policies: [policies.yaml]\ncases:\n- {name: a, object: settings.yaml, expect: allow}\n"
	for text, message := range map[string]string{
		start +
			"- {name: b, object: settings.yaml, expect: deny, message: [x]}": `a.test.yaml:4: unknown field "message"`,
		start +
			"- {name: b, object: settings.yaml, expect: pass}": `a.test.yaml:4: expect is "pass"`,
		start + "- {name: b, object: absent.yaml, expect: allow}": "a.test.yaml:4: absent.yaml",
		start +
			"- {name: b, object: {kind: Pod}, expect: allow}": "a.test.yaml:4: this is not a Kubernetes object",
		start + "- {name: b, object: settings.yaml, subresource: scale, expect: allow}": `subresource is "scale"`,
		start + "params: {absent: {}}":                             `no Policy named "absent"`,
		"cases: [{name: a, object: settings.yaml, expect: allow}]": "name the suite's policies",
		settings: "this is not a test suite",
		"":       "holds no suite",
	} {
		dir := files{"policies.yaml": byName, "settings.yaml": settings, "a.test.yaml": text}.write(t)
		contains(t, belay(t, dir, 2, "test").Stderr, message)
	}
	contains(t, belay(t, t.TempDir(), 2, "test").Stderr, "no suite")
}

func TestConvertedPoliciesPassTheSuiteOfTheNativeOnes(t *testing.T) {
	t.Parallel()
	dir := files{
		"one.yaml":    nativePolicy + nativeBinding("all", "Deny") + settings,
		"two.yaml":    nativePolicy + nativeBinding("first", "Deny") + nativeBinding("second", "Warn"),
		"orphan.yaml": nativeBinding("all", "Deny"), "unbound.yaml": nativePolicy,
		"a.test.yaml": "cases: [{name: a, object: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}, " +
			"expect: deny, messages: [it needs data]}]",
	}.write(t)
	belay(t, dir, 0, "test", "--policy", "one.yaml")
	for _, format := range []string{"yaml", "json"} {
		out := belay(t, dir, 0, "convert", "-f", "one.yaml", "-o", format)
		contains(t, out.Stderr, "ConfigMap settings is no native policy")
		converted := files{"policies." + format: out.Stdout}.write(t)
		belay(t, dir, 0, "test", "--policy", converted)
	}
	contains(t, belay(t, dir, 0, "convert", "-f", "two.yaml").Stdout, "name: has-data-first\n",
		"name: has-data-second\n")
	contains(t, belay(t, dir, 2, "convert", "-f", "orphan.yaml").Stderr, "not in the input")
	contains(t, belay(t, dir, 2, "convert", "-f", "unbound.yaml").Stderr, "has no binding")
}

func TestANativeMutatingPolicyMutatesAlikeBeforeAndAfterConversion(t *testing.T) {
	t.Parallel()
	dir := files{
		"native.yaml": `apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata: {name: team}
spec:
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]
  mutations:
  - patchType: ApplyConfiguration
    applyConfiguration: {expression: "Object{metadata: Object.metadata{labels: {'team': 'shop'}}}"}
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata: {name: team}
spec: {policyName: team}`,
		"a.test.yaml": "cases: [{name: a, object: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}, " +
			"expect: allow, mutated: {metadata: {labels: {team: shop}}}}]",
	}.write(t)
	belay(t, dir, 0, "test", "--policy", "native.yaml")
	converted := files{"policies.yaml": belay(t, dir, 0, "convert", "-f", "native.yaml").Stdout}.write(t)
	belay(t, dir, 0, "test", "--policy", converted)
}

func TestTestTakesFailuresOnlyAndWarningsAsErrors(t *testing.T) {
	t.Parallel()
	suiteOf := func(policies, expect string) string {
		const object = "object: {apiVersion: v1, kind: ConfigMap, metadata: {name: warned}}"
		return "policies: [" + policies + "]\ncases: [{name: right, expect: warn, " + object + "}, " +
			"{name: other, expect: " + expect + ", " + object + "}]"
	}
	dir := files{
		"policies.yaml": byName, "unbound.yaml": nativePolicy,
		"clean.test.yaml":   suiteOf("policies.yaml", "warn"),
		"failing.test.yaml": suiteOf("policies.yaml", "deny"),
		"warned.test.yaml":  suiteOf("policies.yaml, unbound.yaml", "warn"),
	}.write(t)
	printed := belay(t, dir, 1, "test", "failing.test.yaml", "--failures-only").Stdout
	contains(t, printed, "other", "2 cases: 1 passed, 1 failed")
	if strings.Contains(printed, "right") {
		t.Errorf("a case that passes is printed:\n%s", printed)
	}
	belay(t, dir, 0, "test", "clean.test.yaml", "--warnings-as-errors")
	belay(t, dir, 0, "test", "warned.test.yaml")
	contains(t, belay(t, dir, 1, "test", "warned.test.yaml", "--warnings-as-errors").Stderr, "has no binding")
}
