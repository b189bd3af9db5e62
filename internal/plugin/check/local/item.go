package local

import (
	"github.com/belay-k8s/belay/internal/plugin/bundle"
	"github.com/belay-k8s/belay/internal/plugin/secrets"
	"github.com/belay-k8s/belay/internal/plugin/simulate"
)

// An item is an object on its way through the check.
type item struct {
	result   bundle.Result
	kind     simulate.Kind
	declared map[string]any
	// stored is nil for an object that is new, or may not be read.
	stored    map[string]any
	unchecked []string
}

func (it *item) conclude(outcome bundle.Outcome, by bundle.CheckedBy, err error) {
	it.result.Outcome, it.result.CheckedBy, it.result.Err = outcome, by, err
	if err != nil {
		it.result.Message = err.Error()
	}
}

func (it *item) warn(warnings ...string) {
	it.result.Warnings = append(it.result.Warnings, warnings...)
}

func (it *item) redacted() bundle.Result {
	result, values := it.result, secrets.Of(it.declared, it.stored)
	result.Message = values.Redact(result.Message)
	for i, warning := range result.Warnings {
		result.Warnings[i] = values.Redact(warning)
	}
	return result
}
