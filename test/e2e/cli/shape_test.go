package cli

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/belay-k8s/belay/pkg/bundle"
	"github.com/belay-k8s/belay/test/e2e"
)

// spoil changes one random place below a value: it gives it another type, a field too many, or an item twice.
func (g *generator) spoil(value any) any {
	switch value := value.(type) {
	case map[string]any:
		keys := slices.DeleteFunc(slices.Sorted(maps.Keys(value)), func(key string) bool {
			// Without these, no verb can read the bundle.
			return value["namespace"] != nil && (key == "name" || key == "namespace") ||
				value["apiVersion"] != nil && (key == "apiVersion" || key == "kind")
		})
		if len(keys) == 0 || g.IntN(12) == 0 {
			value["unheardOf"] = "a"
			return value
		}
		if key := keys[g.IntN(len(keys))]; key == "metadata" && value["kind"] != nil || g.IntN(6) > 0 {
			value[key] = g.spoil(value[key])
		} else {
			value[key] = g.spoil(nil)
		}
		return value
	case []any:
		if g.IntN(4) == 0 {
			return append(value, value[0])
		}
		i := g.IntN(len(value))
		value[i] = g.spoil(value[i])
		return value
	}
	return []any{nil, "text", int64(7), 1.5, true, []any{"a"}, []any{nil}, map[string]any{"a": "b"}}[g.IntN(8)]
}

// isAboutShape matches the API server's errors from before it validates values.
var isAboutShape = regexp.MustCompile(`^failed to create typed patch|unable to convert unstructured|^failed to convert`)

func TestEveryModeRefusesTheShapesThatTheAPIServerRefuses(t *testing.T) {
	const labelled = "a, labels: {a: b}, annotations: {a: b}, finalizers: [a.example/b]"
	originals := []string{
		configMap(labelled, "a: b"), widget(labelled, "size: 1, tags: [a]"), role("Role", "a", readMaps),
		object("v1", "Secret", "a", "data: {a: YQ==}\nstringData: {b: c}\nimmutable: false"),
		object("v1", "Service", "a", "spec: {clusterIP: None, ports: [{name: a, port: 80, targetPort: web}]}"),
		replaceOnce(replaceOnce(deployment("a", "volumes: [{name: a, emptyDir: {sizeLimit: 1Gi}}],"), "name: app,",
			"name: app, env: [{name: A, value: a}], ports: [{containerPort: 80}], resources: {limits: {cpu: 1}},"),
			"spec: {", "spec: {replicas: 0, "),
	}
	forEachSeed(t, func(s fixture, g *generator) {
		s.givenWidgets("")
		apply := func(object map[string]any, options ...client.PatchOption) error {
			text, _ := json.Marshal(object)
			return cluster.Client.Patch(s.Context(), (&unstructured.Unstructured{Object: object}).DeepCopy(),
				client.RawPatch(types.ApplyPatchType, text), append(options, client.FieldOwner("belay"))...)
		}
		var manifests []string
		var answers []error
		for i := range 72 {
			var object map[string]any
			e2e.Must(s, yaml.Unmarshal([]byte(s.expand(originals[i%len(originals)])), &object))
			object["metadata"].(map[string]any)["name"] = fmt.Sprint("n", i)
			if i >= 36 {
				e2e.Must(s, apply(object))
			}
			g.spoil(object)
			text, _ := json.Marshal(object)
			manifests, answers = append(manifests, string(text)), append(answers, apply(object, client.DryRunAll))
		}
		for m, r := range s.checkInEveryMode(join(manifests...)) {
			for i, result := range r.Results {
				mustRefuse := answers[i] != nil && (m == byDryRun || isAboutShape.MatchString(answers[i].Error()))
				if result.Outcome == bundle.Errored || mustRefuse && result.Outcome != bundle.Invalid ||
					answers[i] == nil && !result.Outcome.OK() {
					s.Errorf("%s: %s is %s: %s\nThe API server says: %v", m, manifests[i], result.Outcome,
						result.Message, answers[i])
				}
			}
		}
	})
}
