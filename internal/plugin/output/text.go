// Package output writes the CLI's tables, reports and progress. It escapes whatever comes from a manifest or a cluster,
// so that such text can neither control a terminal nor add to a format's structure.
package output

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"

	"golang.org/x/term"
)

// isControl reports whether a character moves the cursor, breaks a line or reorders the text around it.
func isControl(r rune) bool {
	return unicode.IsControl(r) || unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Line returns text as one line, with control characters spelled out.
func Line(text string) string {
	var line strings.Builder
	for _, r := range text {
		if isControl(r) {
			line.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			line.WriteRune(r)
		}
	}
	return runnerCommands.Replace(line.String())
}

// runnerCommands escapes the commands that GitHub Actions and Azure Pipelines obey anywhere in a line of a log.
var runnerCommands = strings.NewReplacer("##[", `##\[`, "##vso[", `##vso\[`)

// Block returns text with prefix before each of its lines. No line can then be mistaken for a row of a table or, if the
// prefix is not blank, for a CI runner's command.
func Block(prefix, text string) string {
	var block strings.Builder
	for line := range strings.SplitSeq(strings.TrimRight(text, "\n"), "\n") {
		block.WriteString(prefix + Line(line) + "\n")
	}
	return block.String()
}

// JSON writes value, indented.
func JSON(w io.Writer, value any) error {
	var encoded, escaped strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	// The encoder escapes only the controls that JSON forbids.
	for _, r := range encoded.String() {
		if r == '\n' || !isControl(r) {
			escaped.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&escaped, `\u%04x`, unit)
		}
	}
	_, err := io.WriteString(w, escaped.String())
	return err
}

// Colour is a terminal's code for a colour.
type Colour string

const (
	Plain  Colour = ""
	Red    Colour = "31"
	Green  Colour = "32"
	Yellow Colour = "33"
	Faint  Colour = "2"
)

func (c Colour) paint(text string, enabled bool) string {
	if c == Plain || !enabled {
		return text
	}
	return "\x1b[" + string(c) + "m" + text + "\x1b[0m"
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

func wantsColour(w io.Writer) bool {
	return isTerminal(w) && os.Getenv("NO_COLOR") == ""
}

// Count is "1 object" or "2 objects".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
