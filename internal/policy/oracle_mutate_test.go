package policy_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	plugincel "k8s.io/apiserver/pkg/admission/plugin/cel"
	"k8s.io/apiserver/pkg/admission/plugin/policy/mutating/patch"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/apiserver/pkg/cel/environment"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"

	"github.com/belay-k8s/belay/internal/jsonvalue"
)

func (d dice) jsonPatch() string {
	pointer := func() string {
		return pick(d, "/spec", "/spec/priority", "/spec/containers/-", "/spec/containers/0",
			"/spec/containers/1/image", "/spec/gone/a", "/spec/",
			"/metadata/labels", "/metadata/labels/a", "/metadata/labels/x~1y", "/metadata/name", "/status",
			"/status/phase", "/spec/a~1b", "/list/0", "")
	}
	var operations []string
	for range 1 + d.IntN(2) {
		switch op := pick(d, "add", "add", "add", "replace", "test", "remove", "move", "copy"); op {
		case "remove":
			operations = append(operations, fmt.Sprintf("JSONPatch{op: 'remove', path: %q}", pointer()))
		case "move", "copy":
			operations = append(operations,
				fmt.Sprintf("JSONPatch{op: %q, path: %q, from: %q}", op, pointer(), pointer()))
		default:
			operations = append(operations, fmt.Sprintf("JSONPatch{op: %q, path: %q, value: %s}", op, pointer(),
				pick(d, "'web'", "7", "{'name': 'n'}", "object.spec.containers")))
		}
	}
	return "[" + strings.Join(operations, ", ") + "]"
}

func (d dice) applyConfiguration() string {
	return "Object{" +
		pick(d, "", "metadata: Object.metadata{},",
			"metadata: Object.metadata{labels: {'a': 'c', 'n': 'm'}, finalizers: ['f']},", "metadata: null,") +
		pick(d, "", "status: Object.status{phase: 'x'},") +
		pick(d, "", "spec: Object.spec{priority: 1, hostname: null}", "spec: {'nodeName': 'n'}",
			"spec: Object.spec{nodeSelector: {'a': 'b'}}", "spec: Object.spec{priority: 'x'}",
			"spec: Object.spec{containers: [Object.spec.containers{name: 'new'}, Object.spec.containers{name: 'c1', "+
				"image: 'x'}]}") + "}"
}

// The engine shows a patcher only a part of the object, and makes its own patch of the result.
func TestMutationAgreesWithTheAPIServer(t *testing.T) {
	d, changed, failed := dice{rand.New(rand.NewPCG(9, 10))}, 0, 0
	compiler := must(plugincel.NewCompositedCompiler(
		environment.MustBaseEnvSet(environment.DefaultCompatibilityVersion())))
	evaluator := func(expression plugincel.ExpressionAccessor) plugincel.MutatingEvaluator {
		return compiler.MutatingCompiler.CompileMutatingEvaluator(expression,
			plugincel.OptionalVariableDeclarations{HasPatchTypes: true}, environment.StoredExpressions)
	}
	for i := range 600 {
		object := jsonvalue.With(pod(pick(d, "", "labels: {a: b, x/y: z}"), "i", "j"), "h", "spec", "hostname")
		var expression string
		var oracle patch.Patcher
		if i%4 == 0 {
			expression = d.applyConfiguration()
			oracle = patch.NewApplyConfigurationPatcher(
				evaluator(&patch.ApplyConfigurationCondition{Expression: expression}))
		} else {
			expression, object["list"] = d.jsonPatch(), []any{"a"}
			oracle = patch.NewJSONPatcher(evaluator(&patch.JSONPatchCondition{Expression: expression}))
		}
		w := create(object)
		got := must(setOf(t, on("pods")+patches(expression)).Mutate(t.Context(), w.request(), clusterOf()))
		want, err := oracle.Patch(t.Context(), patch.Request{
			VersionedAttributes: w.versioned(), ObjectInterfaces: noOtherVersions, TypeConverter: builtInConverter(),
		}, celconfig.RuntimeCELCostBudget)
		if got.Denied() != (err != nil) {
			t.Fatalf("%s: upstream has the error %v, and the engine:\n%s", expression, err, allText(got.Verdict))
		}
		if err != nil {
			failed++
			continue
		}
		result := w.Object.Raw
		if got.Patch != nil {
			changed++
			result = must(must(jsonpatch.DecodePatch(got.Patch)).Apply(result))
		}
		if wanted := must(json.Marshal(want.(*unstructured.Unstructured).Object)); !jsonvalue.Equal(
			must(jsonvalue.Decode(result)), must(jsonvalue.Decode(wanted))) {
			t.Fatalf("%s gives\n%s, want\n%s", expression, result, wanted)
		}
	}
	if changed < 100 || failed < 100 {
		t.Errorf("%d mutations changed the object and %d failed, which is too few", changed, failed)
	}
}
