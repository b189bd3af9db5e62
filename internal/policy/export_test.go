package policy

// Unindexed returns a copy of the exception that is run on every request.
func (e *Exception) Unindexed() *Exception {
	unindexed := *e
	unindexed.requirements = nil
	return &unindexed
}

// IsIndexed reports whether the exception is run only on some requests.
func (e *Exception) IsIndexed() bool { return len(e.requirements) > 0 }

// Exceptions returns those that compile.
func (s *Set) Exceptions() []*Exception { return s.exceptions }
