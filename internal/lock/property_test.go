package lock

import (
	"flag"
	"maps"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	"pgregory.net/rapid"

	"github.com/belay-k8s/belay/internal/jsonvalue"
)

// TestMain fixes the seed. Flags on the command line are read later, so -rapid.seed still picks another.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "5000", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

var (
	someKey    = rapid.SampledFrom([]string{"a", "b", "c.d"})
	someScalar = rapid.SampledFrom([]any{"x", "y", true, int64(1), int64(1<<53 + 1), int64(1 << 53), 0.5})
)

// someMap draws maps, lists of named items and lists of scalars. None is empty.
func someMap(t *rapid.T, depth int) map[string]any {
	fields := map[string]any{}
	for range rapid.IntRange(1, 3).Draw(t, "size") {
		key := someKey.Draw(t, "key")
		switch shape := rapid.IntRange(0, 3).Draw(t, "shape"); {
		case depth == 0 || shape == 0:
			fields[key] = someScalar.Draw(t, "scalar")
		case shape == 1:
			fields[key] = someMap(t, depth-1)
		case shape == 2:
			fields[key] = rapid.SliceOfN(someScalar, 1, 3).Draw(t, "scalars")
		default:
			var items []any
			for _, name := range rapid.SliceOfNDistinct(rapid.SampledFrom([]string{"p", "q", "r"}), 1, 3,
				rapid.ID).Draw(t, "names") {
				items = append(items, jsonvalue.With(someMap(t, depth-1), name, "name"))
			}
			fields[key] = items
		}
	}
	return fields
}

// The oracle knows a leaf by its address: for each step down, every way to write it in a path.
type (
	address [][]string
	leaf    struct {
		address address
		value   any
		change  func(any)
	}
)

func leaves(value any, at address, change func(any)) (found []leaf) {
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if key != "name" {
				found = append(found, leaves(value[key], append(slices.Clip(at), []string{"['" + key + "']", "[*]"}),
					func(v any) { set(value, key, v) })...)
			}
		}
	case []any:
		for i, item := range value {
			ways := []string{"[" + strconv.Itoa(i) + "]", "[*]"}
			if fields, ok := item.(map[string]any); ok {
				ways = append(ways, "[name="+fields["name"].(string)+"]")
			}
			found = append(found, leaves(item, append(slices.Clip(at), ways), func(v any) { value[i] = v })...)
		}
	default:
		found = []leaf{{at, value, change}}
	}
	return found
}

type spelledPaths [][]string

func somePaths(t *rapid.T, among []leaf) (spelled spelledPaths, parsed []Path) {
	for range rapid.IntRange(0, 3).Draw(t, "paths") {
		at := among[rapid.IntRange(0, len(among)-1).Draw(t, "leaf")].address
		var steps []string
		for _, ways := range at[:rapid.IntRange(1, len(at)).Draw(t, "length")] {
			steps = append(steps, rapid.SampledFrom(ways).Draw(t, "step"))
		}
		path, err := ParsePath(strings.Join(steps, ""))
		if err != nil {
			t.Fatal(err)
		}
		spelled, parsed = append(spelled, steps), append(parsed, path)
	}
	return spelled, parsed
}

func (paths spelledPaths) cover(at address) bool {
	return slices.ContainsFunc(paths, func(steps []string) bool {
		return len(steps) <= len(at) && slices.EqualFunc(at[:len(steps)], steps, slices.Contains[[]string])
	})
}

func TestAChangeIsRefusedExactlyWhenItTouchesALockedField(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		stored := someMap(t, 3)
		proposed, want := runtime.DeepCopyJSON(stored), runtime.DeepCopyJSON(stored)
		inProposed, inWant := leaves(proposed, nil, nil), leaves(want, nil, nil)
		var lock Lock
		var locked, unlocked spelledPaths
		locked, lock.LockedFields = somePaths(t, inProposed)
		unlocked, lock.UnlockedFields = somePaths(t, inProposed)

		touched := false
		for _, i := range rapid.SliceOfNDistinct(rapid.IntRange(0, len(inProposed)-1), 0, 3, rapid.ID).Draw(t,
			"changed") {
			at, value := inProposed[i].address, someScalar.Draw(t, "value")
			if inMap := strings.HasPrefix(at[len(at)-1][0], "['"); inMap && rapid.Bool().Draw(t, "remove") {
				value = absent{}
			}
			inProposed[i].change(value)
			if (len(locked) == 0 || locked.cover(at)) && !unlocked.cover(at) {
				touched = touched || value != inProposed[i].value
			} else {
				inWant[i].change(value)
			}
		}

		restored, changes := lock.Restore(stored, proposed)
		if refused := len(changes) > 0; refused != touched {
			t.Fatalf("lock %v: from %v to %v, got changes %q, but touched is %v", lock, stored, proposed, changes,
				touched)
		}
		if !reflect.DeepEqual(restored, want) {
			t.Fatalf("lock %v: from %v to %v, restored %v, want %v", lock, stored, proposed, restored, want)
		}
		// Backwards, each removal is an addition.
		if refused := len(lock.Changes(proposed, stored)) > 0; refused != touched {
			t.Fatalf("lock %v: from %v to %v, refused is %v, but touched is %v", lock, proposed, stored, refused,
				touched)
		}
	})
}

func TestAfterAnIgnoredUpdateTheSameCheckPasses(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		// Two unrelated objects: items come, go and move, and values change their type.
		stored, proposed := someMap(t, 2), someMap(t, 2)
		annotations := map[string]any{CreateOnlyAnnotation: "true", OnUpdateAnnotation: "ignore"}
		for _, key := range []string{LockedFieldsAnnotation, UnlockedFieldsAnnotation} {
			var texts []string
			_, parsed := somePaths(t, append(leaves(stored, nil, nil), leaves(proposed, nil, nil)...))
			for _, path := range parsed {
				texts = append(texts, path.String())
			}
			if len(texts) > 0 {
				annotations[key] = strings.Join(texts, ", ")
			}
		}
		stored["metadata"], proposed["metadata"] = map[string]any{"annotations": annotations}, map[string]any{}
		if rapid.Bool().Draw(t, "keeps the annotations") {
			proposed["metadata"] = stored["metadata"]
		}
		req := Request{Stored: runtime.DeepCopyJSON(stored), Proposed: runtime.DeepCopyJSON(proposed)}

		restored, _ := Judge{}.Mutate(req)
		if !reflect.DeepEqual(req.Stored, stored) || !reflect.DeepEqual(req.Proposed, proposed) {
			t.Fatal("Mutate changed its arguments")
		}
		if restored != nil {
			req.Proposed = restored
		}
		if verdict, _ := (Judge{}).Validate(req, func() (bool, error) { return false, nil }); verdict.Refusal != "" {
			t.Fatalf("from %v to %v, restored as %v: %s", stored, proposed, restored, verdict.Refusal)
		}
		if again, warning := (Judge{}).Mutate(req); again != nil {
			t.Fatalf("a second pass was not idle: %s", warning)
		}
	})
}
