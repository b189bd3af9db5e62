package lookup

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/google/cel-go/common/types/ref"
)

// lastRevision is shared, so that no two tables have the same revision.
var lastRevision atomic.Int64

// A Table holds items by name and by key. It is safe for concurrent use, and the zero value is empty.
type Table struct {
	mu    sync.RWMutex
	items sortedItems
	byKey map[ref.Val]sortedItems
	// unindexed have an IndexError.
	unindexed  sortedItems
	secretKeys int

	bytes, revision int64
}

// Set adds or replaces an item, and reports whether that changed anything.
func (t *Table) Set(item *Item) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if i, found := t.items.find(item.Name); found {
		if t.items[i].equal(item) {
			return false
		}
		t.unindex(t.items[i])
	}
	t.items = t.items.with(item)
	if t.byKey == nil {
		t.byKey = map[ref.Val]sortedItems{}
	}
	for _, key := range item.Keys {
		t.byKey[key] = t.byKey[key].with(item)
	}
	if item.IndexError != "" {
		t.unindexed = t.unindexed.with(item)
	}
	t.count(item, 1)
	return true
}

// Delete removes an item, and reports whether there was one.
func (t *Table) Delete(name Name) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	i, found := t.items.find(name)
	if found {
		t.unindex(t.items[i])
		t.items = slices.Delete(t.items, i, i+1)
	}
	return found
}

func (t *Table) unindex(item *Item) {
	for _, key := range item.Keys {
		t.byKey[key] = t.byKey[key].without(item.Name)
		if len(t.byKey[key]) == 0 {
			delete(t.byKey, key)
		}
	}
	t.unindexed = t.unindexed.without(item.Name)
	t.count(item, -1)
}

func (t *Table) count(item *Item, sign int) {
	t.bytes += int64(sign) * item.size()
	t.revision = lastRevision.Add(1)
	if item.SecretKeys {
		t.secretKeys += sign
	}
}

// Items returns those of one namespace, or of all for "", in the order of namespace and name.
func (t *Table) Items(namespace string) []*Item {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if namespace == "" {
		return slices.Clone(t.items)
	}
	start, _ := t.items.find(Name{Namespace: namespace})
	end := start
	for end < len(t.items) && t.items[end].Name.Namespace == namespace {
		end++
	}
	return slices.Clone(t.items[start:end])
}

// Bytes returns about how much memory the items take.
func (t *Table) Bytes() int64 {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.bytes
}

// Revision returns a number that changes with the items.
func (t *Table) Revision() int64 {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.revision
}

// Unindexed returns the first of the items for which the index errs, or nil.
func (t *Table) Unindexed() *Item {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if len(t.unindexed) == 0 {
		return nil
	}
	return t.unindexed[0]
}

// HasSecretKeys reports whether any key depends on a Secret's values.
func (t *Table) HasSecretKeys() bool {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.secretKeys > 0
}

// sortedItems are in the order of their names.
type sortedItems []*Item

func (s sortedItems) find(name Name) (int, bool) {
	return slices.BinarySearchFunc(s, name, func(item *Item, name Name) int { return item.Name.compare(name) })
}

func (s sortedItems) with(item *Item) sortedItems {
	i, found := s.find(item.Name)
	if found {
		s[i] = item
		return s
	}
	return slices.Insert(s, i, item)
}

func (s sortedItems) without(name Name) sortedItems {
	if i, found := s.find(name); found {
		return slices.Delete(s, i, i+1)
	}
	return s
}
