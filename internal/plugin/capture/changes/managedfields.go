package changes

import (
	"bytes"
	"encoding/json"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/belay-k8s/belay/internal/jsonvalue"
)

// FieldsOf returns the fields that a manager has set in an object, or with "" that any has.
func FieldsOf(object map[string]any, manager string) *fieldpath.Set {
	all := fieldpath.NewSet()
	for _, entry := range jsonvalue.At[[]any](object, "metadata", "managedFields") {
		if manager != "" && fieldOf(entry, "manager") != manager {
			continue
		}
		encoded, _ := json.Marshal(fieldOf(entry, "fieldsV1")) // it came from JSON
		if fields := fieldpath.NewSet(); fields.FromJSON(bytes.NewReader(encoded)) == nil {
			all = all.Union(fields)
		}
	}
	return all
}

// below returns the part of a set below an element. That is nil if the set lacks the element, and empty if the
// element was set as one value or as an empty map.
func below(set *fieldpath.Set, element fieldpath.PathElement) *fieldpath.Set {
	if set == nil {
		return nil
	}
	if children, found := set.Children.Get(element); found {
		return children
	}
	if set.Members.Has(element) {
		return fieldpath.NewSet()
	}
	return nil
}

// belowItem is below for an item of a list, which managedFields names by its keys or, in a set, by its value.
func belowItem(list *fieldpath.Set, item any, keys []string) *fieldpath.Set {
	for _, element := range elementsOf(list) {
		if element.Key != nil && isSameItem(keyOf(element), item, keys) ||
			element.Value != nil && jsonvalue.Equal((*element.Value).Unstructured(), item) {
			return below(list, element)
		}
	}
	return nil
}

func elementsOf(set *fieldpath.Set) []fieldpath.PathElement {
	if set == nil {
		return nil
	}
	return slices.AppendSeq(slices.Collect(set.Members.All()), set.Children.All())
}

func keyOf(element fieldpath.PathElement) map[string]any {
	key := map[string]any{}
	for _, field := range *element.Key {
		key[field.Name] = field.Value.Unstructured()
	}
	return key
}
