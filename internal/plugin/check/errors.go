package check

// rewordedError puts its cause in other words, such as without a Secret's values.
type rewordedError struct {
	message string
	cause   error
}

func (e *rewordedError) Error() string { return e.message }
func (e *rewordedError) Unwrap() error { return e.cause }
