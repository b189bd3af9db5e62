// Package mirror keeps an in-memory copy of the objects of one resource.
//
// It is an informer with what a server in the write path needs added: it retries within seconds
// however long the API server was away, never starts from a stale list, and says why it has no data.
package mirror

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
)

// Config says what a Mirror copies.
type Config[T any] struct {
	// Name describes the objects in logs.
	Name   string
	Source cache.ListerWatcherWithContext
	// Convert turns an object into what is stored.
	Convert func(runtime.Object) (T, error)
	// OnChange, if set, is called after any change to the objects. It must not block.
	OnChange func()
	// OnErrChange, if set, is called when Err changes. It must not block.
	OnErrChange func()
}

// Mirror is a copy of some objects. Callers must not modify what it returns.
type Mirror[T any] struct {
	*Loop
	config Config[T]

	mu     sync.RWMutex
	items  map[cache.ObjectName]T
	sorted func() ([]cache.ObjectName, []T) // calls sort at most once after each change
}

// New returns a Mirror that is empty until Run has loaded it.
func New[T any](config Config[T]) *Mirror[T] {
	m := &Mirror[T]{config: config, items: map[cache.ObjectName]T{}}
	m.Loop = NewLoop(config.Name, m.listAndWatch, config.OnErrChange)
	m.sorted = sync.OnceValues(m.sort)
	return m
}

// Get returns one object.
func (m *Mirror[T]) Get(namespace, name string) (T, bool) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	item, ok := m.items[cache.NewObjectName(namespace, name)]
	return item, ok
}

// List returns the objects of one namespace, or of all for "", sorted by namespace and name.
func (m *Mirror[T]) List(namespace string) []T {
	m.mu.RLock()
	defer m.mu.RUnlock()
	names, items := m.sorted()
	if namespace == "" {
		return items
	}
	start, _ := slices.BinarySearchFunc(names, cache.NewObjectName(namespace, ""), compareNames)
	end := start
	for end < len(names) && names[end].Namespace == namespace {
		end++
	}
	return items[start:end:end]
}

func (m *Mirror[T]) sort() ([]cache.ObjectName, []T) {
	names := slices.SortedFunc(maps.Keys(m.items), compareNames)
	items := make([]T, len(names))
	for i, name := range names {
		items[i] = m.items[name]
	}
	return names, items
}

func compareNames(a, b cache.ObjectName) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

func (m *Mirror[T]) edit(change func()) {
	m.mu.Lock()
	change()
	m.sorted = sync.OnceValues(m.sort)
	m.mu.Unlock()
	if m.config.OnChange != nil {
		m.config.OnChange()
	}
}
