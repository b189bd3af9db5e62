package manifest

import (
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func rewrite(t interface{ Fatal(...any) }, text string) string {
	docs, err := new(Reader).Objects("test", strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	var written []string
	for _, doc := range docs {
		text, err := TreeOf(doc, doc.Value.(map[string]any)).YAML()
		if err != nil {
			t.Fatal(err)
		}
		written = append(written, string(text))
	}
	return strings.Join(written, "---\n")
}

func TestManifestsAreWrittenAgainWithTheirComments(t *testing.T) {
	const pod = "kind: Pod\n\napiVersion:   v1 # core\nmetadata: {name: a}\n"
	for name, tc := range map[string]struct{ text, want string }{
		"as they were":      {pod + "---\n" + pod, pod + "---\n" + pod},
		"with a header":     {"# Licence\n---\n# Source: a\n" + pod, "# Licence\n# Source: a\n" + pod},
		"from Windows":      {strings.ReplaceAll(pod, "\n", "\r\n"), pod},
		"with no last line": {pod + "text: |\n  a", pod + "text: |\n  a\n"},
		"out of a List": {
			"kind: List\nitems:\n- kind: Pod # first\n  apiVersion: v1\n  metadata: &m {name: a}\n- {kind: Job, " +
				"apiVersion: v1, metadata: *m}\n",
			"kind: Pod # first\napiVersion: v1\nmetadata: {name: a}\n---\n{kind: Job, apiVersion: v1, metadata: " +
				"{name: a}}\n",
		},
		"folded and empty": {
			"%YAML 1.1\n---\n" + pod + "map: {a: }\ntext: >-\n  a\n    b\n  c",
			"kind: Pod\napiVersion: v1 # core\nmetadata: {name: a}\nmap: {a: null}\ntext: |-\n  a\n    b\n  c\n",
		},
		"out of JSON": {
			`{"kind": "Pod", "apiVersion": "v1", "metadata": {"name": "no"}}` + "\n",
			"kind: Pod\napiVersion: v1\nmetadata:\n  name: \"no\"\n",
		},
	} {
		if got := rewrite(t, tc.text); got != tc.want {
			t.Errorf("%s: got:\n%s\nwant:\n%s", name, got, tc.want)
		}
	}
}

func TestAnyTextThatIsWrittenIsReadBack(t *testing.T) {
	pieces := rapid.SampledFrom([]string{
		"a", " ", "\n", "\r", "\t", "---", "#", ":", "-", "on", "1", "0x", "~", "<<", "=", "'", `"`, "|", "\x1b",
		"\u0085", "\u2028", "\ufeff", "é",
	})
	text := rapid.Map(rapid.SliceOfN(pieces, 0, 5), func(parts []string) string { return strings.Join(parts, "") })
	for seed := range 3000 {
		object := map[string]any{text.Example(seed): []any{text.Example(seed + 1)}, "value": text.Example(seed + 2)}
		written, err := TreeOf(Document{}, object).YAML()
		if err != nil {
			t.Fatal(err)
		}
		docs, err := new(Reader).Documents("test", strings.NewReader(string(written)))
		if err != nil || len(docs) != 1 || !reflect.DeepEqual(docs[0].Value, any(object)) {
			t.Fatalf("%q was written as %q, and read with the error %v", object, written, err)
		}
	}
}
