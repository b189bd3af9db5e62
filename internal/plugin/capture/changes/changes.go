// Package changes finds what admission did to an object in a dry run, and writes that into the fields that its manifest
// declares.
//
// The API server does not say what admission changed, so we compare the admitted object with the defaulted manifest.
// Three kinds of difference are not admission's: what was already stored, what the server generates, and defaults that
// we do not know. The server sets defaults before it writes managedFields, and runs admission afterwards, so a field
// that managedFields credits to the client is a default.
package changes

import (
	"reflect"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/belay-k8s/belay/internal/jsonvalue"
	"github.com/belay-k8s/belay/internal/plugin/manifest"
	"github.com/belay-k8s/belay/internal/plugin/secrets"
)

// Change is one field that admission adds (From is nil), removes (To is nil) or changes. A Secret's values are masked.
// pkg/bundle exports this type.
type Change struct {
	// Path is written as in spec.containers[name=app].image.
	Path string `json:"path"`
	From any    `json:"from"`
	To   any    `json:"to"`
}

// DryRun holds the versions of one object that Find compares.
type DryRun struct {
	// Defaulted is the manifest with the defaults that are known, in canonical form.
	Defaulted map[string]any
	// Stored is nil in a create.
	Stored   map[string]any
	Admitted map[string]any
	// Sent is what the client set, with its defaults. See FieldsOf.
	Sent *fieldpath.Set
}

// Find returns admission's changes, with a Secret's values masked. It also writes them into the fields that the tree
// declares, and removes the status and server-set metadata from it.
func Find(run DryRun, tree *manifest.Tree) []Change {
	w := &walker{tree: tree, kind: jsonvalue.At[string](run.Admitted, "kind")}
	top := position{
		declared: tree.Root, defaulted: run.Defaulted, stored: run.Stored, admitted: run.Admitted,
		sent: run.Sent, managed: FieldsOf(run.Admitted, ""),
	}
	isSecret := secrets.Is(run.Admitted)
	w.mapping(top, func(key string) bool { return key == "status" || isSecret && key == "data" })
	if isSecret {
		// Admission may have copied a value to another field.
		values := secrets.Of(run.Defaulted, run.Stored, run.Admitted)
		for i, c := range w.changes {
			w.changes[i] = Change{c.Path, values.RedactValue(c.From), values.RedactValue(c.To)}
		}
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
	// sent is the client's fields here. managed is every manager's, from which a list's keys can be read.
	sent, managed *fieldpath.Set
	// atomic is set inside an atomic list, which is declared and owned as one value.
	atomic bool
}

func (p position) field(key string) position {
	element := fieldpath.PathElement{FieldName: &key}
	return position{
		path: p.path.field(key), declared: manifest.Field(p.declared, key),
		defaulted: fieldOf(p.defaulted, key), stored: fieldOf(p.stored, key), admitted: fieldOf(p.admitted, key),
		sent: below(p.sent, element), managed: below(p.managed, element), atomic: p.atomic,
	}
}

// keys returns the keys of the defaulted and the admitted map, in order.
func (p position) keys() []string {
	defaulted, _ := p.defaulted.(map[string]any)
	admitted, _ := p.admitted.(map[string]any)
	return sets.List(sets.KeySet(defaulted).Union(sets.KeySet(admitted)))
}

// path is a place in an object. text is written as locks write paths, and shape is text with nothing in an item's
// brackets.
type path struct {
	text, shape string
}

var plainKey = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

func (p path) field(key string) path {
	step := "." + key
	if !plainKey.MatchString(key) {
		step = "['" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(key) + "']"
	}
	return path{strings.TrimPrefix(p.text+step, "."), strings.TrimPrefix(p.shape+step, ".")}
}

func (p path) item(selector string) path {
	return path{p.text + "[" + selector + "]", p.shape + "[]"}
}

// A walker compares the versions of an object, collects the changes and edits the manifest.
type walker struct {
	tree    *manifest.Tree
	kind    string
	changes []Change
}

func (w *walker) report(at path, from, to any) {
	w.changes = append(w.changes, Change{at.text, from, to})
}

func (w *walker) mapping(p position, skip func(key string) bool) {
	for _, key := range p.keys() {
		if skip != nil && skip(key) {
			continue
		}
		child := p.field(key)
		before := len(w.changes)
		w.value(child)
		switch {
		case len(w.changes) == before || p.declared == nil:
		case child.admitted == nil:
			w.tree.Edited = manifest.RemoveField(p.declared, key) || w.tree.Edited
		case child.declared == nil && p.atomic:
			manifest.RemoveField(p.declared, key)
			p.declared.Content = append(p.declared.Content, manifest.ValueNode(key), manifest.ValueNode(child.admitted))
			w.tree.Edited = true
		}
	}
}

func (w *walker) value(p position) {
	if isServerManaged(p.path) || reflect.DeepEqual(p.defaulted, p.admitted) {
		return
	}
	if p.admitted == nil {
		// Neither an empty value, which the server drops, nor a default that this release may not have, is a removal.
		if p.declared != nil && !isZero(p.defaulted) {
			w.report(p.path, p.defaulted, nil)
		}
		return
	}
	if (p.declared == nil || p.defaulted == nil) &&
		(reflect.DeepEqual(p.stored, p.admitted) || isGenerated(w.kind, p.path, p.admitted)) {
		return
	}
	if p.defaulted == nil && p.sent != nil && p.sent.Empty() && (p.declared == nil || isZero(p.admitted)) {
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
		// The manifest declares a field that defaulting lost: a zero value, or one newer than this program's types.
		from = manifest.ValueOf(p.declared)
		if reflect.DeepEqual(from, p.admitted) || p.sent != nil && from == "" {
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
