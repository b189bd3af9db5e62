// Package manifest reads YAML and JSON files in the encodings that editors and shells save, gives each value the
// meaning that kubectl gives it, and remembers its line. A Tree writes a manifest back with its comments.
package manifest

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"sync"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	mebibyte = 1 << 20

	// maxInput bounds all that one Reader takes in, with aliases expanded.
	maxInput = 64 * mebibyte
	// maxDocument leaves room for a List of thousands of objects.
	maxDocument = 16 * mebibyte
	// maxAliasedValues and maxAliasedBytes bound what the aliases of one document
	// expand to. The API server takes no request over 3 MiB.
	maxAliasedValues = 100_000
	maxAliasedBytes  = 3 * mebibyte
	// maxDepth is far beyond the deepest CRD schema.
	maxDepth = 500
)

// ErrLimit marks input that is past one of the stated limits.
var ErrLimit = errors.New("over the limit")

// Error is a fault in the input. Line is 0 where the file as a whole is at fault.
type Error struct {
	File string
	Line int
	Err  error
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return fmt.Sprintf("%s: %v", e.File, e.Err)
	}
	return fmt.Sprintf("%s:%d: %v", e.File, e.Line, e.Err)
}

func (e *Error) Unwrap() error { return e.Err }

// Document is one YAML document or JSON value, or one item of a List.
type Document struct {
	File string
	Line int
	// Value is JSON as Kubernetes decodes it: whole numbers are int64.
	Value any
	// ChartFile is the file that the last "# Source:" comment of "helm template" names.
	ChartFile string
	// Warnings name the keys that are set twice, which only a Reader for Helm accepts.
	Warnings []string

	// chunk is the text, which is parsed again when a Tree is needed: a syntax tree is many times its size.
	chunk chunk
	// path is the document's index in its chunk, and then its index in each List that holds it.
	path []int
	// shared parses a chunk of several objects once for all of them.
	shared func() ([]node, error)
	// preamble is the text of the documents before this one that hold only comments.
	preamble string
}

// IsListItem reports whether the document is one item of a List.
func (d Document) IsListItem() bool { return len(d.path) > 1 }

// Reader reads files, and limits their total size. Its zero value is ready to use.
type Reader struct {
	// Helm lets the last value of a key hold, as Helm does, where it would otherwise be refused as ambiguous.
	Helm bool

	used int
}

// Documents returns every document of a file but the empty ones, whatever they hold.
func (r *Reader) Documents(file string, in io.Reader) ([]Document, error) {
	return r.read(file, in, func(doc Document, _ node) ([]Document, error) { return []Document{doc}, nil })
}

// Objects returns the Kubernetes objects of a file, with each List replaced by its items.
// The Value of each is a map[string]any.
func (r *Reader) Objects(file string, in io.Reader) ([]Document, error) {
	return r.read(file, in, objectsOf)
}

func (r *Reader) read(file string, in io.Reader, expand func(Document, node) ([]Document, error)) ([]Document, error) {
	text, err := r.text(file, in)
	if err != nil {
		return nil, err
	}
	var docs []Document
	var preamble strings.Builder
	var chart, chartFile string
	for _, c := range split(file, text) {
		// Helm names a file of crds/ only once, however many documents it has. Those may have been rendered from
		// another chart, and still have its comments.
		if match := sourceComment.FindStringSubmatch(c.text); match != nil && (chart == "" || match[2] == chart) {
			chartFile, chart = match[1], match[2]
		}
		documents, err := c.parse()
		if err != nil {
			return nil, err
		}
		first := len(docs)
		for i, document := range documents {
			root := document.Content[0]
			values := converter{chunk: c, lastValueHolds: r.Helm}
			value, err := values.convert(root, 0)
			if err != nil {
				return nil, err
			}
			r.used += values.aliasedSize()
			if r.used > maxInput {
				return nil, c.errorAt(root.Line,
					fmt.Errorf("with its aliases expanded, the input is %w of %d MiB", ErrLimit, maxInput/mebibyte))
			}
			if value == nil {
				continue
			}
			expanded, err := expand(Document{
				File: file, Line: c.lineOf(root.Line), Value: value, chunk: c, path: []int{i},
				ChartFile: chartFile, Warnings: values.warnings,
			}, root)
			if err != nil {
				return nil, err
			}
			docs = append(docs, expanded...)
		}
		if len(docs) == first {
			preamble.WriteString(c.text)
			continue
		}
		docs[first].preamble = preamble.String()
		preamble.Reset()
		if len(docs) > first+1 {
			shared := sync.OnceValues(c.parse)
			for i := first; i < len(docs); i++ {
				docs[i].shared = shared
			}
		}
	}
	return docs, nil
}

var sourceComment = regexp.MustCompile(`\A(?:---\n)?# Source: (([^/\n]+)/.+)`)

// lineBreaks makes every line end in \n. It also drops the byte-order marks that concatenated files contain.
var lineBreaks = strings.NewReplacer("\r\n\ufeff", "\n", "\n\ufeff", "\n", "\r\n", "\n", "\r", "\n")

func (r *Reader) text(file string, in io.Reader) (string, error) {
	raw, err := io.ReadAll(io.LimitReader(in, int64(maxInput-r.used)+1))
	if err != nil {
		return "", &Error{File: file, Err: err}
	}
	text, err := Decode(raw)
	line := strings.Count(text, "\n") + 1
	r.used += len(raw)
	if r.used > maxInput {
		return "", &Error{
			File: file, Line: line, Err: fmt.Errorf("the input is %w of %d MiB", ErrLimit, maxInput/mebibyte),
		}
	}
	if err != nil {
		return "", &Error{File: file, Line: line, Err: errors.New("this is not UTF-8 text: save the file as UTF-8")}
	}
	// Like kubectl, end the last line. That changes the value of a block scalar at the end of the file.
	return strings.TrimSuffix(lineBreaks.Replace(text), "\n") + "\n", nil
}

// Decode returns a file's text: UTF-8, or what its byte-order mark says.
// With an error, it returns the text up to the fault.
func Decode(raw []byte) (string, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(encoding.UTF8Validator), raw)
	return string(text), err
}
