package lock

import (
	"cmp"
	"slices"
)

// An entry is a list item with what the lock says about it.
type entry struct {
	index int
	value any
	scope scope
	// class tells which steps select the item. Only items of one class can be versions of each other.
	class string
	// partner is the same item in the other list, if it is there.
	partner *entry
}

// walkList compares lists of which only a part is locked. Items move, so they are paired by the keys in
// the lock's paths, then by name, and only then by position. Their order counts if the list itself is locked.
func (d *differ) walkList(stored, proposed []any, s scope) ([]any, bool) {
	restored, changed := d.mergeItems(stored, proposed, s)
	if !changed || d.detectOnly {
		return proposed, changed
	}
	// Putting an item back can move another to a locked index, or change its key. The merged list would then be
	// refused in the validating phase, so the whole stored list is used.
	if _, still := (&differ{detectOnly: true}).mergeItems(stored, restored, s); still {
		return stored, true
	}
	return restored, true
}

func (d *differ) mergeItems(stored, proposed []any, s scope) ([]any, bool) {
	before, after := entries(stored, s), entries(proposed, s)
	guessed := pairItems(before, after)

	var kept, lost []*entry
	changed := false
	for _, item := range after {
		var differs bool
		if item.partner != nil {
			item.value, differs = d.walkInto(itemStep(item.partner.index, item.partner.value), item.partner.value,
				item.value, item.scope)
		} else if d.recordIfLocked(item) {
			changed = true
			continue
		}
		kept, changed = append(kept, item), changed || differs
	}
	for _, item := range before {
		if item.partner == nil && d.recordIfLocked(item) {
			lost, changed = append(lost, item), true
		}
	}
	if s.locked && restoreOrder(kept) {
		d.record()
		changed = true
	}
	if changed && guessed && len(stored) != len(proposed) {
		// Positions have shifted, and a merge could join halves of two different items.
		return stored, true
	}
	return reinsert(kept, lost), changed
}

func entries(list []any, s scope) []*entry {
	paths := slices.Concat(s.toLock, s.toUnlock)
	found := make([]*entry, len(list))
	class := make([]byte, len(paths))
	for index, value := range list {
		for i, path := range paths {
			class[i] = 0
			if path[0].selectsItem(index, value) {
				class[i] = 1
			}
		}
		found[index] = &entry{index: index, value: value, scope: s.item(index, value), class: string(class)}
	}
	return found
}

// pairItems sets each entry's partner, and reports whether it had to go by position among several items.
func pairItems(before, after []*entry) (guessed bool) {
	type identity struct{ class, name string }
	pairBy := func(identify func(*entry) (identity, bool)) (ambiguous bool) {
		waiting := map[identity][]*entry{}
		for _, item := range before {
			if id, ok := identify(item); ok && item.partner == nil {
				waiting[id] = append(waiting[id], item)
			}
		}
		for _, item := range after {
			id, ok := identify(item)
			queue, known := waiting[id]
			if !ok || !known || item.partner != nil {
				continue
			}
			ambiguous = ambiguous || len(queue) != 1 && !item.scope.nothingLocked()
			if len(queue) > 0 {
				item.partner, queue[0].partner, waiting[id] = queue[0], item, queue[1:]
			}
		}
		return ambiguous
	}
	pairBy(func(item *entry) (identity, bool) {
		name, named := scalarAt(item.value, "name")
		return identity{item.class, name}, named
	})
	return pairBy(func(item *entry) (identity, bool) {
		_, named := scalarAt(item.value, "name")
		// Where the name is locked, an item with another name is another item.
		return identity{class: item.class}, !named || !item.scope.field("name").locked
	})
}

// recordIfLocked records an item that was added or removed, if anything in it is locked.
func (d *differ) recordIfLocked(item *entry) bool {
	if !item.scope.locked && !holdsLocked(item.value, item.scope) {
		return false
	}
	d.at = append(d.at, itemStep(item.index, item.value))
	d.record()
	d.at = d.at[:len(d.at)-1]
	return true
}

// restoreOrder puts the locked items back in their stored order, and reports whether they had moved.
func restoreOrder(items []*entry) bool {
	var slots []int
	var locked []*entry
	for slot, item := range items {
		if item.partner != nil && item.scope.locked {
			slots, locked = append(slots, slot), append(locked, item)
		}
	}
	byStoredIndex := func(a, b *entry) int { return cmp.Compare(a.partner.index, b.partner.index) }
	if slices.IsSortedFunc(locked, byStoredIndex) {
		return false
	}
	slices.SortFunc(locked, byStoredIndex)
	for i, slot := range slots {
		items[slot] = locked[i]
	}
	return true
}

// reinsert puts each lost item back in front of the first item that followed it in the stored list.
func reinsert(kept, lost []*entry) []any {
	list := make([]any, 0, len(kept)+len(lost))
	for _, item := range kept {
		for len(lost) > 0 && item.partner != nil && lost[0].index < item.partner.index {
			list, lost = append(list, lost[0].value), lost[1:]
		}
		list = append(list, item.value)
	}
	for _, item := range lost {
		list = append(list, item.value)
	}
	return list
}

func itemStep(index int, item any) step {
	if name, ok := scalarAt(item, "name"); ok {
		return step{kind: byMatch, key: "name", value: name}
	}
	return step{kind: byIndex, index: index}
}

func sameName(a, b any) bool { return itemStep(0, a) == itemStep(0, b) }
