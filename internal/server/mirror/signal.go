package mirror

import (
	"sync"
	"sync/atomic"
)

// Signal tells any number of waiters that something changed. The zero value is ready for use.
type Signal struct {
	mu    sync.Mutex
	next  chan struct{}
	count atomic.Int64
}

// Next is closed by the next Notify. Take it before reading the state, so that no change is missed.
func (s *Signal) Next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next == nil {
		s.next = make(chan struct{})
	}
	return s.next
}

// Count returns how often Notify has been called, for a caller that polls. Read it before the state, as with Next.
func (s *Signal) Count() int64 { return s.count.Load() }

// Notify wakes all waiters. It never blocks.
func (s *Signal) Notify() {
	s.count.Add(1)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next != nil {
		close(s.next)
		s.next = nil
	}
}
