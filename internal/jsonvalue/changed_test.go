package jsonvalue

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
)

// decodeSparse turns the result of DecodeDifferences into two objects that lack what is the same in both.
func decodeSparse(beforeText, afterText []byte) (before, after map[string]any, err error) {
	before, after, others, err := DecodeDifferences(beforeText, afterText)
	for _, other := range others {
		before[other.Key], after[other.Key] = sparseValues(other)
	}
	return before, after, err
}

func sparseValues(d Difference) (before, after any) {
	if d.Inner == nil {
		return d.Before, d.After
	}
	if last := d.Inner[len(d.Inner)-1]; last.IsItem {
		beforeItems, afterItems := make([]any, last.Index+1), make([]any, last.Index+1)
		for _, item := range d.Inner {
			beforeItems[item.Index], afterItems[item.Index] = sparseValues(item)
		}
		return beforeItems, afterItems
	}
	beforeFields, afterFields := map[string]any{}, map[string]any{}
	if d.IsNamed {
		beforeFields["name"], afterFields["name"] = d.Key, d.Key
	}
	for _, field := range d.Inner {
		beforeFields[field.Key], afterFields[field.Key] = sparseValues(field)
	}
	return beforeFields, afterFields
}

func FuzzDecodeChangedLeavesOutOnlyWhatIsTheSame(f *testing.F) {
	f.Add([]byte(`{"metadata":{"name":"a","managedFields":[1]},"a":[1],"b":1,"status":1}`),
		[]byte(`{"metadata":{"name":"a"},"a":[1],"b":2,"c":{}}`))
	f.Add([]byte(` { "a\u0062" : "<" , "d": 1, "d": 2 } `), []byte(`{"ab":"\u003c","d":1}`))
	f.Add([]byte(``), []byte(`{"metadata":7,"spec":{"managedFields":1}}`))
	f.Add([]byte(`{"a":`), []byte(`[1]`))
	f.Add([]byte(`{"a":{"b":[1,{"c":1,"c":2}],"d":1},"e":"x"}`),
		[]byte(`{"a":{"b":[12,{"c":3,"c":2}], "d":1},"e":"x"}`))
	f.Add([]byte(`{"status":[{"t":"1\"]"},{"t":"a"},"x",1],"a":1}`),
		[]byte(`{"status":[{"t":"1\\"},{"t":"}b"},"y",[2]],"a":2}`))
	f.Fuzz(func(t *testing.T, beforeText, afterText []byte) {
		before, after, err := DecodeChanged(beforeText, afterText)
		sparseBefore, sparseAfter, sparseErr := decodeSparse(beforeText, afterText)
		wantBefore, beforeErr := Decode(beforeText)
		wantAfter, afterErr := Decode(afterText)
		delete(At[map[string]any](wantBefore, "metadata"), "managedFields")
		delete(At[map[string]any](wantAfter, "metadata"), "managedFields")
		if beforeErr != nil || afterErr != nil || len(beforeText) > 0 && wantBefore == nil ||
			len(afterText) > 0 && wantAfter == nil {
			return
		}
		wantBefore, wantAfter = Without(wantBefore, "status"), Without(wantAfter, "status")
		if sparseErr != nil || Equal(sparseBefore, sparseAfter) != Equal(wantBefore, wantAfter) {
			t.Fatalf("the differences are %v and %v, %v", sparseBefore, sparseAfter, sparseErr)
		}
		for key, value := range wantBefore {
			other, inBoth := wantAfter[key]
			if _, kept := before[key]; !kept && inBoth && key != "metadata" && Equal(value, other) {
				delete(wantBefore, key)
				delete(wantAfter, key)
			}
		}
		if err != nil || !Equal(before, wantBefore) || !Equal(after, wantAfter) {
			t.Fatalf("got %v and %v, %v; want %v and %v", before, after, err, wantBefore, wantAfter)
		}
	})
}

// differences lists where two values differ, down to where their shapes part.
func differences(path string, a, b any) (paths []string) {
	aMap, _ := a.(map[string]any)
	bMap, _ := b.(map[string]any)
	aList, _ := a.([]any)
	bList, _ := b.([]any)
	switch {
	case Equal(a, b):
	case aMap != nil && bMap != nil:
		for _, key := range []string{"metadata", "spec", "name", "a", "b", "c", "b/~"} {
			aValue, inA := aMap[key]
			bValue, inB := bMap[key]
			if paths = append(paths, differences(path+"."+key, aValue, bValue)...); inA != inB {
				paths = append(paths, path+"+"+key)
			}
		}
	case len(aList) > 0 && len(aList) == len(bList):
		for i := range aList {
			item, _ := aList[i].(map[string]any)
			paths = append(paths, differences(fmt.Sprintf("%s[%d:%s]", path, i, At[string](item, "name")), aList[i],
				bList[i])...)
		}
	default:
		paths = []string{path}
	}
	return paths
}

func TestDecodingTwoVersionsTogetherLosesNoDifference(t *testing.T) {
	for seed := range 3000 {
		kept, old, changed := values(2).Example(3*seed), values(seed%3).Example(3*seed+1),
			values(seed%3).Example(3*seed+2)
		version := func(value any, indent string) (map[string]any, []byte) {
			part := map[string]any{
				"a": kept, "b": []any{kept, map[string]any{"a": value, "b": kept, "name": "n"}, value, kept}, "c": kept,
			}
			object := map[string]any{"metadata": part, "spec": part}
			// What is skipped differs too, and is followed by what is not.
			text, err := json.MarshalIndent(With(object, part, "metadata", "managedFields"), "", indent)
			if err != nil {
				t.Fatal(err)
			}
			return object, text
		}
		wantBefore, beforeText := version(old, "")
		wantAfter, afterText := version(changed, []string{"", "", "", " "}[seed%4])
		before, after, err := DecodeChanged(beforeText, afterText)
		if err != nil || !Equal(old, changed) && (!Equal(before, wantBefore) || !Equal(after, wantAfter)) {
			t.Fatalf("%s and %s give %v and %v, %v", beforeText, afterText, before, after, err)
		}
		before, after, err = decodeSparse(beforeText, afterText)
		if got, want := differences("", before, after), differences("", wantBefore, wantAfter); err != nil ||
			!slices.Equal(got, want) || !Equal(after["metadata"], wantAfter["metadata"]) {
			t.Fatalf("%s and %s differ at %v, %v; want %v", beforeText, afterText, got, err, want)
		}
	}
}
