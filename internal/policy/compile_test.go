package policy_test

import (
	"strings"
	"testing"

	"github.com/belay-k8s/belay/internal/policy"
)

func TestCompileRefusesWithFieldAndPosition(t *testing.T) {
	pods := on("pods")
	rule := func(fields string) string {
		return "matchConstraints: {resourceRules: [{" + fields + "}]}\n" + refuseAll
	}
	for _, test := range []struct{ name, spec, want string }{
		{
			"a syntax error", pods + requires("true", "true &&\n  1 +"),
			"spec.validations[1].expression: Invalid value: 2:6: Syntax error",
		},
		{"an unknown name", pods + requires("objct.x == 1"), "1:1: undeclared reference to 'objct'"},
		{"an unknown field of request", pods + requires("request.user == ''"), "1:8: undefined field 'user'"},
		{"a result that is not a bool", pods + requires("1 + 1"), "must evaluate to bool but got int"},
		{"a result of unknown type", pods + requires("object.spec.ok"), "wrap it in bool(...)"},
		{"a bad pattern", pods + requires("object.kind.find('(') == ''"), "missing closing )"},
		{"params with none set", pods + requires("1 == params.x"), "1:6: params is not defined"},
		{"an unknown lookup", pods + requires("lookups.all_.size() > 0"), "undefined field 'all_'"},
		{
			"a later variable", pods + refuseAll +
				"variables: [{name: a, expression: variables.b}, {name: b, expression: '1'}]",
			"spec.variables[0].expression",
		},
		{
			"a variable of the wrong type", pods + requires("variables.a") + "variables: [{name: a, expression: '1'}]",
			"but got int",
		},
		{
			"a variable in a condition",
			pods + refuseAll + "variables: [{name: a, expression: 'true'}]\nmatchConditions: [{name: c, expression: " +
				"variables.a}]", "cannot be read in match conditions",
		},
		{
			"a variable named twice",
			pods + refuseAll + "variables: [{name: a, expression: '1'}, {name: a, expression: '1'}]",
			"spec.variables[1].name: Duplicate",
		},
		{
			"the authorizer in a message",
			pods + `validations: [{expression: 'true', messageExpression: ` +
				`"authorizer.path('/').check('get').reason()"}]`, "spec.validations[0].messageExpression",
		},
		{
			"a message that is not text", pods + `validations: [{expression: 'true', messageExpression: "1"}]`,
			"must evaluate to string",
		},
		{"an unknown reason", pods + `validations: [{expression: 'true', reason: Gone}]`, "spec.validations[0].reason"},
		{
			"an annotation that is a number", pods + `auditAnnotations: [{key: k, valueExpression: "1"}]`,
			"string or null_type",
		},
		{
			"an annotation key with a slash", pods + `auditAnnotations: [{key: a/b, valueExpression: "''"}]`,
			"spec.auditAnnotations[0].key",
		},
		{
			"a JSON patch that is an object",
			pods + `mutations: [{patchType: JSONPatch, jsonPatch: {expression: "Object{}"}}]`, "list(JSONPatch)",
		},
		{
			"a patch of the other type",
			pods + `mutations: [{patchType: JSONPatch, applyConfiguration: {expression: "Object{}"}}]`,
			"spec.mutations[0].jsonPatch: Required",
		},
		{"nothing to do", pods, "a policy needs validations"},
		{"no rules", refuseAll, "spec.matchConstraints.resourceRules: Required"},
		{"PATCH as an operation", on("pods", "PATCH") + refuseAll, "operations[0]: Unsupported value"},
		{
			"a wildcard beside a group",
			rule(`apiGroups: ["*", apps], apiVersions: [v1], operations: [CREATE], resources: [a]`), "apiGroups",
		},
		{"no versions", rule(`apiGroups: [""], operations: [CREATE], resources: [a]`), "apiVersions: Required"},
		{
			"everything beside a resource",
			rule(`apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: ["*/*", pods]`),
			"already covered",
		},
		{
			"a bad selector", pods + refuseAll +
				"matchResources: {objectSelector: {matchExpressions: [{key: a, operator: Is}]}}",
			"spec.matchResources.objectSelector",
		},
		{"Deny with Warn", pods + refuseAll + "validationActions: [Deny, Warn]", "may not be combined"},
		{
			"two kinds of parameters", pods + refuseAll + "params: {}\nparamKind: {apiVersion: v1, kind: ConfigMap}",
			"either params or paramKind",
		},
		{
			"a paramRef that selects nothing", pods + refuseAll +
				"paramKind: {apiVersion: v1, kind: ConfigMap}\nparamRef: {}", "either name or selector",
		},
		{"an empty override", pods + refuseAll + "overrides: [{namespaceSelector: {}}]", "spec.overrides[0]"},
		{
			"a lookup that CEL cannot name", pods + refuseAll + "lookups: [{name: a-b, apiVersion: v1, kind: Pod}]",
			"spec.lookups[0].name",
		},
		{"a bad locked path", pods + `lock: {lockedFields: [spec, "a["]}`, "spec.lock.lockedFields[1]"},
		{"a bad lock mode", pods + `lock: {onUpdate: never}`, "spec.lock.onUpdate"},
	} {
		t.Run(test.name, func(t *testing.T) {
			p, errs := policy.Compile(source("a", test.spec))
			if len(errs) == 0 || !strings.Contains(errs.ToAggregate().Error(), test.want) {
				t.Fatalf("got %v, want %q", errs, test.want)
			}
			// A broken policy must still be safe to serve.
			set := policy.NewSet([]*policy.Policy{p}, nil)
			w := update(pod("", "a"), pod("", "b"))
			if text := allText(must(set.Validate(t.Context(), w.request(), nil))) +
				allText(must(set.Mutate(t.Context(), w.request(), nil)).Verdict); strings.Contains(text,
				"internal error") {
				t.Error(text)
			}
		})
	}
}

