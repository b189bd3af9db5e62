package lock

// A scope is what a lock's paths say about one value and what lies below it.
type scope struct {
	// locked holds if a locked path ends at or above this value.
	locked bool
	// toLock and toUnlock are the remainders of the paths that lead further down.
	toLock, toUnlock []Path
}

func newScope(locked, unlocked []Path) scope {
	return scope{locked: len(locked) == 0, toLock: locked, toUnlock: unlocked}
}

func (s scope) nothingLocked() bool { return !s.locked && len(s.toLock) == 0 }

func (s scope) everythingLocked() bool { return s.locked && len(s.toUnlock) == 0 }

func (s scope) field(key string) scope {
	return s.descend(func(next step) bool { return next.selectsField(key) })
}

func (s scope) item(index int, item any) scope {
	return s.descend(func(next step) bool { return next.selectsItem(index, item) })
}

func (s scope) descend(selects func(step) bool) scope {
	child := scope{locked: s.locked}
	for _, path := range s.toUnlock {
		if selects(path[0]) {
			if len(path) == 1 {
				return scope{}
			}
			child.toUnlock = append(child.toUnlock, path[1:])
		}
	}
	for _, path := range s.toLock {
		if !child.locked && selects(path[0]) {
			if len(path) == 1 {
				child.locked, child.toLock = true, nil
			} else {
				child.toLock = append(child.toLock, path[1:])
			}
		}
	}
	return child
}

func (s step) selectsField(key string) bool {
	return s.kind == byAny || s.kind == byKey && s.key == key
}

func (s step) selectsItem(index int, item any) bool {
	if s.kind == byMatch {
		value, ok := scalarAt(item, s.key)
		return ok && value == s.value
	}
	return s.kind == byAny || s.kind == byIndex && s.index == index
}

// exists reports whether the path selects anything in the value.
func (p Path) exists(value any) bool {
	if len(p) == 0 {
		return true
	}
	switch value := value.(type) {
	case map[string]any:
		for key, child := range value {
			if p[0].selectsField(key) && p[1:].exists(child) {
				return true
			}
		}
	case []any:
		for index, item := range value {
			if p[0].selectsItem(index, item) && p[1:].exists(item) {
				return true
			}
		}
	}
	return false
}
