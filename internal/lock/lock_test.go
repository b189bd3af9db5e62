package lock

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/yaml"
)

func object(t *testing.T, text string) map[string]any {
	t.Helper()
	if text == "" {
		return nil
	}
	fields := map[string]any{}
	if err := yaml.Unmarshal([]byte(text), &fields); err != nil {
		t.Fatal(err)
	}
	return fields
}

func paths(t *testing.T, text string) []Path {
	t.Helper()
	parsed, err := ParsePaths(text)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func TestALockNamesAndRestoresWhatItCovers(t *testing.T) {
	const pod = `{c: [{name: app, image: a, cpu: 1}, {name: log, image: l}]}`
	for name, test := range map[string]struct {
		locked, unlocked, stored, proposed string
		changes                            string
		// restored defaults to stored if there are changes, and else to proposed.
		restored string
	}{
		"every kind of change": {stored: `{a: 1, b: {c: x}}`, proposed: `{b: {c: z}, d: null}`, changes: "a, b.c, d"},
		"bookkeeping": {
			stored: `{metadata: {uid: u, resourceVersion: "1"}, status: {a: 1}}`,
			proposed: `{metadata: {generation: 2, finalizers: [f], ownerReferences: [{uid: o}], managedFields: [],
			  annotations: {kubectl.kubernetes.io/last-applied-configuration: x,
			    deployment.kubernetes.io/revision: "2"}}}`,
		},
		"status, even if it is named": {locked: "status", stored: `{status: {a: 1}}`, proposed: `{status: {a: 2}}`},
		"a first label": {
			stored: `{metadata: {}}`, proposed: `{metadata: {labels: {a.b: c}}}`, changes: "metadata.labels['a.b']",
		},
		"an empty map is something": {stored: `{v: {}}`, proposed: `{v: {emptyDir: {}}}`, changes: "v.emptyDir"},
		"integers beyond a float": {
			stored: `{i: 9007199254740993}`, proposed: `{i: 9007199254740992}`, changes: "i",
		},
		"a string is no number":      {stored: `{i: 1}`, proposed: `{i: "1"}`, changes: "i"},
		"the order of a locked list": {stored: `{a: [1, 2]}`, proposed: `{a: [2, 1]}`, changes: "a[0], a[1]"},
		"many changes": {
			stored: `{}`, proposed: `{a: 1, b: 1, c: 1, d: 1, e: 1, f: 1, g: 1}`, changes: "a, b, c, d, e and more",
		},

		"beside a locked key": {
			locked: "data['tls.key']", stored: `{data: {tls.key: a, b: a}}`, proposed: `{data: {tls.key: b, b: b}}`,
			changes: "data['tls.key']", restored: `{data: {tls.key: a, b: b}}`,
		},
		"the parent of a locked key goes": {
			locked: "data.a", stored: `{data: {a: 1, b: 1}}`, proposed: `{}`, changes: "data.a",
			restored: `{data: {a: 1}}`,
		},
		"the parent becomes a scalar": {
			locked: "data.a", stored: `{data: {a: 1}}`, proposed: `{data: x}`, changes: "data",
		},
		"a locked key appears":         {locked: "data.a", stored: `{}`, proposed: `{data: {a: 1}}`, changes: "data.a"},
		"an unlocked key and a parent": {unlocked: "t.notes.at", stored: `{}`, proposed: `{t: {notes: {at: now}}}`},
		"unlocked wins from above": {
			locked: "data.a", unlocked: "data", stored: `{data: {a: 1}}`, proposed: `{data: {a: 2}}`,
		},

		"a keyed item moves": {
			locked: "c[name=app].image", stored: pod, proposed: `{c: [{name: new, image: x}, {name: app, image: a}]}`,
		},
		"a keyed item moves and changes": {
			locked: "c[name=app].image", stored: pod, proposed: `{c: [{name: new, image: x}, {name: app, image: b}]}`,
			changes: "c[name=app].image", restored: `{c: [{name: new, image: x}, {name: app, image: a}]}`,
		},
		"a keyed item goes, and comes back whole": {
			locked: "c[name=app].image", stored: pod, proposed: `{c: [{name: log, image: m}]}`,
			changes: "c[name=app]", restored: `{c: [{name: app, image: a, cpu: 1}, {name: log, image: m}]}`,
		},
		"a second item with the locked key": {
			locked: "e[name=A].value", stored: `{e: [{name: A, value: 1}]}`,
			proposed: `{e: [{name: A, value: 1}, {name: A, value: 2}]}`, changes: "e[name=A]",
		},
		"a numeric key": {
			locked: "p[port=80].to", stored: `{p: [{port: 80, to: 1}, {port: 81, to: 1}]}`,
			proposed: `{p: [{port: 81, to: 2}, {port: 80, to: 2}]}`,
			changes:  "p[0].to", restored: `{p: [{port: 81, to: 2}, {port: 80, to: 1}]}`,
		},
		"a renamed item keeps its locked field": {
			locked: "p[*].port", stored: `{p: [{name: http, port: 80}]}`, proposed: `{p: [{name: web, port: 80}]}`,
		},
		"an item is put in front of those whose images are free": {
			unlocked: "c[*].image", stored: pod,
			proposed: `{c: [{name: new, image: x}, {name: app, image: b, cpu: 1}, {name: log, image: l}]}`,
			changes:  "c[name=new]", restored: `{c: [{name: app, image: b, cpu: 1}, {name: log, image: l}]}`,
		},
		"an item is swapped for another": {
			unlocked: "c[*].image", stored: `{c: [{name: app, image: a}]}`, proposed: `{c: [{name: new, image: x}]}`,
			changes: "c[name=new], c[name=app]",
		},
		"locked items change places": {
			unlocked: "c[*].image", stored: pod,
			proposed: `{c: [{name: log, image: l}, {name: app, image: a, cpu: 1}]}`, changes: "c",
		},
		"an unlocked item goes": {unlocked: "c[name=app]", stored: pod, proposed: `{c: [{name: log, image: l}]}`},
		"nameless items shift": {
			locked: "r[*].host", stored: `{r: [{host: a, to: 1}]}`,
			proposed: `{r: [{host: b, to: 2}, {host: a, to: 1}]}`, changes: "r[0].host, r[1]",
		},
		"a rollback, whatever the paths": {
			locked: "spec", stored: `{metadata: {}}`,
			proposed: `{metadata: {annotations: {deprecated.deployment.rollback.to: "1"}}}`,
			changes:  "metadata.annotations['deprecated.deployment.rollback.to']",
		},
		"an index": {
			locked: "a[1]", stored: `{a: [1, 2]}`, proposed: `{a: [3, 4]}`, changes: "a[1]", restored: `{a: [3, 2]}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			lock := Lock{LockedFields: paths(t, test.locked), UnlockedFields: paths(t, test.unlocked)}
			restored, changes := lock.Restore(object(t, test.stored), object(t, test.proposed))
			if changes.String() != test.changes {
				t.Errorf("got changes %q, want %q", changes, test.changes)
			}
			want := test.restored
			if want == "" {
				want = map[bool]string{true: test.proposed, false: test.stored}[test.changes == ""]
			}
			if diff := cmp.Diff(object(t, want), restored); diff != "" {
				t.Errorf("restored:\n%s", diff)
			}
		})
	}
}
