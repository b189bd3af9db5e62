package changes

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/belay-k8s/belay/internal/plugin/manifest"
)

const head = "apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: a}\n"

func TestOnlyDeclaredFieldsAreRewritten(t *testing.T) {
	for name, tc := range map[string]struct {
		declared, admitted, fields string
		want, wantManifest         string
	}{
		"an argument is added": {
			declared: "args: [a, b] # mine\n", admitted: "args: [a, c, b]", fields: `{"f:args": {}}`,
			want: "[{args[1] <nil> c}]", wantManifest: "args: [a, c, b] # mine\n",
		},
		"arguments are reordered": {
			declared: "args: [a, b]\n", admitted: "args: [b, a]", fields: `{"f:args": {}}`,
			want: "[{args [a b] [b a]}]", wantManifest: "args: [b, a]\n",
		},
		"an item of an atomic list is replaced whole": {
			declared: "rules: [{a: 1, b: 2}]\n", admitted: "rules: [{a: 1, c: 3}]", fields: `{"f:rules": {}}`,
			want: "[{rules[0].b 2 <nil>} {rules[0].c <nil> 3}]", wantManifest: "rules: [{a: 1, c: 3}]\n",
		},
		"keyed items only move": {
			declared: "ports: [{port: 1}, {port: 2}]\n", admitted: "ports: [{port: 2}, {port: 1}]",
			fields: `{"f:ports": {"k:{\"port\":1}": {}, "k:{\"port\":2}": {}}}`,
			want:   "[]", wantManifest: "ports: [{port: 1}, {port: 2}]\n",
		},
		"an item's key changes": {
			declared: "ports: [{port: 80}]\n", admitted: "ports: [{port: 8080}]",
			fields: `{"f:ports": {"k:{\"port\":80}": {}}}`,
			want:   "[{ports[port=8080].port 80 8080}]", wantManifest: "ports: [{port: 8080}]\n",
		},
		"a set gains a member": {
			declared: "tags: [a]\n", admitted: "tags: [b, a]", fields: `{"f:tags": {"v:\"a\"": {}}}`,
			want: "[{tags[0] <nil> b}]", wantManifest: "tags: [a]\n",
		},
		"an empty map gains a key": {
			declared: "limits: {}\n", admitted: "limits: {cpu: 1}", fields: `{"f:limits": {}}`,
			want: "[{limits.cpu <nil> 1}]", wantManifest: "limits: {}\n",
		},
		"one use of an anchor changes": {
			declared: "a: &same {x: 1}\nb:\n  <<: *same\n", admitted: "a: {x: 2}\nb: {x: 1}",
			want: "[{a.x 1 2}]", wantManifest: "a: {x: 2}\nb:\n  x: 1\n",
		},
		"new text looks like another type": {
			declared: "a: x\nb: x\nc: x\n", admitted: `{"a": "no", "b": "0644", "c": "one\ntwo"}`,
			want: "[{a x no} {b x 0644} {c x one\ntwo}]", wantManifest: "a: \"no\"\nb: \"0644\"\nc: |-\n  one\n  two\n",
		},
	} {
		t.Run(name, func(t *testing.T) {
			docs, err := new(manifest.Reader).Objects("test", strings.NewReader(head+tc.declared))
			if err != nil {
				t.Fatal(err)
			}
			declared := docs[0].Value.(map[string]any)
			run := DryRun{Defaulted: declared}
			if err := yaml.Unmarshal([]byte(tc.admitted), &run.Admitted); err != nil {
				t.Fatal(err)
			}
			var fields map[string]any
			if err := yaml.Unmarshal([]byte(tc.fields), &fields); err != nil {
				t.Fatal(err)
			}
			run.Admitted["apiVersion"], run.Admitted["kind"] = declared["apiVersion"], declared["kind"]
			run.Admitted["metadata"] = map[string]any{
				"name": "a", "managedFields": []any{map[string]any{"fieldsV1": fields}},
			}
			run.Sent = FieldsOf(run.Admitted, "")

			tree := manifest.TreeOf(docs[0], declared)
			if got := fmt.Sprint(Find(run, tree)); got != tc.want {
				t.Errorf("got the changes %s, want %s", got, tc.want)
			}
			if got, err := tree.YAML(); err != nil || string(got) != head+tc.wantManifest {
				t.Errorf("got the error %v and:\n%s\nwant:\n%s", err, got, head+tc.wantManifest)
			}
		})
	}
}
