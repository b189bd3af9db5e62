// Package mirror keeps an in-memory copy of the objects of one resource.
//
// It is an informer with what a server in the write path needs added: it retries within seconds
// however long the API server was away, never starts from a stale list, and says why it has no data.
package mirror

import (
	"cmp"
	"context"
	"errors"
	"maps"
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
	Open func(context.Context) (cache.ListerWatcherWithContext, error)
	// Convert turns an object into what is stored.
	Convert func(runtime.Object) (T, error)
	// OnChange, if set, is called after any change to the objects. It must not block.
	OnChange func()
	// OnErrChange, if set, is called when Err changes. It must not block.
	OnErrChange func()
}

// Mirror is a copy of some objects. Callers must not modify what it returns.
type Mirror[T any] struct {
	config  Config[T]
	settled chan struct{}

	mu     sync.RWMutex
	items  map[cache.ObjectName]T
	sorted func() ([]cache.ObjectName, []T) // calls sort at most once after each change
	err    error
}

// New returns a Mirror that is empty until Run has loaded it.
func New[T any](config Config[T]) *Mirror[T] {
	m := &Mirror[T]{config: config, settled: make(chan struct{}), items: map[cache.ObjectName]T{}, err: ErrLoading}
	m.sorted = sync.OnceValues(m.sort)
	return m
}

// Settled is closed once the first attempt to load has succeeded or failed.
func (m *Mirror[T]) Settled() <-chan struct{} { return m.settled }

// Loading reports whether the first attempt to load is still under way.
func (m *Mirror[T]) Loading() bool { return errors.Is(m.Err(), ErrLoading) }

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

// setErr stores the error, and reports whether it differs from the last.
func (m *Mirror[T]) setErr(err error) bool {
	m.mu.Lock()
	before := m.err
	m.err = err
	if errors.Is(before, ErrLoading) {
		close(m.settled)
	}
	m.mu.Unlock()

	changed := (before == nil) != (err == nil) || (err != nil && before.Error() != err.Error())
	if changed && m.config.OnErrChange != nil {
		m.config.OnErrChange()
	}
	return changed
}
