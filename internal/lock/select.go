package lock

// Select returns the parts of an object that the paths lead to, with the maps and lists on the way to them. An item
// that a path selects by [key=value] keeps that key. The result shares memory with the object.
func Select(object map[string]any, paths []Path) map[string]any {
	return selectFields(object, scope{toLock: paths})
}

func selectIn(value any, s scope) (selected any, ok bool) {
	if s.locked || s.nothingLocked() {
		return value, s.locked
	}
	switch value := value.(type) {
	case map[string]any:
		return selectFields(value, s), true
	case []any:
		return selectItems(value, s), true
	}
	return nil, false
}

func selectFields(fields map[string]any, s scope) map[string]any {
	selected := map[string]any{}
	for key, field := range fields {
		if part, ok := selectIn(field, s.field(key)); ok {
			selected[key] = part
		}
	}
	return selected
}

func selectItems(items []any, s scope) []any {
	selected := []any{}
	for i, item := range items {
		below := s.item(i, item)
		for _, path := range s.toLock {
			if path[0].kind == byMatch && path[0].selectsItem(i, item) {
				below.toLock = append(below.toLock, FieldPath(path[0].key))
			}
		}
		if part, ok := selectIn(item, below); ok {
			selected = append(selected, part)
		}
	}
	return selected
}
