package output

import (
	"fmt"
	"io"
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
	{bundle.Skipped, Faint, ""},
	{bundle.Denied, Red, "Admission refuses the object"},
	{bundle.Invalid, Red, "The object is not valid"},
	{bundle.UnknownKind, Red, "Neither the cluster nor the bundle defines the kind"},
	{bundle.Forbidden, Red, "The user lacks a permission"},
	{bundle.Errored, Yellow, "The cluster or one of its webhooks gave no answer"},
}

// resultRow is a result with its message and warnings beneath it.
func resultRow(r bundle.Result) Row {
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
		row.Notes = append(row.Notes, Note{Text: "warning: " + warning, Colour: Yellow})
	}
	return row
}

// ResultTable writes results as a table and a line of totals.
func ResultTable(w io.Writer, results []bundle.Result) error {
	rows := make([]Row, len(results))
	for i, r := range results {
		rows[i] = resultRow(r)
	}
	return writeResultRows(w, rows, Summary(results))
}

func writeResultRows(w io.Writer, rows []Row, summary string) error {
	table := Table{Header: []string{"OUTCOME", "KIND", "NAME", "CHECKED BY", "SOURCE"}, Rows: rows}
	if err := table.Write(w); err != nil {
		return err
	}
	_, err := fmt.Fprintf(w, "\n%s\n", summary)
	return err
}

// Summary is, for example, "3 objects: 2 created, 1 denied".
func Summary(results []bundle.Result) string {
	counts := map[bundle.Outcome]int{}
	for _, r := range results {
		counts[r.Outcome]++
	}
	var parts []string
	for _, known := range outcomes {
		if n := counts[known.outcome]; n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, known.outcome))
		}
	}
	return Count(len(results), "object") + ": " + strings.Join(parts, ", ")
}

// ResultJSON writes {"results": [...]}.
func ResultJSON(w io.Writer, results []bundle.Result) error {
	return JSON(w, map[string][]bundle.Result{"results": results})
}

func qualifiedName(r bundle.Result) string { return cache.NewObjectName(r.Namespace, r.Name).String() }

func title(r bundle.Result) string { return r.Kind + " " + qualifiedName(r) }
