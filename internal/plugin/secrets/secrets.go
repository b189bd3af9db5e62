// Package secrets keeps a Secret's values out of text that others wrote about it,
// such as a webhook's refusal or the API server's account of a wrong type.
package secrets

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Mask replaces a value.
const Mask = "***"

// Is reports whether an object is a Secret.
func Is(object map[string]any) bool {
	return object["kind"] == "Secret" && object["apiVersion"] == "v1"
}

// Redactor masks values in the forms in which messages quote them.
type Redactor []string

// Of returns the Redactor for those of the objects that are Secrets.
func Of(objects ...map[string]any) Redactor {
	var r Redactor
	for _, object := range objects {
		if Is(object) {
			r.collectValues(object["data"])
			r.collectValues(object["stringData"])
		}
	}
	// Longest first: if a short value were masked inside a longer one, the longer one would no longer be found.
	slices.SortFunc(r, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	return slices.Compact(r)
}

func (r *Redactor) collectValues(data any) {
	values, isMap := data.(map[string]any)
	if !isMap {
		r.collect(data)
	}
	for _, value := range values {
		r.collect(value)
	}
}

// collect accepts a value of any shape, since it is malformed Secrets that get quoted in errors. For example, an
// unquoted {password} is a map with the password as its key.
func (r *Redactor) collect(value any) {
	switch value := value.(type) {
	case nil:
	case map[string]any:
		for key, child := range value {
			r.add(key)
			r.collect(child)
		}
	case []any:
		for _, child := range value {
			r.collect(child)
		}
	default:
		text := fmt.Sprint(value)
		r.add(text)
		r.add(base64.StdEncoding.EncodeToString([]byte(text)))
		if decoded, err := base64.StdEncoding.DecodeString(text); err == nil {
			r.add(string(decoded))
		}
	}
}

func (r *Redactor) add(value string) {
	inJSON, _ := json.Marshal(value)
	inGo := strconv.Quote(value)
	forms := []string{value, string(inJSON[1 : len(inJSON)-1]), inGo[1 : len(inGo)-1]}
	for line := range strings.Lines(value) {
		if len(line) >= shortValue {
			forms = append(forms, line)
		}
	}
	for _, form := range forms {
		if form := strings.TrimSpace(form); form != "" {
			*r = append(*r, form)
		}
	}
}

// A value shorter than shortValue is masked only as a whole word: masking each
// "a" would make a message unreadable, and give the value away.
const shortValue = 6

// Redact returns text with the values masked.
func (r Redactor) Redact(text string) string {
	for _, value := range r {
		parts := strings.Split(text, value)
		var masked strings.Builder
		for i, part := range parts {
			if i > 0 {
				before, _ := utf8.DecodeLastRuneInString(parts[i-1])
				after, _ := utf8.DecodeRuneInString(part)
				if len(value) < shortValue && (inWord(before) || inWord(after)) {
					masked.WriteString(value)
				} else {
					masked.WriteString(Mask)
				}
			}
			masked.WriteString(part)
		}
		text = masked.String()
	}
	return text
}

func inWord(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

// RedactValue returns a copy of a JSON value with Redact applied to each of its strings.
func (r Redactor) RedactValue(value any) any {
	switch value := value.(type) {
	case string:
		return r.Redact(value)
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = r.RedactValue(item)
		}
		return items
	case map[string]any:
		fields := make(map[string]any, len(value))
		for key, field := range value {
			fields[key] = r.RedactValue(field)
		}
		return fields
	}
	return value
}
