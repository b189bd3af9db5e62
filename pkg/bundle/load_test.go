package bundle_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/belay-k8s/belay/pkg/bundle"
)

const (
	first  = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n  text: |\n    é/😀\n    ---\n"
	second = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: b}\n"
	clean  = first + "---\n" + second

	firstJSON = `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"text": ` +
		`"\u00e9\/\ud83d\ude00\n---\n"}}`
	secondJSON = `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "b"}}`
)

func loadText(text string) ([]bundle.Object, error) {
	return bundle.Load(bundle.Input{Paths: []string{"-"}, Stdin: strings.NewReader(text)})
}

func utf16(order unicode.Endianness, text string) string {
	encoded, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
	return encoded
}

func writeFiles(t *testing.T, files map[string]string) string {
	t.Helper()
	folder := t.TempDir()
	for name, text := range files {
		path := filepath.Join(folder, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700),
			os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return folder
}

func TestInputAsPeopleSaveItGivesTheSameObjects(t *testing.T) {
	want, err := loadText(clean)
	if err != nil {
		t.Fatal(err)
	}
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	for name, tc := range map[string]struct {
		text  string
		lines [2]int
	}{
		"clean":                   {clean, [2]int{1, 9}},
		"CRLF":                    {crlf, [2]int{1, 9}},
		"byte-order mark":         {"\ufeff" + clean, [2]int{1, 9}},
		"joined files with marks": {"\ufeff" + first + "---\n\ufeff" + second, [2]int{1, 9}},
		"UTF-16 from PowerShell":  {utf16(unicode.LittleEndian, crlf), [2]int{1, 9}},
		"big-endian UTF-16":       {utf16(unicode.BigEndian, clean), [2]int{1, 9}},
		"helm template": {
			"---\n# Source: a.yaml\n" + first + "---\n# Source: empty.yaml\n\n---\n---  # b\n" + second + "---",
			[2]int{3, 15},
		},
		"directive and end marks": {"%YAML 1.1\n---\n" + first + "...\n---\n" + second + "...\n", [2]int{3, 12}},
		"a JSON stream":           {firstJSON + "\n\t" + secondJSON, [2]int{1, 2}},
		"JSON between markers":    {"---\n" + firstJSON + "\n---\n" + secondJSON, [2]int{2, 4}},
		"a JSON array":            {"[\n" + firstJSON + ",\n" + secondJSON + "]", [2]int{2, 3}},
		"a List": {
			`{"kind": "List", "apiVersion": "v1", "items": [` + "\n" + firstJSON + ",\n\n" + secondJSON + "]}",
			[2]int{2, 4},
		},
		"a typed list": {
			first + "---\napiVersion: v1\nkind: ConfigMapList\nitems:\n- metadata: {name: b}\n", [2]int{1, 12},
		},
		"an empty List":        {clean + "---\napiVersion: v1\nkind: List\nitems:\n", [2]int{1, 9}},
		"a key repeated alike": {clean + "kind: ConfigMap\n", [2]int{1, 9}},
		"anchors and merges": {"kind: List\nbase: &base {apiVersion: v1, kind: ConfigMap, metadata: {name: b}}\n" +
			"items:\n" +
			"- <<: *base\n  metadata: {name: a}\n  data: {text: \"é/😀\\n---\\n\"}\n- *base\n", [2]int{4, 7}},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := loadText(tc.text)
			if err != nil || len(got) != 2 {
				t.Fatalf("got %d objects and error %v", len(got), err)
			}
			for i := range got {
				if !reflect.DeepEqual(got[i].Object, want[i].Object) || got[i].Source.Line != tc.lines[i] {
					t.Errorf("got %v at line %d, want %v at line %d", got[i].Object, got[i].Source.Line, want[i].Object,
						tc.lines[i])
				}
			}
		})
	}
}

