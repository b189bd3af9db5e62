package policy_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/belay-k8s/belay/internal/jsonvalue"
	"github.com/belay-k8s/belay/internal/policy"
)

// patches takes a list for a JSONPatch, and anything else for an ApplyConfiguration.
func patches(expressions ...string) string {
	text := "mutations:\n"
	for _, expression := range expressions {
		if strings.HasPrefix(expression, "Object") {
			text += fmt.Sprintf("- {patchType: ApplyConfiguration, applyConfiguration: {expression: %q}}\n", expression)
		} else {
			text += fmt.Sprintf("- {patchType: JSONPatch, jsonPatch: {expression: %q}}\n", expression)
		}
	}
	return text
}

func appends(text string) string {
	return on("configmaps") + patches("[JSONPatch{op: 'add', path: '/data/log', value: object.data.log + '"+text+"'}]")
}

func TestMutations(t *testing.T) {
	const label = "Object{metadata: Object.metadata{labels: {'a': 'b'}}}"
	const labelled = `[{"op":"add","path":"/metadata/labels","value":{"a":"b"}}]`
	const mirror = "Object{spec: Object.spec{containers: object.spec.containers.map(c, Object.spec.containers{name: " +
		"c.name, image: 'm/' + c.image, tty: true})}}"
	logged := func(text string) string { return `[{"op":"replace","path":"/data/log","value":"` + text + `"}]` }
	blank := configMap("", "log: ''")
	odd := object("v1", "Pod", "managedFields: [{manager: m}]",
		"future: {big: 9007199254740993, real: 1.5}, spec: {containers: [{name: c, image: i, future: [1]}], "+
			"activeDeadlineSeconds: 9007199254740993}")
	for _, test := range []struct {
		name        string
		specs       []string
		write       write
		patch, want string
	}{
		{"an ApplyConfiguration merges", specs(on("pods") + patches(label)), create(pod("", "i")), labelled, "a:pass"},
		{"no change is no patch", specs(on("pods") + patches(label)), create(pod("labels: {a: b}", "i")), "", "a:pass"},
		{
			"a failed test is no patch",
			specs(on("pods") +
				patches("[JSONPatch{op: 'test', path: '/kind', value: 'x'}, JSONPatch{op: 'remove', path: '/spec'}]")),
			create(pod("", "i")), "", "a:pass",
		},
		{"unknown fields and large integers pass an ApplyConfiguration", specs(on("pods") + patches(mirror)),
			create(odd),
			`[{"op":"replace","path":"/spec/containers/0/image","value":"m/i"},{"op":"add",` +
				`"path":"/spec/containers/0/tty","value":true}]`, "a:pass"},
		{
			"and a JSON patch",
			specs(on("pods") + patches("[JSONPatch{op: 'add', path: '/metadata/labels', value: {'a': 'b'}}]")),
			create(odd), labelled, "a:pass",
		},
		{"a JSON patch writes large integers exactly", specs(on("pods") + patches(
			"[JSONPatch{op: 'add', path: '/a', value: object.future}, JSONPatch{op: 'add', path: '/b', value: "+
				"Object{n: [object.future.big]}}]")), create(odd),
			`[{"op":"add","path":"/a","value":{"big":9007199254740993,"real":1.5}},{"op":"add","path":"/b",` +
				`"value":{"n":[9007199254740993]}}]`, "a:pass"},
		{
			"an unknown field in the patch is an error", specs(on("pods") + patches("Object{future: 1}")), create(odd),
			"", "a:error[Deny]",
		},
		{
			"an error under Ignore skips that mutation alone",
			specs(on("pods") + patches("[JSONPatch{op: 'remove', path: '/nope'}]", label) + "failurePolicy: Ignore"),
			create(pod("", "i")), labelled, "a:error",
		},
		{
			"an error denies whatever the actions",
			specs(on("pods") + patches("Object{kind: object.nope}") + "validationActions: [Warn]"),
			create(pod("", "i")), "", "a:error[Deny]",
		},
		{"variables see the mutation before",
			specs(on("configmaps") + "variables: [{name: v, expression: object.data.log}]\n" +
				patches("Object{data: {'log': variables.v + '1'}}", "Object{data: {'log': variables.v + '2'}}")),
			create(blank), logged("12"), "a:pass"},
		{"policies run by name", specs(appends("a"), appends("b")), create(blank), logged("ab"), "a:pass b:pass"},
		{
			"within entries, which go by their first", specs(appends("a"), appends("b")+"failurePolicy: Ignore",
				appends("c")), create(blank), logged("acb"), "a:pass b:pass c:pass",
		},
		{
			"a later change reinvokes, once", specs(appends("a")+"reinvocationPolicy: IfNeeded", appends("b")),
			create(blank), logged("aba"), "a:pass b:pass",
		},
		{
			"a policy's own change does not", specs(appends("a"), appends("b")+"reinvocationPolicy: IfNeeded"),
			create(blank), logged("ab"), "a:pass b:pass",
		},
		{
			"a change of finalizers is not mutated", specs(appends("a")),
			update(configMap("finalizers: [f]", "log: ''"), blank), "", "",
		},
		{"an update that changes nothing is", specs(appends("a")), update(blank, blank), logged("a"), "a:pass"},
		{"a Pod's update gets only what may change",
			specs(on("pods") + patches(mirror, "Object{spec: Object.spec{priority: 1}}")),
			update(pod("", "i"), pod("", "j")),
			`[{"op":"replace","path":"/spec/containers/0/image","value":"m/j"}]`, "a:pass"},
		{"such as a toleration",
			specs(on("pods") + patches("[JSONPatch{op: 'add', path: '/spec/tolerations', value: [{'key': 'k'}]}]")),
			update(pod("", "i"), pod("", "i")),
			`[{"op":"add","path":"/spec/tolerations","value":[{"key":"k"}]}]`, "a:pass"},
		{"excepted containers are left alone, in their place",
			specs(on("pods")+patches(mirror), "policies: [a]\nimages: [x]"), create(pod("", "x", "i")),
			`[{"op":"replace","path":"/spec/containers/1/image","value":"m/i"},{"op":"add",` +
				`"path":"/spec/containers/1/tty","value":true}]`, "a:excepted"},
		{
			"a locked object is mutated when it is created", specs(appends("a")),
			create(configMap("annotations: {belay.dev/create-only: 'true'}", "log: ''")), logged("a"), "a:pass",
		},
		{"then only in its free fields", specs(appends("a"), on("configmaps")+patches(label)),
			update(configMap("annotations: {belay.dev/create-only: 'true', belay.dev/locked-fields: data}", "log: ''"),
				blank), labelled, "a:pass b:pass"},
		{
			"a policy's lock holds against mutations too", specs(appends("a"), locks("")),
			update(configMap(frozen, "log: ''"), configMap(frozen, "log: ''")), "", "a:pass",
		},
		{"onUpdate: ignore puts fields and labels back", specs(locks("onUpdate: ignore, lockedFields: [data.log]")),
			update(configMap(frozen, "log: old"), configMap("", "log: new, free: x")),
			`[{"op":"replace","path":"/data/log","value":"old"},{"op":"add","path":"/metadata/labels",` +
				`"value":{"frozen":"yes"}}]`, "a:pass"},
		{
			"unless it only audits", specs(locks("onUpdate: ignore") + "validationActions: [Audit]"),
			update(configMap(frozen, "log: old"), blank), "", "",
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			set := setOf(t, test.specs...)
			object, old := must(jsonvalue.Decode(test.write.Object.Raw)),
				must(jsonvalue.Decode(test.write.OldObject.Raw))
			for _, request := range []*policy.Request{
				test.write.request(), policy.NewObjectRequest(&test.write.AdmissionRequest, object, old),
			} {
				got := must(set.Mutate(t.Context(), request, clusterOf()))
				if string(got.Patch) != test.patch || summary(got.Verdict) != test.want {
					t.Errorf("got %s and %q, want %s and %q:\n%s", got.Patch, summary(got.Verdict), test.patch,
						test.want, allText(got.Verdict))
				}
			}
			if diff := cmp.Diff(must(jsonvalue.Decode(test.write.Object.Raw)), object); diff != "" {
				t.Errorf("the caller's object was changed: %s", diff)
			}
		})
	}
}

