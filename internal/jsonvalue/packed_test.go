package jsonvalue

import (
	"math"
	"reflect"
	"strings"
	"testing"
)

func TestPackingLosesNothing(t *testing.T) {
	object := map[string]any{
		"": nil, "true": true, "false": false, "empty": "", "text": "é\x00世界", strings.Repeat("k", 300): "long key",
		"numbers": []any{int64(0), int64(-1), int64(math.MaxInt64), int64(math.MinInt64), 0.5, 1.0, -1e300},
		"nested":  []any{[]any{}, map[string]any{}, []any{nil, map[string]any{"a": []any{"b"}}}},
	}
	packed := Pack(object)
	if got := packed.Unpack(); !reflect.DeepEqual(got, object) {
		t.Errorf("got %v, want %v", got, object)
	}
	for key, want := range object {
		if got, found := packed.Field(key); !found || got != Pack(want) {
			t.Errorf("the field %q is %q, want %v", key, got, want)
		}
	}
	for _, key := range []string{"a", "tru", "truer", "zzz"} {
		if _, found := packed.Field(key); found {
			t.Errorf("the field %q was found", key)
		}
	}
}
