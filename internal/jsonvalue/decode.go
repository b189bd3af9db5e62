package jsonvalue

import (
	"errors"

	"github.com/go-json-experiment/json/jsontext"
)

// ErrMalformed never says more, since the text around a fault may be a Secret's.
var ErrMalformed = errors.New("not a JSON object")

// Decode reads an object. No text, or null, gives nil.
func Decode(text []byte) (map[string]any, error) {
	// The options are what the API server accepts.
	if len(text) > 0 && !jsontext.Value(text).IsValid(jsontext.AllowDuplicateNames(true),
		jsontext.AllowInvalidUTF8(true)) {
		return nil, ErrMalformed
	}
	return decode(text, nil)
}

// DecodeLean is Decode without metadata.managedFields, which is half of most objects. It is for text that is
// known to be JSON, such as an object in a review that has been read, and does not check that again.
func DecodeLean(text []byte) (map[string]any, error) { return decode(text, managedFields) }

var managedFields = []string{"metadata", "managedFields"}

func decode(text []byte, skipped []string) (map[string]any, error) {
	if len(text) == 0 {
		return nil, nil
	}
	s := scanner{text: text}
	value := s.value(skipped)
	object, isObject := value.(map[string]any)
	if s.malformed || value != nil && !isObject {
		return nil, ErrMalformed
	}
	return object, nil
}
