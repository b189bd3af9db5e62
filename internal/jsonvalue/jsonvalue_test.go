package jsonvalue

import (
	"bytes"
	"encoding/json"
	"reflect"
	"testing"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"pgregory.net/rapid"
)

func mustDecode(t interface{ Fatal(...any) }, text string) map[string]any {
	object, err := Decode([]byte(text))
	if err != nil {
		t.Fatal(text, err)
	}
	return object
}

func FuzzDecodeAgreesWithKubernetes(f *testing.F) {
	for _, seed := range []string{
		`null`, `{}`, `[]`, `1`, `{"a":1} x`, `{"a":[1,}`, `{"a":`, `{"a":[`, `{"a":1,"a":{"b":null}}`,
		`{"big":9007199254740993,"min":-9223372036854775808,"past":9223372036854775808,"f":1.0,"e":1e3,"z":-0}`,
		`{"huge":1e999}`, `{"a":{]`, `{1}`, `{"a":]}`,
		`{"metadata":{"managedFields":[{"k:\"]\\":"}"}],"a" : [ 1 , true ]}}`, `{"s":"\u00e9\ud83d\ude00\ud83d\n"}`,
		"{\"s\":\"\xff\"}",
		`{"metadata":{"name":"a","managedFields":[{"x":1}]},"spec":{"metadata":{"managedFields":1}}}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		original := bytes.Clone(text)
		var want map[string]any
		wantErr := kjson.Unmarshal(text, &want)
		got, err := Decode(text)
		if len(text) > 0 && (err != nil) != (wantErr != nil) {
			t.Fatalf("error = %v, but Kubernetes has %v", err, wantErr)
		}
		if !bytes.Equal(text, original) {
			t.Fatalf("the input became %q", text)
		}
		if err != nil {
			_, _ = DecodeLean(text) // It must end, and not panic.
			return
		}
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("got %#v, want %#v", got, want)
		}
		delete(At[map[string]any](want, "metadata"), "managedFields")
		if lean, err := DecodeLean(text); err != nil || !reflect.DeepEqual(lean, want) {
			t.Fatalf("lean = %#v, %v, want %#v", lean, err, want)
		}
	})
}

func TestPatchTouchesOnlyWhatDiffers(t *testing.T) {
	for _, test := range []struct{ name, before, after, want string }{
		{"a number in another form is no change", `{"a":1.0,"b":9007199254740993}`, `{"a":1,"b":9007199254740993}`, ``},
		{
			"neighbouring large integers differ", `{"a":9007199254740992}`, `{"a":9007199254740993}`,
			`[{"op":"replace","path":"/a","value":9007199254740993}]`,
		},
		{"keys are escaped", `{"m":{"a/b~":1}}`, `{"m":{}}`, `[{"op":"remove","path":"/m/a~1b~0"}]`},
		{"null is a value", `{}`, `{"a":null}`, `[{"op":"add","path":"/a","value":null}]`},
		{"an item put first moves no other", `{"l":[{"name":"a","v":1}]}`, `{"l":[{"name":"b"},{"name":"a","v":2}]}`,
			`[{"op":"add","path":"/l/0","value":{"name":"b"}},{"op":"replace","path":"/l/1/v","value":2}]`},
		{
			"an item taken from the middle moves no other", `{"l":[1,2,3]}`, `{"l":[1,3]}`,
			`[{"op":"remove","path":"/l/1"}]`,
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			if got, err := Patch(mustDecode(t, test.before), mustDecode(t, test.after)); err != nil ||
				string(got) != test.want {
				t.Errorf("got %s, %v, want %s", got, err, test.want)
			}
		})
	}
}

func objects(depth int) *rapid.Generator[map[string]any] {
	return rapid.MapOf(rapid.SampledFrom([]string{"name", "a", "b/~"}), values(depth))
}

func values(depth int) *rapid.Generator[any] {
	scalars := rapid.SampledFrom([]any{nil, true, "x", "y", int64(1), int64(1<<53 + 1), 0.5})
	if depth == 0 {
		return scalars
	}
	return rapid.OneOf(scalars, objects(depth-1).AsAny(), rapid.SliceOfN(values(depth-1), 0, 4).AsAny())
}

func TestPatchLeadsFromOneObjectToTheOther(t *testing.T) {
	for seed := range 2000 {
		before, after := objects(3).Example(2*seed), objects(3).Example(2*seed+1)
		patch, err := Patch(before, after)
		text, _ := json.Marshal(before)
		if patch != nil {
			operations, _ := jsonpatch.DecodePatch(patch)
			text, err = operations.Apply(text)
		}
		if err != nil || !Equal(mustDecode(t, string(text)), after) {
			t.Fatalf("%v with %s gives %s, %v, want %v", before, patch, text, err, after)
		}
	}
}
