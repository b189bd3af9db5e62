// Package jsonvalue works on JSON as unstructured Kubernetes objects hold it: maps, slices, and int64 for
// whole numbers. Only EditItems changes an argument, so results may share memory with arguments.
package jsonvalue

import (
	"maps"
	"math"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// At returns the value below a path of keys, or the zero value if it is absent or of another type.
func At[T any](object map[string]any, path ...string) T {
	for _, key := range path[:len(path)-1] {
		object, _ = object[key].(map[string]any)
	}
	value, _ := object[path[len(path)-1]].(T)
	return value
}

// KindOf returns an object's apiVersion and kind.
func KindOf(object map[string]any) schema.GroupVersionKind {
	return (&unstructured.Unstructured{Object: object}).GroupVersionKind()
}

// With returns the object with the value below a path of keys, which is made where it is missing.
func With(object map[string]any, value any, path ...string) map[string]any {
	if len(path) > 1 {
		value = With(At[map[string]any](object, path[0]), value, path[1:]...)
	}
	changed := Clone(object)
	changed[path[0]] = value
	return changed
}

// Clone returns a shallow copy that is never nil. It hashes no key, as filling a new map would.
func Clone(object map[string]any) map[string]any {
	if object == nil {
		return map[string]any{}
	}
	return maps.Clone(object)
}

// Without returns the object without these keys.
func Without(object map[string]any, keys ...string) map[string]any {
	changed := maps.Clone(object)
	for _, key := range keys {
		delete(changed, key)
	}
	return changed
}

// Equal compares two values. Numbers compare exactly, and 1 is 1.0.
func Equal(a, b any) bool {
	switch a := a.(type) {
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && (isSameMap(a, b) || maps.EqualFunc(a, b, Equal))
	case []any:
		b, ok := b.([]any)
		return ok && (isSameList(a, b) || slices.EqualFunc(a, b, Equal))
	case int64:
		if b, ok := b.(float64); ok {
			// Either conversion alone can round.
			return b < math.MaxInt64 && float64(a) == b && int64(b) == a
		}
	case float64:
		if b, ok := b.(int64); ok {
			return Equal(b, a)
		}
	}
	return a == b
}

// MayDiffer is the opposite of Equal, but looks into no container: doing so at every level of a walk would take
// quadratic time. Two containers may differ unless they are one in memory, as most are in versions of an object.
func MayDiffer(a, b any) bool {
	switch a := a.(type) {
	case map[string]any:
		b, ok := b.(map[string]any)
		return !ok || !isSameMap(a, b)
	case []any:
		b, ok := b.([]any)
		return !ok || !isSameList(a, b)
	}
	return !Equal(a, b)
}

func isSameMap(a, b map[string]any) bool {
	return reflect.ValueOf(a).UnsafePointer() == reflect.ValueOf(b).UnsafePointer()
}

func isSameList(a, b []any) bool { return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0]) }
