package output

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/belay-k8s/belay/internal/plugin/capture"
	"github.com/belay-k8s/belay/internal/plugin/capture/changes"
)

// CaptureTable writes each object with admission's changes beneath it, and a line of totals.
func CaptureTable(w io.Writer, captured []capture.Captured) error {
	rows := make([]Row, len(captured))
	changed := 0
	for i, c := range captured {
		rows[i] = resultRow(c.Result)
		for _, change := range c.Changes {
			rows[i].Notes = append(rows[i].Notes, changeNote(change))
		}
		if len(c.Changes) > 0 {
			changed++
		}
	}
	return writeResultRows(w, rows,
		fmt.Sprintf("%s; admission changes %d", Summary(capture.Results(captured)), changed))
}

func changeNote(c changes.Change) Note {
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
