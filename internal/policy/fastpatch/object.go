package fastpatch

import (
	"reflect"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"k8s.io/apiserver/pkg/cel/mutation/dynamic"
)

// fieldsOf returns the Value of an ObjectVal. It is not ok if that is an error, if CheckTypeNamesMatchFieldPathNames
// fails, or for any other type.
//
// Those two methods convert each field three times at each level, so their cost triples with each level of nesting.
func fieldsOf(value ref.Val) (map[string]any, bool) {
	object, ok := value.(*dynamic.ObjectVal)
	if !ok {
		return nil, false
	}
	return convertFields(object, object.Type().TypeName())
}

func convertFields(object *dynamic.ObjectVal, typeName string) (map[string]any, bool) {
	values, ok := unconvertedFields(object)
	if !ok {
		return checkedValue(object)
	}
	fields := make(map[string]any, len(values))
	for key, value := range values {
		field, ok := plainField(value, typeName, key)
		if !ok {
			holder := dynamic.NewObjectVal(types.NewObjectType(typeName), map[string]ref.Val{key: value})
			alone, ok := checkedValue(holder)
			if !ok {
				return nil, false
			}
			field = alone[key]
		}
		fields[key] = field
	}
	return fields, true
}

func checkedValue(object *dynamic.ObjectVal) (map[string]any, bool) {
	fields, isMap := object.Value().(map[string]any)
	return fields, isMap && object.CheckTypeNamesMatchFieldPathNames() == nil
}

// plainField converts a scalar, an object, or a literal list or map of those. The rest is for checkedValue.
func plainField(value ref.Val, parentType, key string) (any, bool) {
	if field, ok := plainItem(value, parentType, key); ok {
		return field, true
	}
	if _, isObject := value.(*dynamic.ObjectVal); isObject {
		return nil, false
	}
	switch literal := value.Value().(type) {
	case []ref.Val:
		var items []any // ObjectVal makes an empty list nil.
		for _, element := range literal {
			item, ok := plainItem(element, parentType, key)
			if !ok {
				return nil, false
			}
			items = append(items, item)
		}
		return items, true
	case map[ref.Val]ref.Val:
		entries := make(map[string]any, len(literal))
		for name, element := range literal {
			text, isString := name.(types.String)
			entry, ok := plainItem(element, parentType, key)
			if !isString || !ok {
				return nil, false
			}
			entries[string(text)] = entry
		}
		return entries, true
	}
	return nil, false
}

func plainItem(value ref.Val, parentType, key string) (any, bool) {
	switch value := value.(type) {
	case types.Bool, types.Int, types.Double, types.String:
		return value.Value(), true
	case *dynamic.ObjectVal:
		if name := value.Type().TypeName(); name == parentType+"."+key {
			return convertFields(value, name)
		}
	}
	return nil, false
}

var objectFields, hasObjectFields = reflect.TypeFor[dynamic.ObjectVal]().FieldByName("fields")

// unconvertedFields reads a private field, since ObjectVal has no method that returns it. If a release of
// k8s.io/apiserver changes its name or type, this is not ok, a test says so, and results stay the same.
func unconvertedFields(object *dynamic.ObjectVal) (map[string]ref.Val, bool) {
	if !hasObjectFields || objectFields.Type != reflect.TypeFor[map[string]ref.Val]() {
		return nil, false
	}
	field := reflect.ValueOf(object).Elem().FieldByIndex(objectFields.Index)
	return *(*map[string]ref.Val)(field.Addr().UnsafePointer()), true
}
