package main

import (
	"fmt"
	"log"
	"strings"
)

const noTarget = "none"

// A row is one figure beside its target. It misses the target until it is shown to meet it.
type row struct {
	part, figure, target, measured string
	met                            bool
}

func (r *row) set(met bool, format string, args ...any) {
	r.met, r.measured = met, fmt.Sprintf(format, args...)
	log.Printf("%s: %s", r.figure, r.measured)
}

// fail says why the row has no figure, if there is an error. The log gets all of it, and the row its start.
func (r *row) fail(err error) {
	if err != nil {
		log.Printf("%s: %v", r.figure, err)
		r.met, r.measured = false, "not measured: "+inCell(err)
	}
}

func inCell(err error) string {
	const longest = 200
	text := []rune(strings.Join(strings.Fields(err.Error()), " "))
	if len(text) > longest {
		text = append(text[:longest], '…')
	}
	return "`" + strings.NewReplacer("|", `\|`, "`", "'").Replace(string(text)) + "`"
}

// A table is the outcome of a run with -scale.
type table struct {
	// part is the one that is running.
	part string
	rows []*row
}

func (t *table) addRow(target, format string, args ...any) *row {
	added := &row{part: t.part, figure: fmt.Sprintf(format, args...), target: target}
	t.rows = append(t.rows, added)
	return added
}

// failRest gives the error to each row that is still empty.
func (t *table) failRest(err error) {
	for _, row := range t.rows {
		if row.measured == "" {
			row.fail(err)
		}
	}
}

func (t *table) markdown() string {
	var text strings.Builder
	text.WriteString("| part | figure | target | measured | met |\n| --- | --- | --- | --- | --- |\n")
	for _, row := range t.rows {
		met := "**no**"
		if row.target == noTarget {
			met = ""
		} else if row.met {
			met = "yes"
		}
		fmt.Fprintf(&text, "| %s | %s | %s | %s | %s |\n", row.part, row.figure, row.target, row.measured, met)
	}
	return text.String()
}
