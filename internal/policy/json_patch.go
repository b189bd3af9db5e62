package policy

import (
	"maps"
	"reflect"
	"slices"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	celmutation "k8s.io/apiserver/pkg/cel/mutation"
	"k8s.io/apiserver/pkg/cel/mutation/dynamic"

	"github.com/belay-k8s/belay/internal/policy/expr"
)

// operationsIn returns copies of a JSON patch's operations, or none if the value is anything else.
func operationsIn(patch ref.Val) []celmutation.JSONPatchVal {
	list, ok := patch.(traits.Lister)
	if !ok {
		return nil
	}
	var operations []celmutation.JSONPatchVal
	for it := list.Iterator(); it.HasNext() == types.True; {
		operation, ok := it.Next().(*celmutation.JSONPatchVal)
		if !ok {
			return nil
		}
		operations = append(operations, *operation)
	}
	return operations
}

// withExactIntegers keeps a JSON patch's large integers from the patcher, which would round them or turn
// them into strings on their way through protobuf.
func withExactIntegers(patch ref.Val) ref.Val {
	var operations []ref.Val
	for _, operation := range operationsIn(patch) {
		object, isObject := operation.Val.(*dynamic.ObjectVal)
		if operation.Val != nil && (!isObject || object.CheckTypeNamesMatchFieldPathNames() == nil) {
			if value, err := expr.JSON(operation.Val); err == nil && hasLargeInteger(value) {
				operation.Val = converted{operation.Val, value}
			}
		}
		operations = append(operations, &operation)
	}
	if operations == nil {
		return patch
	}
	return types.NewRefValList(types.DefaultTypeAdapter, operations)
}

func hasLargeInteger(value any) bool {
	switch value := value.(type) {
	case int64:
		return value >= 1<<53 || value <= -1<<53
	case []any:
		return slices.ContainsFunc(value, hasLargeInteger)
	case map[string]any:
		return slices.ContainsFunc(slices.Collect(maps.Values(value)), hasLargeInteger)
	}
	return false
}

// converted gives the patcher a JSON value, whatever type it asks for. The patcher only marshals the result.
type converted struct {
	ref.Val
	json any
}

func (c converted) ConvertToNative(reflect.Type) (any, error) { return c.json, nil }
