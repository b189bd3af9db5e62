// Package mirror keeps an in-memory copy of the objects of one resource.
//
// It is an informer with what a server in the write path needs added: it retries within seconds
// however long the API server was away, never starts from a stale list, and says why it has no data.
package mirror

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
)

// ErrLoading is a Mirror's error until its first attempt to load has ended.
var ErrLoading = errors.New("still loading")

// Config says what a Mirror copies.
type Config[T any] struct {
	// Name describes the objects in logs.
	Name string
	// Open is called before each attempt to list and watch.
	Open func(context.Context) (cache.ListerWatcher, error)
	// Keep turns an object into what is stored.
	Keep func(runtime.Object) (T, error)
	// OnChange, if set, is called after any change to the objects. It must not block.
	OnChange func()
	// OnHealth, if set, is called when Err changes. It must not block.
	OnHealth func()
}

// Mirror is a copy of some objects. Callers must not modify what it returns.
type Mirror[T any] struct {
	config  Config[T]
	settled chan struct{}

	mu     sync.RWMutex
	items  map[cache.ObjectName]T
	sorted *sortedView[T] // nil after a change, until it is next read
	err    error
}

type sortedView[T any] struct {
	names []cache.ObjectName
	items []T
}

// New returns a Mirror that is empty until Run has loaded it.
func New[T any](config Config[T]) *Mirror[T] {
	return &Mirror[T]{config: config, settled: make(chan struct{}), items: map[cache.ObjectName]T{}, err: ErrLoading}
}

// Settled is closed once the first attempt to load has succeeded or failed.
func (m *Mirror[T]) Settled() <-chan struct{} { return m.settled }

// Err says why the copy cannot be relied on. It stays nil while the API server is merely
// unreachable: the last known objects are then the best answer.
func (m *Mirror[T]) Err() error {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.err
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
	view := m.view()
	if namespace == "" {
		return view.items
	}
	start, _ := slices.BinarySearchFunc(view.names, cache.NewObjectName(namespace, ""), compareNames)
	end := start
	for end < len(view.names) && view.names[end].Namespace == namespace {
		end++
	}
	return view.items[start:end:end]
}

func (m *Mirror[T]) view() *sortedView[T] {
	m.mu.RLock()
	view := m.sorted
	m.mu.RUnlock()
	if view != nil {
		return view
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	if m.sorted == nil {
		view = &sortedView[T]{names: make([]cache.ObjectName, 0, len(m.items)), items: make([]T, len(m.items))}
		for name := range m.items {
			view.names = append(view.names, name)
		}
		slices.SortFunc(view.names, compareNames)
		for i, name := range view.names {
			view.items[i] = m.items[name]
		}
		m.sorted = view
	}
	return m.sorted
}

func compareNames(a, b cache.ObjectName) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

func (m *Mirror[T]) edit(change func()) {
	m.mu.Lock()
	change()
	m.sorted = nil
	m.mu.Unlock()
	if m.config.OnChange != nil {
		m.config.OnChange()
	}
}

// setErr reports whether the error is news.
func (m *Mirror[T]) setErr(err error) bool {
	m.mu.Lock()
	before := m.err
	m.err = err
	if errors.Is(before, ErrLoading) {
		close(m.settled)
	}
	m.mu.Unlock()

	changed := (before == nil) != (err == nil) || (err != nil && before.Error() != err.Error())
	if changed && m.config.OnHealth != nil {
		m.config.OnHealth()
	}
	return changed
}
