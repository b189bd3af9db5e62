// Package defaults does to a built-in object what the API server does before
// admission sees it. Kubernetes' own defaulting cannot be imported, so this covers
// the common kinds; Covers says which.
package defaults

import (
	"encoding/base64"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/belay-k8s/belay/internal/jsonvalue"
)

type object = map[string]any

// Apply returns a copy of an object with its defaults set and its values in their
// canonical form: a quantity of 0.5 is 500m, and stringData is in data.
func Apply(declared object) object {
	kind := jsonvalue.KindOf(declared)
	o := normalize(kind, declared)
	if apply := byKind[kind.GroupKind().String()]; apply != nil {
		apply(o)
	}
	return o
}

// Covers reports whether Apply knows a kind's defaults, or that it has none.
func Covers(kind schema.GroupKind) bool {
	_, covered := byKind[kind.String()]
	return covered
}

// normalize passes a built-in object through its Go type, as the API server does.
// One that does not fit its type is left as it is, for validation to refuse.
func normalize(kind schema.GroupVersionKind, declared object) object {
	typed, err := scheme.Scheme.New(kind)
	if err == nil && runtime.DefaultUnstructuredConverter.FromUnstructured(declared, typed) == nil {
		if normal, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed); err == nil {
			return normal
		}
	}
	return runtime.DeepCopyJSON(declared)
}

// set gives o each of the values that it lacks.
func set(o, values object) {
	for key, value := range values {
		if o[key] == nil {
			o[key] = value
		}
	}
}

// ensure returns the map at a dotted path, and makes it if it is absent.
func ensure(o object, path string) object {
	for key := range strings.SplitSeq(path, ".") {
		child, ok := o[key].(object)
		if !ok {
			child = object{}
			o[key] = child
		}
		o = child
	}
	return o
}

// all returns the maps that exist at a dotted path, which passes through lists.
func all(o object, path string) []object {
	key, rest, deeper := strings.Cut(path, ".")
	values, isList := o[key].([]any)
	if !isList {
		values = []any{o[key]}
	}
	var found []object
	for _, value := range values {
		if child, ok := value.(object); ok && deeper {
			found = append(found, all(child, rest)...)
		} else if ok {
			found = append(found, child)
		}
	}
	return found
}

func setAll(o object, path string, values object) {
	for _, child := range all(o, path) {
		set(child, runtime.DeepCopyJSON(values))
	}
}

func secret(o object) {
	set(o, object{"type": "Opaque"})
	plain, _ := o["stringData"].(object)
	for key, value := range plain {
		if text, ok := value.(string); ok {
			ensure(o, "data")[key] = base64.StdEncoding.EncodeToString([]byte(text))
		}
	}
	delete(o, "stringData")
}
