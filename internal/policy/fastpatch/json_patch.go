package fastpatch

import (
	"strings"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"k8s.io/apiserver/pkg/cel/mutation"

	"github.com/belay-k8s/belay/internal/jsonvalue"
)

// maxOperations bounds the copying, which each operation does anew. The patcher copies once for the whole patch.
const maxOperations = 100

// An operation has its value as JSON.
type operation struct {
	*mutation.JSONPatchVal
	value any
}

// JSONPatch applies the result of a JSONPatch expression. If a "test" fails, it returns the object as it is.
func JSONPatch(object map[string]any, patch ref.Val) (map[string]any, bool) {
	operations, ok := operationsOf(patch)
	if !ok || !partsSurviveEncoding(object, operations) {
		return nil, false
	}
	var document any = object
	for _, o := range operations {
		passed := true
		if o.Op == "test" {
			passed, ok = o.test(document)
		} else {
			document, ok = o.apply(document)
		}
		if !ok {
			return nil, false
		}
		if !passed {
			return object, true
		}
	}
	patched := document.(map[string]any)
	return patched, hasPlainKind(patched)
}

// operationsOf converts all values first, since a bad one fails the patch even after a failed "test".
func operationsOf(patch ref.Val) ([]operation, bool) {
	list, ok := patch.(traits.Lister)
	if !ok {
		return nil, false
	}
	var operations []operation
	for it := list.Iterator(); it.HasNext() == types.True; {
		var o operation
		o.JSONPatchVal, ok = it.Next().(*mutation.JSONPatchVal)
		if ok && o.Val != nil {
			o.value, ok = jsonOf(o.Val)
		}
		if !ok || !survivesEncoding(o.value, 0) || len(operations) == maxOperations {
			return nil, false
		}
		operations = append(operations, o)
	}
	return operations, true
}

func (o operation) test(document any) (passed, ok bool) {
	path, ok := parsePointer(o.Path)
	if !ok || !hasOneEncoding(o.value) {
		return false, false
	}
	found, exists, ok := path.get(document)
	if !exists {
		return false, ok
	}
	return jsonvalue.Equal(found, o.value), hasOneEncoding(found)
}

// apply declines a copy, since the patcher keeps count of how much a patch has copied.
func (o operation) apply(document any) (any, bool) {
	path, ok := parsePointer(o.Path)
	switch {
	case !ok:
	case o.Op == "add" && o.Val != nil:
		return path.edited(document, add, o.value)
	case o.Op == "replace" && o.Val != nil:
		return path.edited(document, replace, o.value)
	case o.Op == "remove":
		return path.edited(document, remove, nil)
	case o.Op == "move":
		return o.move(document, path)
	}
	return nil, false
}

func (o operation) move(document any, to pointer) (any, bool) {
	from, ok := parsePointer(o.From)
	if !ok {
		return nil, false
	}
	found, exists, _ := from.get(document)
	value, ok := copyOf(found)
	if !exists || !ok {
		return nil, false
	}
	document, _ = from.edited(document, remove, nil)
	return to.edited(document, add, value)
}

// hasPlainKind reports whether the patcher would decode the object. It looks for these two keys in any letter case.
func hasPlainKind(object map[string]any) bool {
	for key := range object {
		for _, name := range [...]string{"apiVersion", "kind"} {
			if key != name && strings.EqualFold(key, name) {
				return false
			}
		}
	}
	kind := jsonvalue.KindOf(object)
	return kind.Kind != "" && kind.Version != ""
}
