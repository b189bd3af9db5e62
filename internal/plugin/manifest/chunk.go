package manifest

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

type node = *yaml.Node

// chunk is the text between two document markers. Cutting the text before
// parsing it bounds the parser's memory, and keeps anchors within a document.
type chunk struct {
	file string
	// offset is the number of lines before the text.
	offset int
	text   string
}

func split(file, text string) []chunk {
	var chunks []chunk
	start, startLine, position, lines := 0, 0, 0, 0
	directive := false
	for line := range strings.Lines(text) {
		if isMarker(line) {
			// A directive belongs to the document that follows it.
			if !directive && position > start {
				chunks = append(chunks, chunk{file, startLine, text[start:position]})
				start, startLine = position, lines
			}
			directive = false
		}
		directive = directive || strings.HasPrefix(line, "%YAML") || strings.HasPrefix(line, "%TAG")
		position += len(line)
		lines++
	}
	return append(chunks, chunk{file, startLine, text[start:]})
}

func isMarker(line string) bool {
	rest, found := strings.CutPrefix(line, "---")
	return found && (rest == "" || strings.ContainsAny(rest[:1], " \t\n"))
}

func (c chunk) lineOf(line int) int { return c.offset + max(line, 1) }

func (c chunk) errorAt(line int, err error) error {
	return &Error{File: c.file, Line: c.lineOf(line), Err: err}
}

// parse returns the node of each document in the chunk.
func (c chunk) parse() ([]node, error) {
	if len(c.text) > maxDocument {
		return nil, c.errorAt(1, fmt.Errorf("this document is %w of %d MiB", ErrLimit, maxDocument/mebibyte))
	}
	// YAML takes neither all of JSON's escapes nor several values in a row.
	if documents, ok := parseJSON(c.text); ok {
		return documents, nil
	}
	var documents []node
	decoder := yaml.NewDecoder(strings.NewReader(c.text))
	for {
		document := new(yaml.Node)
		switch err := decoder.Decode(document); {
		case errors.Is(err, io.EOF):
			return documents, nil
		case err != nil:
			return nil, c.syntaxError(err)
		}
		documents = append(documents, document)
	}
}

var (
	syntaxMessage = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)$`)
	// The YAML library counts the lines of these errors from 0, and those of the others from 1.
	countedFromZero = regexp.MustCompile(
		`^did not find expected (key|node content|'-' indicator|',' or|<document start>)`)
	unknownAnchor = regexp.MustCompile(`^unknown anchor '(.*)' referenced`)
)

// commonMistakes are what editing and pasting leave in a file. The parser's messages do not name them.
var commonMistakes = []struct {
	pattern *regexp.Regexp
	hint    string
}{
	{regexp.MustCompile(`\n *\t`), "indent with spaces, not tabs"},
	{regexp.MustCompile(`[\n:-] *\x{a0}`), "replace the no-break space with a plain one"},
	{regexp.MustCompile("\n```"), "take out the Markdown fence"},
	{regexp.MustCompile(`\n\s*(//|/\*)`), "JSON has no comments, and YAML's start with #"},
	{regexp.MustCompile(`\{\{`), "if this is a {{ template }}, render it first"},
}

func (c chunk) syntaxError(err error) error {
	parts := syntaxMessage.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(parts[1])
	problem := parts[2]
	if countedFromZero.MatchString(problem) {
		line++
	}
	line = min(line, strings.Count(strings.TrimRight(c.text, "\n"), "\n")+1)
	if anchor := unknownAnchor.FindStringSubmatch(problem); anchor != nil {
		// The name is left out: it may be a password that starts with a star.
		before, _, _ := strings.Cut(c.text, "*"+anchor[1])
		line = strings.Count(before, "\n") + 1
		problem = "an alias names no anchor of this document; quote a value that starts with *"
	}
	// The fault may be a little before or after the line that the parser names.
	lines := strings.SplitN(c.text, "\n", line+2)
	near := "\n" + strings.Join(lines[max(line-3, 0):min(line+1, len(lines))], "\n")
	for _, mistake := range commonMistakes {
		if mistake.pattern.MatchString(near) {
			problem += "; " + mistake.hint
			break
		}
	}
	return c.errorAt(line, fmt.Errorf("not valid YAML or JSON: %s", problem))
}