func TestValuesMeanWhatTheyMeanToKubectl(t *testing.T) {
	text := second + `spec:
  values: [yes, "yes", No, on, ~, 0644, 0o17, 0x1f, 1_000, 1.0, 1.5, 1e3, 9007199254740993, 18446744073709551615,
    2024-01-02, 2024-01-02T03:04:05Z, "1", !!str 12, !!binary aGk=, 1:30, "", =]
  80: port
  on: key
`
	var want map[string]any
	if err := utilyaml.Unmarshal([]byte(text), &want); err != nil {
		t.Fatal(err)
	}
	got, err := loadText(text)
	if err != nil {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(got[0].Object, want) {
		t.Errorf("got  %#v\nwant %#v", got[0].Object, want)
	}
}

func aliasBomb() string {
	text := second + "l0: &l0 [x, x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 10; i++ {
		text += fmt.Sprintf("l%d: &l%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*l%d,", i-1), 10))
	}
	return text
}

func TestUnreadableInputNamesItsLineAndCause(t *testing.T) {
	for name, tc := range map[string]struct{ text, want string }{
		"nothing": {"# only a comment\n---\n", "no objects in <stdin>"},
		"bad syntax": {
			clean + "data: a: b\n", "<stdin>:12: not valid YAML or JSON: mapping values are not allowed",
		},
		"an open bracket": {
			clean + "data: {a: b\n", "<stdin>:12: not valid YAML or JSON: did not find expected ',' or '}'",
		},
		"tabs": {
			clean + "data:\n\ta: b\n",
			"<stdin>:13: not valid YAML or JSON: found character that cannot start any token; indent with spaces",
		},
		"a no-break space": {"apiVersion:\u00a0v1\nkind: Pod\n", "replace the no-break space"},
		"a Markdown fence": {
			"```yaml\n" + second + "```\n", "<stdin>:1: not valid YAML or JSON: found character that cannot start " +
				"any token; take out the Markdown fence",
		},
		"a comment in JSON": {"// ours\n{\n\"kind\": \"Pod\"}", "JSON has no comments"},
		"cut-off JSON":      {firstJSON[:40], "<stdin>:1: not valid YAML or JSON"},
		"Latin-1":           {second + "data: {a: caf\xe9}\n", "<stdin>:4: this is not UTF-8 text"},
		"a missing marker": {
			first + second, `<stdin>:10: the key "metadata" is set twice, to different values; is a --- line missing`,
		},
		"a duplicate object": {
			clean + "---\n" + second, "<stdin>:13: ConfigMap b is declared twice: first at <stdin>:9",
		},
		"no kind": {
			first + "---\napiVersion: v1\n", "<stdin>:9: this is not a Kubernetes object: it has no kind",
		},
		"a late merge": {
			second + "a: &a {x: 1}\nb:\n  x: 2\n  <<: *a\n", `<stdin>:7: kubectl lets this << override the key "x"`,
		},
		"plain text": {"hello\n", "<stdin>:1: this is not a Kubernetes object"},
		"no name": {
			"apiVersion: v1\nkind: Pod\n", "<stdin>:1: this object of kind \"Pod\" has neither metadata.name nor",
		},
		"a namespace of no": {
			"apiVersion: v1\nkind: Pod\nmetadata: {name: a, namespace: no}\n",
			"metadata.namespace is not text: put it in quotes",
		},
		"a template": {
			second + "data: {{ .Values.data }}\n", "<stdin>:4: a key must be text; if this is a {{ template }}",
		},
		"a kustomization": {
			"apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n", "build its folder with -k",
		},
		"a starred password": {
			second + "data:\n  a: *hunter2\n", "<stdin>:5: not valid YAML or JSON: an alias names no anchor",
		},
		"a tagged password": {second + "data:\n  a: !hunter2\n", "<stdin>:5: YAML tags are not supported"},
		"an alias bomb": {
			aliasBomb(), "<stdin>:8: what this document's aliases expand to is over the limit of 100000 values",
		},
		"an alias of itself": {second + "data: &a [*a]\n", "<stdin>:4: the nesting is over the limit"},
		"a very big document": {
			clean + "# " + strings.Repeat("x", 16<<20), "<stdin>:8: this document is over the limit of 16 MiB",
		},
		"very big input": {
			second + strings.Repeat("x", 64<<20), "<stdin>:4: the input is over the limit of 64 MiB",
		},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := loadText(tc.text)
			if !errors.As(err, new(*bundle.InputError)) || !strings.Contains(err.Error(), tc.want) ||
				strings.Contains(err.Error(), "hunter2") {
				t.Errorf("got %v, want an InputError with %q", err, tc.want)
			}
		})
	}
}

