package jsonvalue

import (
	"math"
	"testing"
)

func TestMayHaveGrownMissesNoGrowth(t *testing.T) {
	for seed := range 2000 {
		shared := objects(2).Example(3 * seed)
		before := map[string]any{"a": shared, "b": []any{shared, values(3).Example(3*seed + 1)}}
		added := values(3).Example(3*seed + 2)
		for _, after := range []map[string]any{
			With(before, added, "a", "b"), With(before, []any{added, shared, added}, "b"), With(before, before, "c"),
			With(before, []any{shared, added}, "b"), With(before, added, "a"),
		} {
			growth := Count(after, math.MaxInt32) - Count(before, math.MaxInt32)
			if growth > 0 && !MayHaveGrown(before, after, growth-1) {
				t.Fatalf("%v has %d more values than %v", after, growth, before)
			}
		}
		if MayHaveGrown(before, With(before, "new", "c"), 1) {
			t.Fatalf("what is shared with %v counts as growth", before)
		}
	}
}
