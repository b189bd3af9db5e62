package tutorial

import (
	"os"
	"strings"
	"testing"

	"github.com/belay-k8s/belay/test/e2e"
)

// A line is one line of a Markdown page, with its number for error messages.
type line struct {
	number int
	text   string
}

// A codeBlock is what lies between two fences.
type codeBlock struct {
	language string
	lines    []line
}

// A page is a Markdown file, split into its code blocks and the rest.
type page struct {
	prose  []line
	blocks []codeBlock
}

func readPage(t *testing.T, path string) page {
	t.Helper()
	content, err := os.ReadFile(path)
	e2e.Must(t, err)
	var result page
	var open *codeBlock
	for i, text := range strings.Split(string(content), "\n") {
		language, isFence := strings.CutPrefix(strings.TrimSpace(text), "```")
		switch {
		case isFence && open == nil:
			open = &codeBlock{language: language}
		case isFence:
			result.blocks = append(result.blocks, *open)
			open = nil
		case open != nil:
			open.lines = append(open.lines, line{i + 1, text})
		default:
			result.prose = append(result.prose, line{i + 1, text})
		}
	}
	if open != nil {
		t.Fatalf("%s has a code block that is not closed", path)
	}
	return result
}

func joinLines(lines []line) string {
	var text strings.Builder
	for _, l := range lines {
		text.WriteString(l.text + "\n")
	}
	return text.String()
}
