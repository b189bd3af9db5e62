package plan

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/belay-k8s/belay/internal/plugin/bundle"
	"github.com/belay-k8s/belay/internal/plugin/kube"
)

// OutcomeOf returns the outcome of an object whose request failed.
func OutcomeOf(cause kube.Cause) bundle.Outcome {
	switch cause {
	case kube.NoAnswer, kube.WebhookUnreachable, kube.WebhookBlocksDryRun:
		return bundle.Errored
	case kube.NotPermitted:
		return bundle.Forbidden
	case kube.NotValid, kube.Missing, kube.AlreadyExists:
		return bundle.Invalid
	}
	return bundle.Denied
}

// applyPreamble matches the internal detail that server-side apply puts before its message about a bad field.
var applyPreamble = regexp.MustCompile(
	`^failed to (create typed patch|convert new) object \(.*?\)( to proper version: .*?, Kind=\w+)?: (errors:\n +)?`)

// Explain adds advice to the API server's messages that lack it, and shortens others.
func Explain(cause kube.Cause, err error) error {
	switch cause {
	case kube.WebhookBlocksDryRun:
		return fmt.Errorf(
			"%w, so the object cannot be checked: that webhook's sideEffects must be None or NoneOnDryRun", err)
	case kube.FieldConflict:
		return fmt.Errorf("%w\n--force-conflicts takes these fields over", err)
	case kube.NotValid:
		if preamble := applyPreamble.FindString(err.Error()); preamble != "" {
			return Reword(err, strings.ReplaceAll(strings.TrimPrefix(err.Error(), preamble), "\n  ", "\n"))
		}
	case kube.Missing:
		return fmt.Errorf("%w: create it, or add it to the bundle", err)
	}
	return err
}

// Reword returns an error with another message, in which errors.Is and errors.As still find the cause.
func Reword(cause error, message string) error { return &rewordedError{cause, message} }

type rewordedError struct {
	cause   error
	message string
}

func (e *rewordedError) Error() string { return e.message }
func (e *rewordedError) Unwrap() error { return e.cause }
