package output

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/belay-k8s/belay/internal/plugin/bundle"
	"github.com/belay-k8s/belay/internal/plugin/check"
)

// CaptureTable writes each object with admission's changes beneath it, and a line of totals.
func CaptureTable(w io.Writer, captured []check.Captured) error {
	table := Table{Header: ResultHeader}
	results, changed := make([]bundle.Result, len(captured)), 0
	for i, c := range captured {
		results[i] = c.Result
		row := ResultRow(c.Result)
		for _, change := range c.Changes {
			row.Notes = append(row.Notes, changeNote(change))
		}
		if len(c.Changes) > 0 {
			changed++
		}
		table.Rows = append(table.Rows, row)
	}
	if err := table.Write(w); err != nil {
		return err
	}
	_, err := fmt.Fprintf(w, "\n%s; admission changes %d\n", Summary(results), changed)
	return err
}

func changeNote(c check.Change) Note {
	switch path := Line(c.Path); {
	case c.From == nil:
		return Note{"+ " + path + ": " + compact(c.To), Green}
	case c.To == nil:
		return Note{"- " + path + ": " + compact(c.From), Red}
	default:
		return Note{"~ " + path + ": " + compact(c.From) + " -> " + compact(c.To), Yellow}
	}
}

func compact(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // it came from JSON
	return strings.TrimSuffix(text.String(), "\n")
}
