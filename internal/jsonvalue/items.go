package jsonvalue

import (
	"maps"
	"slices"
)

// EditItems replaces the list of objects under a key with a list of edited copies. It changes the parent, and
// nothing that the parent shares with another value.
func EditItems(parent map[string]any, key string, edit func(item map[string]any)) {
	items := slices.Clone(At[[]any](parent, key))
	for i, item := range items {
		if fields, ok := item.(map[string]any); ok {
			fields = maps.Clone(fields)
			edit(fields)
			items[i] = fields
		}
	}
	if len(items) > 0 {
		parent[key] = items
	}
}

// ItemWithSameName returns the object in a list whose field "name" is that of the item, or nil.
func ItemWithSameName(list []any, item any) map[string]any {
	wanted, _ := item.(map[string]any)
	for _, other := range list {
		if fields, ok := other.(map[string]any); ok && At[string](fields, "name") == At[string](wanted, "name") {
			return fields
		}
	}
	return nil
}