func TestADocumentMixesTypesAndReadsThePolicysEnvironment(t *testing.T) {
	p := compile(t, "a", trustedImages+
		"params: {big: 9007199254740993}\nvariables: [{name: v, expression: object.metadata.name}]")
	document, errs := p.CompileDocument(`{"a": [variables.v, params.big, null], "b": {"c": result.time, "d": true}}`,
		field.NewPath("p"), "result")
	if len(errs) > 0 {
		t.Fatal(errs)
	}
	got := must(document.Evaluate(t.Context(), create(pod("")).request(), clusterOf(), map[string]any{
		"result": map[string]any{"time": time.Unix(0, 0).UTC()},
	}))
	if diff := cmp.Diff([]map[string]any{
		parse(`{a: [web, 9007199254740993, null], b: {c: "1970-01-01T00:00:00Z", d: true}}`),
	}, got); diff != "" {
		t.Error(diff)
	}
	if _, errs := p.CompileDocument(`[1]`, field.NewPath("p")); len(errs) == 0 {
		t.Error("a list compiles")
	}
}

func TestAMutationThatKeepsDoublingTheObjectIsStopped(t *testing.T) {
	var copies, additions []string
	for i := range 20 {
		copies = append(copies, fmt.Sprintf("JSONPatch{op: 'copy', from: '/spec', path: '/spec/c%d'}", i))
		additions = append(additions, fmt.Sprintf("[JSONPatch{op: 'add', path: '/spec/c%d', value: object.spec}]", i))
	}
	for want, mutations := range map[string]string{
		"accumulated size increase of copy": patches("[" + strings.Join(copies, ", ") + "]"),
		"may add at most 100000 values":     patches(additions...),
	} {
		mutation := must(
			setOf(t, on("pods")+mutations).Mutate(t.Context(), create(pod("", "app")).request(), clusterOf()),
		)
		if denial := mutation.Denial(); denial == nil || !strings.Contains(denial.Message, want) {
			t.Errorf("want %q, got %.300v", want, denial)
		}
	}
}
