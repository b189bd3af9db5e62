// Package memo remembers what has been computed, for the length of one command.
package memo

import "sync"

// Map computes each key's value once, however many goroutines ask. Its zero value is ready to use.
type Map[K comparable, V any] struct {
	values sync.Map
}

// Get returns what compute returned the first time that key was asked for.
func (m *Map[K, V]) Get(key K, compute func() (V, error)) (V, error) {
	once, _ := m.values.LoadOrStore(key, sync.OnceValues(compute))
	return once.(func() (V, error))()
}

// Keys returns the keys that have been asked for, in no order.
func (m *Map[K, V]) Keys() []K {
	var keys []K
	for key := range m.values.Range {
		keys = append(keys, key.(K))
	}
	return keys
}
