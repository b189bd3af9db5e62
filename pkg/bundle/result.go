package bundle

import "github.com/belay-k8s/belay/internal/plugin/bundle"

type (
	// Result is the verdict on one object.
	Result = bundle.Result
	// Outcome is what became of an object, or would.
	Outcome = bundle.Outcome
	// CheckedBy says who gave the verdict on an object.
	CheckedBy = bundle.CheckedBy
	// SkipError is the Err of a Result that is Skipped.
	SkipError = bundle.SkipError
	// SkipReason is why an object was left as it is.
	SkipReason = bundle.SkipReason
	// UnknownKindError is the Err of a Result that is UnknownKind.
	UnknownKindError = bundle.UnknownKindError
)

// The outcomes, checkers and reasons for a skip. docs/cli.md, "Results", says what each means.
const (
	Created     = bundle.Created
	Configured  = bundle.Configured
	Unchanged   = bundle.Unchanged
	Deleted     = bundle.Deleted
	Skipped     = bundle.Skipped
	Denied      = bundle.Denied
	Invalid     = bundle.Invalid
	UnknownKind = bundle.UnknownKind
	Forbidden   = bundle.Forbidden
	Errored     = bundle.Errored

	ByServer  = bundle.ByServer
	ByStandIn = bundle.ByStandIn
	ByLocal   = bundle.ByLocal
	ByNone    = bundle.ByNone

	SkipCreateOnly = bundle.SkipCreateOnly
	SkipHeldBack   = bundle.SkipHeldBack
	SkipByHelm     = bundle.SkipByHelm
)

var (
	// ErrSkipped matches every *SkipError.
	ErrSkipped = bundle.ErrSkipped
	// ErrUnknownKind matches every *UnknownKindError.
	ErrUnknownKind = bundle.ErrUnknownKind
)
