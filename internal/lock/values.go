package lock

import (
	"slices"
	"strconv"

	"github.com/belay-k8s/belay/internal/jsonvalue"
)

// absent stands for a field that is not there, which is not the same as null.
type absent struct{}

func lookup(fields map[string]any, key string) any {
	if value, ok := fields[key]; ok {
		return value
	}
	return absent{}
}

func set(fields map[string]any, key string, value any) {
	if value == (absent{}) {
		delete(fields, key)
	} else {
		fields[key] = value
	}
}

func isNothing(value any) bool { return value == nil || value == absent{} }

func metadata(object map[string]any) map[string]any {
	return jsonvalue.At[map[string]any](object, "metadata")
}

// scalarAt returns a list item's field as the text that [key=value] compares.
func scalarAt(item any, key string) (string, bool) {
	fields, _ := item.(map[string]any)
	switch value := fields[key].(type) {
	case string:
		return value, true
	case int64:
		return strconv.FormatInt(value, 10), true
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64), true
	case bool:
		return strconv.FormatBool(value), true
	}
	return "", false
}

// differingKeys returns, in order, the keys whose values may differ.
func differingKeys(a, b map[string]any) []string {
	var keys []string
	onlyInB := len(b)
	for key, value := range a {
		other := lookup(b, key)
		if other != (absent{}) {
			onlyInB--
		}
		if jsonvalue.MayDiffer(value, other) {
			keys = append(keys, key)
		}
	}
	if onlyInB > 0 {
		for key := range b {
			if _, ok := a[key]; !ok {
				keys = append(keys, key)
			}
		}
	}
	slices.Sort(keys)
	return keys
}
