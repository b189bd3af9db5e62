package lock

import (
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestPathsAreReadAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string][]string{
		"spec.selector, data['tls.key']":               {"spec.selector", "data['tls.key']"},
		"spec.containers[name=app].image":              {"spec.containers[name=app].image"},
		"spec.ports[*].port,":                          {"spec.ports[*].port"},
		" .spec.replicas\r\n\tdata.a \n":               {"spec.replicas", "data.a"},
		`data["a,b"], data['plain'], data.*`:           {"data['a,b']", "data.plain", "data[*]"},
		`env[ name = "A B" ].value, args[0]`:           {"env[name='A B'].value", "args[0]"},
		`data["it's"], images[ref=example.com/a:1]`:    {`data["it's"]`, "images[ref=example.com/a:1]"},
		"metadata.labels['app.kubernetes.io/part-of']": {"metadata.labels['app.kubernetes.io/part-of']"},
		" , ": nil,
	} {
		paths, err := ParsePaths(text)
		var got []string
		for _, path := range paths {
			got = append(got, path.String())
		}
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%q: error %v, difference:\n%s", text, err, diff)
		}
	}
}

func TestABadPathIsRefusedWithItsCause(t *testing.T) {
	for text, want := range map[string]string{
		"spec..replicas":                         "want a field name",
		"spec.":                                  "want a field name",
		"$.spec":                                 "want a field name",
		"/spec/replicas":                         "want a field name",
		`["spec.a", "spec.b"]`:                   `want a closing "]"`,
		"data['a":                                "want a closing quote",
		"data['a'":                               `want a closing "]"`,
		"data[a]":                                "want ['key'], [key=value], [*] or an index",
		"args[-1]":                               "want ['key'], [key=value], [*] or an index",
		"env[name=]":                             `want a value after "="`,
		"spec.a spec.b":                          "want a comma between paths",
		"metadata.labels.app.kubernetes.io/name": "brackets around a key",
		strings.Repeat("a.", maxSteps) + "a":     "more than 32 steps",
		strings.Repeat("a,", maxPaths+1):         "more than 128 paths",
	} {
		if _, err := ParsePaths(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got error %v, want %q", text, err, want)
		}
	}
}

func FuzzAPathSurvivesBeingPrinted(f *testing.F) {
	for _, seed := range []string{"a.b[*].c, d['e.f']", `a["\n'"][b='c d'][3]`, ".a\n*", "a[", "a['\xff']", "['']"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		paths, _ := ParsePaths(text)
		for _, path := range paths {
			again, err := ParsePath(path.String())
			if err != nil || !reflect.DeepEqual(again, path) {
				t.Fatalf("%#v prints as %s, which reads as %#v, %v", path, path, again, err)
			}
		}
	})
}
