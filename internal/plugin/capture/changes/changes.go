// Package changes finds what admission did to an object in a dry run, and writes
// that into the fields that its manifest declares.
//
// The API server does not say what admission changed. It is what differs from the
// defaulted manifest, less what was already stored, what the server generates, and
// what managedFields credits to the client: those are defaults, which are set before
// managedFields is, whereas admission runs after.
package changes

import (
	"maps"
	"reflect"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/belay-k8s/belay/internal/plugin/manifest"
	"github.com/belay-k8s/belay/internal/plugin/secrets"
)

// Change is one field that admission added (From is nil), removed (To is nil) or changed.
type Change struct {
	Path     string
	From, To any
}

// DryRun is one object's way through admission.
type DryRun struct {
	// Defaulted is the manifest with the defaults that are known, in canonical form.
	Defaulted map[string]any
	// Stored is nil in a create.
	Stored   map[string]any
	Admitted map[string]any
	// Sent is what the client set, with its defaults. See FieldsOf.
	Sent Fields
}

// Find returns admission's changes, with a Secret's values masked. It updates the
// fields that the manifest declares, and takes out those that no manifest should.
func Find(run DryRun, tree *manifest.Tree) []Change {
	kind, _ := run.Admitted["kind"].(string)
	w := &walker{tree: tree, kind: kind}
	top := position{
		declared: tree.Root, defaulted: run.Defaulted, stored: run.Stored, admitted: run.Admitted,
		sent: run.Sent, known: FieldsOf(run.Admitted, ""),
	}
	isSecret := secrets.Is(run.Admitted)
	w.mapping(top, func(key string) bool { return key == "status" || isSecret && key == "data" })
	if isSecret {
		redact(w.changes, secrets.Of(run.Defaulted, run.Stored, run.Admitted))
		w.secretData(top)
	}
	tree.Edited = manifest.RemoveField(tree.Root, "status") || tree.Edited
	for _, field := range manifest.ServerSetMetadata {
		tree.Edited = manifest.RemoveField(manifest.Field(tree.Root, "metadata"), field) || tree.Edited
	}
	return w.changes
}

// position is one place in each version of the object. Any of them may be absent there.
type position struct {
	path                        path
	declared                    *yaml.Node
	defaulted, stored, admitted any
	// sent is the client's fields, and known is every manager's, which tell a list's keys.
	sent, known Fields
	// whole is set within a list that is declared, and owned, as one value.
	whole bool
}

func (p position) field(key string) position {
	get := func(value any) any { fields, _ := value.(map[string]any); return fields[key] }
	return position{
		path: p.path.field(key), declared: manifest.Field(p.declared, key),
		defaulted: get(p.defaulted), stored: get(p.stored), admitted: get(p.admitted),
		sent: p.sent.child("f:" + key), known: p.known.child("f:" + key), whole: p.whole,
	}
}

type walker struct {
	tree    *manifest.Tree
	kind    string
	changes []Change
}

func (w *walker) report(at path, from, to any) {
	w.changes = append(w.changes, Change{at.text, from, to})
}

func (w *walker) mapping(p position, skip func(key string) bool) {
	defaulted, _ := p.defaulted.(map[string]any)
	admitted, _ := p.admitted.(map[string]any)
	keys := slices.Concat(slices.Collect(maps.Keys(defaulted)), slices.Collect(maps.Keys(admitted)))
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		if skip != nil && skip(key) {
			continue
		}
		child, before := p.field(key), len(w.changes)
		w.value(child)
		switch {
		case len(w.changes) == before || p.declared == nil:
		case child.admitted == nil:
			w.tree.Edited = manifest.RemoveField(p.declared, key) || w.tree.Edited
		case child.declared == nil && p.whole:
			manifest.RemoveField(p.declared, key)
			p.declared.Content = append(p.declared.Content, manifest.ValueNode(key), manifest.ValueNode(child.admitted))
			w.tree.Edited = true
		}
	}
}

func (w *walker) value(p position) {
	if isServers(p.path) || reflect.DeepEqual(p.defaulted, p.admitted) {
		return
	}
	if p.admitted == nil {
		// The server drops empty values, and a default that we assumed may not be this version's.
		if p.declared != nil && !isZero(p.defaulted) {
			w.report(p.path, p.defaulted, nil)
		}
		return
	}
	if (p.declared == nil || p.defaulted == nil) && (reflect.DeepEqual(p.stored, p.admitted) || isGenerated(w.kind, p.path, p.admitted)) {
		return
	}
	if p.defaulted == nil && p.sent.isLeaf() && (p.declared == nil || isZero(p.admitted)) {
		return // a default that we do not know
	}
	switch p.admitted.(type) {
	case map[string]any:
		if p.declared == nil || p.declared.Kind == yaml.MappingNode {
			w.mapping(p, nil)
			return
		}
	case []any:
		if p.declared == nil || p.declared.Kind == yaml.SequenceNode {
			w.list(p)
			return
		}
	}
	w.scalar(p)
}

func (w *walker) scalar(p position) {
	from := p.defaulted
	switch {
	case p.declared == nil && p.stored != nil:
		from = p.stored
	case p.declared != nil && from == nil:
		// A zero that the server dropped, or a field newer than this program's types.
		if from = manifest.ValueOf(p.declared); reflect.DeepEqual(from, p.admitted) || p.sent != nil && from == "" {
			return
		}
	}
	w.report(p.path, from, p.admitted)
	if p.declared != nil {
		manifest.SetValue(p.declared, p.admitted)
		w.tree.Edited = true
	}
}

func isZero(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		for _, child := range value {
			if !isZero(child) {
				return false
			}
		}
		return true
	case []any:
		return len(value) == 0
	}
	return value == nil || reflect.ValueOf(value).IsZero()
}
