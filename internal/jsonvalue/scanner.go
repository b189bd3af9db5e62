package jsonvalue

import (
	"strconv"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// maxDepth is that of encoding/json and jsontext.
const maxDepth = 10000

// A scanner walks text that jsontext has already found to be valid, at a third of the cost of reading its
// tokens. On any other text it ends safely, but its results mean nothing.
type scanner struct {
	text      []byte
	at, depth int
	// malformed is set if the scanner came upon what cannot be JSON, or a number that no float64 holds.
	malformed bool
}

// next returns the first byte of the next token, or 0 at the end. It skips commas and colons, which add
// nothing in text that is known to be valid.
func (s *scanner) next() byte {
	for ; s.at < len(s.text); s.at++ {
		if c := s.text[s.at]; c > ' ' && c != ',' && c != ':' {
			return c
		}
	}
	s.malformed = true
	return 0
}

// more reports whether the open container has another item, and otherwise closes it.
func (s *scanner) more() bool {
	if c := s.next(); c == '}' || c == ']' {
		s.at++
		return false
	}
	return !s.malformed
}

// value decodes the next value, without what lies at the skipped path.
func (s *scanner) value(skipped []string) any {
	switch c := s.next(); c {
	case '"':
		return s.string()
	case '{', '[':
		return s.container(c, skipped)
	}
	switch word := s.word(); string(word) {
	case "true":
		return true
	case "false":
		return false
	case "null":
		return nil
	default:
		if whole, err := strconv.ParseInt(string(word), 10, 64); err == nil {
			return whole
		}
		number, err := strconv.ParseFloat(string(word), 64)
		s.malformed = s.malformed || err != nil
		return number
	}
}

func (s *scanner) container(opening byte, skipped []string) (value any) {
	s.at++
	s.depth++
	if s.depth > maxDepth {
		s.malformed = true
	} else if opening == '{' {
		value = s.object(skipped)
	} else {
		value = s.list()
	}
	s.depth--
	return value
}

func (s *scanner) object(skipped []string) map[string]any {
	fields := map[string]any{}
	for s.more() {
		switch key := s.string(); {
		case len(skipped) == 0 || key != skipped[0]:
			fields[key] = s.value(nil)
		case len(skipped) > 1:
			fields[key] = s.value(skipped[1:])
		default:
			s.skip()
		}
	}
	return fields
}

func (s *scanner) list() []any {
	items := []any{}
	for s.more() {
		items = append(items, s.value(nil))
	}
	return items
}

// string copies, so that no value keeps the text alive.
func (s *scanner) string() string { return string(s.unquoted()) }

// unquoted reads a string. The result may be a part of the text.
func (s *scanner) unquoted() []byte {
	start := s.at
	for i := start + 1; i < len(s.text) && s.text[i] != '\\' && s.text[i] < utf8.RuneSelf; i++ {
		if s.text[i] == '"' {
			s.at = i + 1
			return s.text[start+1 : i]
		}
	}
	s.skipString()
	// On valid JSON the only error is bad UTF-8, which is replaced, as the API server does.
	unquoted, _ := jsontext.AppendUnquote(nil, s.text[start:s.at])
	return unquoted
}

func (s *scanner) skipString() {
	s.at = endOfString(s.text, s.at) + 1
	if s.at > len(s.text) {
		s.at, s.malformed = len(s.text), true
	}
}

// endOfString returns the offset of the closing quote, or one beyond the text if there is none.
func endOfString(text []byte, opening int) int {
	i := opening + 1
	for ; i < len(text) && text[i] != '"'; i++ {
		if text[i] == '\\' {
			i++
		}
	}
	return i
}

// word returns a number, true, false or null.
func (s *scanner) word() []byte {
	start := s.at
	for s.at < len(s.text) && s.text[s.at] > ' ' && s.text[s.at] != ',' && s.text[s.at] != '}' && s.text[s.at] != ']' {
		s.at++
	}
	return s.text[start:s.at]
}

// skip passes over the next value, and returns its text.
func (s *scanner) skip() []byte {
	first, start := s.next(), s.at
	switch first {
	case '"':
		s.skipString()
	case '{', '[':
		s.closeNested(0)
	default:
		return s.word()
	}
	return s.text[start:s.at]
}

// closeNested is skipNested where the text must not end first.
func (s *scanner) closeNested(depth int) {
	if s.skipNested(depth) != 0 {
		s.at, s.malformed = len(s.text), true
	}
}

// skipNested passes over the rest of depth open containers, or at depth 0 over the one that opens here. If the text
// ends first, it returns how many are open, and stops in front of a string that is cut off.
func (s *scanner) skipNested(depth int) int {
	text := s.text
	for i := s.at; i < len(text); i++ {
		switch text[i] {
		case '"':
			end := endOfString(text, i)
			if end >= len(text) {
				s.at = i
				return depth
			}
			i = end
		case '{', '[':
			depth++
		case '}', ']':
			depth--
			if depth == 0 {
				s.at = i + 1
				return 0
			}
		}
	}
	s.at = len(text)
	return depth
}