func TestAFolderGivesItsManifestsAndWithRecursiveThoseBelow(t *testing.T) {
	folder := writeFiles(t, map[string]string{
		"a.YML": first, "README.md": "text", "._a.yaml": "\x00", "below/b.json": secondJSON,
	})
	for recursive, want := range map[bool]int{false: 1, true: 2} {
		got, err := bundle.Load(bundle.Input{Paths: []string{folder}, Recursive: recursive})
		if err != nil || len(got) != want {
			t.Errorf("recursive=%v: got %d objects and error %v, want %d", recursive, len(got), err, want)
		}
	}
}

func TestAKustomizationsObjectsAreTracedToTheirManifests(t *testing.T) {
	folder := writeFiles(t, map[string]string{
		"base/kustomization.yaml": utf16(unicode.LittleEndian, "resources: [maps.yaml]\n"),
		"base/maps.yaml":          utf16(unicode.LittleEndian, clean),
		"live/kustomization.yaml": "resources: [../base]\nnameSuffix: -x\nconfigMapGenerator: [{name: made, files: " +
			"[data.yaml], options: {disableNameSuffixHash: true}}]\n",
		"live/data.yaml": "a: b\r\n",
	})
	objects, err := bundle.Load(bundle.Input{Kustomization: filepath.Join(folder, "live")})
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, o := range objects {
		got = append(got, fmt.Sprintf("%s %s %v %q", o.GetName(), strings.TrimPrefix(o.Source.String(), folder),
			o.Object["metadata"], o.Object["data"]))
	}
	want := []string{
		`a-x /base/maps.yaml:1 map[name:a-x] map["text":"é/😀\n---\n"]`,
		`b-x /base/maps.yaml:9 map[name:b-x] %!q(<nil>)`,
		`made-x /live/kustomization.yaml:1 map[name:made-x] map["data.yaml":"a: b\r\n"]`,
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestABadFileInAKustomizationIsNamedWithItsLine(t *testing.T) {
	for text, want := range map[string]string{
		clean + "data: a: b\n": "maps.yaml:12: not valid YAML",
		aliasBomb():            "maps.yaml:8: what this document's aliases",
	} {
		folder := writeFiles(t, map[string]string{"kustomization.yaml": "resources: [maps.yaml]\n", "maps.yaml": text})
		if _, err := bundle.Load(bundle.Input{Kustomization: folder}); err == nil ||
			!strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestTheLastLineIsEndedAsKubectlEndsIt(t *testing.T) {
	got, err := loadText(second + "text: |\n  a")
	if err != nil || got[0].Object["text"] != "a\n" {
		t.Errorf("got %v and the error %v", got, err)
	}
}

func TestAFailedKustomizationQuotesNoSecret(t *testing.T) {
	const secret = "{apiVersion: v1, kind: Secret, metadata: {name: s}}"
	for want, files := range map[string]map[string]string{
		"expected key=value": {"kustomization.yaml": "secretGenerator: [{name: s, literals: [hunter2]}]"},
		"invalid utf8": {
			"kustomization.yaml":      "resources: [base]",
			"base/kustomization.yaml": "secretGenerator: [{name: s, envs: [e.env]}]", "base/e.env": "PW=hunter2\xe9\n",
		},
		"unable to parse": {
			"kustomization.yaml": "resources: [s.yaml]\npatches: [{target: {kind: Secret}, patch: 'stringData: {pw: " +
				"hunter2}'}]", "s.yaml": secret,
		},
		"missing.yaml": {"kustomization.yaml": "resources: [s.yaml, missing.yaml]", "s.yaml": secret},
	} {
		_, err := bundle.Load(bundle.Input{Kustomization: writeFiles(t, files)})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") ||
			strings.Contains(err.Error(), "104 117") {
			t.Errorf("got %v, want %q and no value", err, want)
		}
	}
}
