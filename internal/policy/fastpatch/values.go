package fastpatch

import (
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/cel/mutation/dynamic"
)

// maxDepth bounds values and pointers, so that no result comes near the nesting at which JSON decoders fail.
const maxDepth = 64

// survivesEncoding reports whether a value is the same after it is written as JSON and read again, which the patcher
// does to all that it is given. 2.0 is not, since it comes back as an integer, nor is a nil list.
func survivesEncoding(value any, depth int) bool {
	switch value := value.(type) {
	case nil, bool, int64:
		return true
	case string:
		return utf8.ValidString(value)
	case float64:
		return value != math.Trunc(value) && !math.IsNaN(value)
	case []any:
		for _, item := range value {
			if depth == maxDepth || !survivesEncoding(item, depth+1) {
				return false
			}
		}
		return value != nil
	case map[string]any:
		for key, field := range value {
			if depth == maxDepth || !utf8.ValidString(key) || !survivesEncoding(field, depth+1) {
				return false
			}
		}
		return value != nil
	}
	return false
}

func copyOf(value any) (any, bool) {
	if !survivesEncoding(value, 0) {
		return nil, false
	}
	return runtime.DeepCopyJSONValue(value), true
}

// jsonOf converts an operation's value.
func jsonOf(value ref.Val) (any, bool) {
	switch value := value.(type) {
	case types.Null:
		return nil, true
	case types.Bool, types.Int, types.Double, types.String:
		return copyOf(value.Value())
	case *dynamic.ObjectVal:
		if fields, ok := fieldsOf(value); ok {
			return copyOf(fields)
		}
	case traits.Lister:
		items := []any{}
		for it := value.Iterator(); it.HasNext() == types.True; {
			item, ok := jsonOf(it.Next())
			if !ok {
				return nil, false
			}
			items = append(items, item)
		}
		return items, true
	case traits.Mapper:
		return jsonOfMap(value)
	}
	return nil, false
}

func jsonOfMap(value traits.Mapper) (any, bool) {
	entries, isLiteral := value.Value().(map[ref.Val]ref.Val)
	if !isLiteral {
		return copyOf(value.Value())
	}
	fields := make(map[string]any, len(entries))
	for key, entry := range entries {
		name, isString := key.(types.String)
		field, ok := jsonOf(entry)
		if !isString || !ok {
			return nil, false
		}
		fields[string(name)] = field
	}
	return fields, true
}

// hasOneEncoding reports whether all of the patcher's encoders write a value alike. Its "test" compares their bytes,
// and has rules of its own for null.
func hasOneEncoding(value any) bool {
	switch value := value.(type) {
	case bool, int64:
		return true
	case string:
		return isPrintable(value)
	case []any:
		for _, item := range value {
			if !hasOneEncoding(item) {
				return false
			}
		}
		return true
	case map[string]any:
		for _, field := range value {
			if !hasOneEncoding(field) {
				return false
			}
		}
		return true
	}
	return false
}

func isPrintable(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r == utf8.RuneError || !strconv.IsPrint(r) })
}
