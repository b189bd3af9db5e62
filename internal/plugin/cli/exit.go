package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/belay-k8s/belay/internal/plugin/bundle"
	"github.com/belay-k8s/belay/internal/plugin/manifest"
	"github.com/belay-k8s/belay/internal/plugin/output"
)

// exitCode is an error that sets the exit code, and prints nothing.
type exitCode int

const (
	exitRefused  exitCode = 1 // a retry will not help
	exitUsage    exitCode = 2 // wrong usage or unreadable input
	exitNoAnswer exitCode = 3 // a retry may help
)

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

// usageError is wrong usage or unreadable input.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

func usageErrorf(format string, args ...any) error {
	return usageError{fmt.Errorf(format, args...)}
}

// verdict returns the exit code for results that have been printed, or nil. A refusal wins over a missing answer, since
// no retry would make the whole bundle pass.
func verdict(report output.Report) error {
	var code error
	for _, r := range report.Results {
		switch {
		case r.Outcome == bundle.Errored, r.Outcome.OK() && r.CheckedBy == bundle.ByNone:
			code = exitNoAnswer
		case report.Fails(r):
			return exitRefused
		}
	}
	return code
}

// exit prints a verb's error and returns its exit code.
func (a *app) exit(err error) int {
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	message := err.Error()
	if errors.Is(err, context.Canceled) {
		message = "interrupted"
	}
	first, rest, _ := strings.Cut(message, "\n")
	fmt.Fprintln(a.ErrOut, "error:", output.Line(first))
	if rest != "" {
		fmt.Fprint(a.ErrOut, output.Block("  | ", rest))
	}
	switch {
	case errors.As(err, new(usageError)), errors.As(err, new(*bundle.InputError)), errors.As(err, new(*manifest.Error)):
		return int(exitUsage)
	case apierrors.IsForbidden(err), apierrors.IsUnauthorized(err), apierrors.IsInvalid(err), apierrors.IsNotFound(err),
		apierrors.IsBadRequest(err):
		return int(exitRefused)
	}
	return int(exitNoAnswer)
}
