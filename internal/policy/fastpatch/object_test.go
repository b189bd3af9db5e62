package fastpatch

import (
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"k8s.io/apiserver/pkg/cel/mutation/dynamic"
)

// Without the private field, mutations would still be right, so no other test would notice.
func TestAnObjectsFieldsCanBeReadUnconverted(t *testing.T) {
	want := map[string]ref.Val{"a": types.Int(1)}
	got, ok := unconvertedFields(dynamic.NewObjectVal(types.NewObjectType("Object"), want))
	if !ok || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %t: ObjectVal has changed in k8s.io/apiserver", got, ok)
	}
}

// A generator gives an object at most one key that is not a string. With more, the text of the API server's error
// would depend on the order of a Go map.
type generator struct {
	*rand.Rand
	hasWrongKey bool
}

func randomObject(random *generator, typeName string, depth int) *dynamic.ObjectVal {
	if random.IntN(20) == 0 {
		typeName = "Object.wrong"
	}
	fields := map[string]ref.Val{}
	for _, key := range []string{"a", "b"}[:random.IntN(3)] {
		fields[key] = randomValue(random, typeName+"."+key, depth)
	}
	return dynamic.NewObjectVal(types.NewObjectType(typeName), fields)
}

func randomValue(random *generator, typeName string, depth int) ref.Val {
	adapter := types.DefaultTypeAdapter
	leaves := []ref.Val{
		types.String("a"), types.Int(1), types.Double(2), types.True, types.Uint(1), types.NullValue, types.Bytes("a"),
		adapter.NativeToValue(map[string]any{"a": []any{}}), adapter.NativeToValue([]any{"a"}),
		types.NewRefValList(adapter, nil),
	}
	if depth == 0 {
		return leaves[random.IntN(len(leaves))]
	}
	next := func() ref.Val { return randomValue(random, typeName, random.IntN(depth)) }
	switch random.IntN(6) {
	case 0:
		return types.NewRefValList(adapter, []ref.Val{next(), next()})
	case 1:
		return types.NewRefValList(adapter, []ref.Val{next()}).Add(types.NewRefValList(adapter, []ref.Val{next()}))
	case 2:
		var key ref.Val = types.String("a")
		if !random.hasWrongKey && random.IntN(5) == 0 {
			key, random.hasWrongKey = types.Int(1), true
		}
		return types.NewRefValMap(adapter, map[ref.Val]ref.Val{key: next()})
	}
	return randomObject(random, typeName, depth-1)
}

func TestAnObjectsFieldsAgreeWithTheAPIServer(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	outcomes := map[bool]int{}
	for i := range 5000 {
		object := randomObject(&generator{Rand: random}, "Object", 3)
		got, ok := fieldsOf(object)
		if want, wantOK := checkedValue(object); ok != wantOK || ok && !reflect.DeepEqual(got, want) {
			t.Fatalf("object %d gives %#v, %t; want %#v, %t", i, got, ok, want, wantOK)
		}
		outcomes[ok]++
	}
	if min(outcomes[true], outcomes[false]) < 100 {
		t.Errorf("too few of some outcome: %v", outcomes)
	}
}
