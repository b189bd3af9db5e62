package webhooks

import (
	"encoding/json"
	"errors"
	"maps"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/authorization/authorizerfactory"

	"github.com/belay-k8s/belay/internal/jsonvalue"
	"github.com/belay-k8s/belay/internal/lock"
)

// edited returns a value with one part changed, added, dropped or moved.
func edited(random *rand.Rand, value any) any {
	descend := random.IntN(8) > 0
	switch value := value.(type) {
	case map[string]any:
		if len(value) == 0 {
			break
		}
		key := slices.Sorted(maps.Keys(value))[random.IntN(len(value))]
		if descend {
			return jsonvalue.With(value, edited(random, value[key]), key)
		}
		return []any{jsonvalue.Without(value, key), jsonvalue.With(value, "new", "added"), nil}[random.IntN(3)]
	case []any:
		if len(value) == 0 {
			break
		}
		items := slices.Clone(value)
		i := random.IntN(len(value))
		if descend {
			items[i] = edited(random, items[i])
			return items
		}
		slices.Reverse(items)
		return []any{items, value[:i], append(slices.Clone(value), value[i])}[random.IntN(3)]
	}
	return []any{"other", int64(1), int64(12), nil, map[string]any{}, []any{}}[random.IntN(6)]
}

func TestALockAnswersAsItWouldOnTheWholeObjects(t *testing.T) {
	text, err := os.ReadFile("testdata/deployment.json")
	if err != nil {
		t.Fatal(err)
	}
	deployment, err := jsonvalue.Decode(text)
	if err != nil {
		t.Fatal(err)
	}
	options := []map[string]any{
		{}, {}, {"belay.dev/on-update": "warn"}, {"belay.dev/on-update": "ignore"},
		{"belay.dev/locked-fields": "spec.template.spec.containers[*].ports[protocol=TCP], spec.selector"},
		{
			"belay.dev/unlocked-fields": "spec.template.spec.containers[imagePullPolicy=IfNotPresent].env",
			"belay.dev/on-update":       "ignore",
		},
	}
	random := rand.New(rand.NewPCG(1, 2))
	l := &locks{authorizer: authorizerfactory.NewAlwaysAllowAuthorizer()}
	results := map[result]int{}
	for i := range 1500 {
		stored := jsonvalue.With(deployment, jsonvalue.With(options[i%len(options)], "true", lock.CreateOnlyAnnotation),
			"metadata", "annotations")
		proposed := stored
		for range 1 + random.IntN(3) {
			field := []string{"spec", "spec", "metadata", "status"}[random.IntN(4)]
			value := edited(random, proposed[field])
			// An API server sends no object whose metadata is not a map.
			if _, isMap := value.(map[string]any); isMap || field != "metadata" {
				proposed = jsonvalue.With(proposed, value, field)
			}
		}
		before, beforeErr := json.Marshal(stored)
		after, afterErr := json.Marshal(proposed)
		req := &admissionv1.AdmissionRequest{
			Name: "a", Operation: admissionv1.Update, OldObject: runtime.RawExtension{Raw: before},
			Object: runtime.RawExtension{Raw: after},
		}
		whole := lock.Request{Object: refOf(req), Stored: stored, Proposed: proposed}

		got, gotErr := l.validate(t.Context(), req)
		want, wantErr := l.verdict(t.Context(), req, whole)
		if err := errors.Join(beforeErr, afterErr, gotErr, wantErr); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%s\nto %s\ngets %+v, %v; want %+v", before, after, got, err, want)
		}
		results[got.result()]++

		var wantPatch []byte
		if restored, _ := l.judge.Mutate(whole); restored != nil {
			wantPatch, wantErr = jsonvalue.Patch(proposed, restored)
		}
		got, gotErr = l.mutate(t.Context(), req)
		if err := errors.Join(gotErr, wantErr); err != nil || string(got.patch) != string(wantPatch) {
			t.Fatalf("%s\nto %s\ngets the patch %s, %v; want %s", before, after, got.patch, err, wantPatch)
		}
		results[got.result()]++
	}
	if min(results[resultRefused], results[resultWarned], results[resultPatched]) < 100 {
		t.Errorf("too few of some result: %v", results)
	}
}
