package manifest

import (
	"errors"
	"reflect"
	"strings"
	"testing"
)

func FuzzAFileIsRefusedByNameOrSurvivesBeingWrittenAgain(f *testing.F) {
	for _, seed := range []string{
		"", "# only a comment\n---\n", "a: 1\n---\nb: [2, 3.5, null]\n...\n", "%YAML 1.1\n---\na: on\n",
		"\ufeffa: b\r\nc: |\r\n  d\r\n",
		"\xff\xfea\x00:\x00 \x001\x00", `{"a": "\ud83d\ude00"} {"b": 9007199254740993}`,
		"a: &x {b: 1}\nc: {<<: *x, d: *x}\n", "a: &x [*x]\n",
		"a: >-\n  b\n   c\n", "a: 1\na: 2\n", "a:\n\tb: 1\n", "a: *secret\n", "--- {a: }\n", "? [a]\n: b\n",
		"kind: List\nitems:\n- {kind: Pod, apiVersion: v1, metadata: {name: a}}\n",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		docs, err := new(Reader).Documents("file", strings.NewReader(text))
		objects, objectsErr := new(Reader).Objects("file", strings.NewReader(text))
		for _, err := range []error{err, objectsErr} {
			if fault, ok := errors.AsType[*Error](err); err != nil && (!ok || fault.File != "file") {
				t.Fatalf("the error %q does not name the file", err)
			}
		}
		for _, doc := range append(docs, objects...) {
			object, ok := doc.Value.(map[string]any)
			if !ok {
				continue
			}
			for _, edited := range []bool{false, true} {
				tree := TreeOf(doc, object)
				tree.Edited = edited
				written, err := tree.YAML()
				if err != nil {
					t.Fatal(err)
				}
				again, err := new(Reader).Documents("again", strings.NewReader(string(written)))
				if err != nil || len(again) != 1 || !reflect.DeepEqual(again[0].Value, doc.Value) {
					t.Fatalf("%#v was written as %q (edited: %v), and read as %#v, %v", object, written, edited, again,
						err)
				}
			}
		}
	})
}
