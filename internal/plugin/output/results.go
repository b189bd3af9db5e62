package output

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"k8s.io/client-go/tools/cache"

	"github.com/belay-k8s/belay/internal/plugin/bundle"
)

// outcomes is the order of the summary, and says what each outcome means.
var outcomes = []struct {
	outcome bundle.Outcome
	colour  Colour
	meaning string
}{
	{bundle.Created, Green, ""},
	{bundle.Configured, Green, ""},
	{bundle.Unchanged, Plain, ""},
	{bundle.Deleted, Yellow, ""},
	{bundle.Skipped, Faint, ""},
	{bundle.Denied, Red, "Admission refuses the object"},
	{bundle.Invalid, Red, "The object is not valid"},
	{bundle.UnknownKind, Red, "Neither the cluster nor the bundle defines the kind"},
	{bundle.Forbidden, Red, "The user lacks a permission"},
	{bundle.Errored, Yellow, "The cluster or one of its webhooks gave no answer"},
}

// A Report is the results of a run, and how they are to be shown.
type Report struct {
	Results []bundle.Result
	// WarningsAsErrors counts an object with a warning as a failure.
	WarningsAsErrors bool
	// FailuresOnly leaves the other objects out, but for the summary.
	FailuresOnly bool
}

// Fails reports whether a result fails the run.
func (report Report) Fails(result bundle.Result) bool {
	return !result.Outcome.OK() || report.WarningsAsErrors && len(result.Warnings) > 0
}

func (report Report) shown() []bundle.Result {
	return slices.DeleteFunc(append([]bundle.Result{}, report.Results...), func(result bundle.Result) bool {
		return report.FailuresOnly && !report.Fails(result)
	})
}

// Summary is, for example, "3 objects: 2 created, 1 denied".
func (report Report) Summary() string {
	counts := map[bundle.Outcome]int{}
	warned := 0
	for _, result := range report.Results {
		counts[result.Outcome]++
		if len(result.Warnings) > 0 {
			warned++
		}
	}
	var parts []string
	for _, known := range outcomes {
		if n := counts[known.outcome]; n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, known.outcome))
		}
	}
	summary := Count(len(report.Results), "object") + ": " + strings.Join(parts, ", ")
	switch {
	case warned > 0 && report.WarningsAsErrors:
		summary += fmt.Sprintf("; %d with warnings, which count as errors", warned)
	case warned > 0 && report.FailuresOnly:
		summary += fmt.Sprintf("; %d with warnings", warned)
	}
	return summary
}

// resultRows has a row for each result, with its message and warnings beneath it. A warning that several results have
// is shown at the first, with their number.
func resultRows(results []bundle.Result) []Row {
	unshown := map[string]int{}
	for _, r := range results {
		for _, warning := range r.Warnings {
			unshown[warning]++
		}
	}
	rows := make([]Row, len(results))
	for i, r := range results {
		row := Row{Cells: []string{string(r.Outcome), r.Kind, qualifiedName(r), string(r.CheckedBy), r.Source.String()}}
		for _, known := range outcomes {
			if known.outcome == r.Outcome {
				row.Colour = known.colour
			}
		}
		if r.Message != "" {
			row.Notes = append(row.Notes, Note{Text: r.Message})
		}
		for _, warning := range r.Warnings {
			switch count := unshown[warning]; {
			case count == 1:
				row.Notes = append(row.Notes, Note{Text: "warning: " + warning, Colour: Yellow})
			case count > 1:
				row.Notes = append(row.Notes, Note{
					Text: fmt.Sprintf("warning: %s (%s)", warning, Count(count, "object")), Colour: Yellow,
				})
			}
			delete(unshown, warning)
		}
		rows[i] = row
	}
	return rows
}

// Table writes the report as a table and a line of totals.
func (report Report) Table(w io.Writer) error {
	return writeResultRows(w, resultRows(report.shown()), report.Summary())
}

func writeResultRows(w io.Writer, rows []Row, summary string) error {
	table := Table{Header: []string{"OUTCOME", "KIND", "NAME", "CHECKED BY", "SOURCE"}, Rows: rows}
	return table.WriteWithSummary(w, summary)
}

// JSON writes {"results": [...]}.
func (report Report) JSON(w io.Writer) error {
	return JSON(w, map[string][]bundle.Result{"results": report.shown()})
}

func qualifiedName(r bundle.Result) string { return cache.NewObjectName(r.Namespace, r.Name).String() }

func title(r bundle.Result) string { return r.Kind + " " + qualifiedName(r) }
