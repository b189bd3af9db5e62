package changes

import (
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
)

// Fields is a set of fields as managedFields writes it: "f:NAME" is a field,
// "k:{...}" a list item by its keys, and "v:..." a member of a set.
type Fields map[string]any

// FieldsOf returns the fields that a manager has set in an object, or with "" that any has.
func FieldsOf(object map[string]any, manager string) Fields {
	listed, _, _ := unstructured.NestedFieldNoCopy(object, "metadata", "managedFields")
	entries, _ := listed.([]any)
	var all Fields
	for _, entry := range entries {
		if entry, _ := entry.(map[string]any); manager == "" || entry["manager"] == manager {
			fields, _ := entry["fieldsV1"].(map[string]any)
			all = all.Union(fields)
		}
	}
	return all
}

// Union returns the fields that are in either set.
func (f Fields) Union(other Fields) Fields {
	if f == nil || other == nil {
		if f == nil {
			return other
		}
		return f
	}
	union := maps.Clone(f)
	for key := range other {
		union[key] = map[string]any(f.child(key).Union(other.child(key)))
	}
	return union
}

func (f Fields) child(key string) Fields {
	child, _ := f[key].(map[string]any)
	return child
}

// isLeaf is true of a field that was set as one value. An empty map is written the same way.
func (f Fields) isLeaf() bool { return f != nil && len(f) == 0 }

func (f Fields) hasMembers() bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(f)), func(key string) bool { return strings.HasPrefix(key, "v:") })
}

func (f Fields) keys() []string {
	for member := range f {
		var key map[string]any
		if encoded, keyed := strings.CutPrefix(member, "k:"); keyed && json.Unmarshal([]byte(encoded), &key) == nil {
			return slices.Sorted(maps.Keys(key))
		}
	}
	return nil
}

func (f Fields) member(item any, keys []string) Fields {
	for member := range f {
		var key any
		if len(member) < 2 || json.Unmarshal([]byte(member[2:]), &key) != nil {
			continue
		}
		if member[0] == 'k' && isSameItem(key, item, keys) || member[0] == 'v' && reflect.DeepEqual(key, item) {
			return f.child(member)
		}
	}
	return nil
}

// path is a place in an object: text as locks write it, and shape without the items' keys.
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
