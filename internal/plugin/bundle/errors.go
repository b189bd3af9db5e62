package bundle

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

var (
	// ErrSkipped matches every *SkipError.
	ErrSkipped = errors.New("skipped")
	// ErrUnknownKind matches every *UnknownKindError.
	ErrUnknownKind = errors.New("unknown kind")
)

// InputError is a fault in the manifests that keeps the whole bundle from being used.
type InputError struct {
	Source Source
	Err    error
}

func (e *InputError) Error() string {
	if e.Source.File == "" {
		return e.Err.Error()
	}
	return e.Source.String() + ": " + e.Err.Error()
}

func (e *InputError) Unwrap() error { return e.Err }

// SkipReason is why an object was left as it is.
type SkipReason string

const (
	// SkipCreateOnly is an object that exists and is declared with the lifecycle annotation.
	SkipCreateOnly SkipReason = "create-only"
	// SkipHeldBack is an object that Apply did not write because another one failed.
	SkipHeldBack SkipReason = "held-back"
	// SkipByHelm is an object that Helm leaves alone in this install or upgrade.
	SkipByHelm SkipReason = "helm"
)

// SkipError is the Err of a Result that is Skipped.
type SkipError struct {
	Reason SkipReason
}

func (e *SkipError) Error() string {
	switch e.Reason {
	case SkipCreateOnly:
		return "it exists and is create-only"
	case SkipByHelm:
		return "Helm leaves it alone"
	}
	return "not applied, because another object failed"
}

// Is makes errors.Is find ErrSkipped.
func (e *SkipError) Is(target error) bool { return target == ErrSkipped }

// UnknownKindError is a kind or version that neither the cluster nor the bundle defines.
type UnknownKindError struct {
	Kind schema.GroupVersionKind
	// Nearest is the known kind or version that was probably meant. It may be empty.
	Nearest schema.GroupVersionKind
}

func (e *UnknownKindError) Error() string {
	problem := fmt.Sprintf("neither the cluster nor the bundle defines %s in %s", e.Kind.Kind, e.Kind.GroupVersion())
	if e.Nearest.Empty() {
		return problem + ": install its CRD, or add it to the bundle"
	}
	return fmt.Sprintf("%s: did you mean %s in %s?", problem, e.Nearest.Kind, e.Nearest.GroupVersion())
}

// Is makes errors.Is find ErrUnknownKind.
func (e *UnknownKindError) Is(target error) bool { return target == ErrUnknownKind }
