package mirror

import "sync"

// Signal tells any number of waiters that something changed. The zero value is ready for use.
type Signal struct {
	mu   sync.Mutex
	next chan struct{}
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

// Notify wakes all waiters. It never blocks.
func (s *Signal) Notify() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next != nil {
		close(s.next)
		s.next = nil
	}
}