func TestCompileWarns(t *testing.T) {
	for _, test := range []struct{ name, spec, want string }{
		{"of nothing in a plain policy", trustedImages, ""},
		{"of a 422", on("pods") + `validations: [{expression: 'true', reason: Invalid}]`, "HTTP 422"},
		{"of a 409", on("pods") + `validations: [{expression: 'true', reason: Conflict}]`, "HTTP 409"},
		{
			"of a message that forces a delete",
			on("pods") + `validations: [{expression: 'true', message: x is immutable}]`, `"is immutable"`,
		},
		{
			"of the same in an expression", on("pods") +
				`validations: [{expression: 'true', messageExpression: "'an immutable field'"}]`, `"immutable field"`,
		},
		{"of reading dryRun", on("pods") + requires("request.dryRun"), "dry run"},
		{"of a kind in place of a resource", on("Pod") + refuseAll, "matches nothing"},
		{"of podTemplates with no rule on Pods", on("services") + refuseAll + "podTemplates: true", "has no effect"},
	} {
		t.Run(test.name, func(t *testing.T) {
			if got := strings.Join(compile(t, "a", test.spec).Warnings(), "\n"); !strings.Contains(got, test.want) ||
				test.want == "" && got != "" {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

func TestABrokenPolicyFollowsItsFailurePolicyOnWhatItMatches(t *testing.T) {
	compileErr := on("pods") + requires("1 +") +
		"matchConditions: [{name: c, expression: \"object.metadata.name == 'web'\"}]\n"
	closed, _ := policy.Compile(source("a", compileErr))
	open, _ := policy.Compile(source("b", compileErr+"failurePolicy: Ignore"))
	set := policy.NewSet([]*policy.Policy{closed, open}, nil)
	for want, w := range map[string]write{
		"a:error[Deny] b:error": create(pod("", "x")), "": create(pod("name: other", "x")),
	} {
		if got := summary(must(set.Validate(t.Context(), w.request(), nil))); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestABrokenExceptionExceptsNothing(t *testing.T) {
	e, errs := policy.CompileException(exceptionSource("x", "{policies: [a], reason: r, images: ['a*b']}"))
	set := policy.NewSet([]*policy.Policy{compile(t, "a", trustedImages)}, []*policy.Exception{e})
	if len(errs) != 1 || !must(set.Validate(t.Context(), create(pod("", "a*b")).request(), nil)).Denied() {
		t.Errorf("want one error and a denial, got %v", errs)
	}
}
