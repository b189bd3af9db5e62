package secrets

import "testing"

func TestValuesAreMaskedInEveryFormThatAMessageQuotes(t *testing.T) {
	r := Of(map[string]any{
		"apiVersion": "v1", "kind": "Secret",
		"data":       map[string]any{"password": "aHVudGVyMg==", "pin": int64(1234)},
		"stringData": map[string]any{"short": "a", "file": "first line\nsecond <line>\n"},
	}, map[string]any{"apiVersion": "v1", "kind": "ConfigMap", "data": map[string]any{"key": "public"}})
	for text, want := range map[string]string{
		"got aHVudGVyMg==":                        "got ***",
		"got xhunter2x":                           "got x***x",
		"got Value:1234}, not 12345":              "got Value:***}, not 12345",
		`bad value "a" in data`:                   `bad value "***" in data`,
		`got "first line\nsecond <line>\n"`:       `got "***"`,
		`"first line\nsecond \u003cline\u003e\n"`: `"***"`,
		"near second <line>":                      "near ***",
		"the key password is public":              "the key password is public",
	} {
		if got := r.Redact(text); got != want {
			t.Errorf("Redact(%q) = %q, want %q", text, got, want)
		}
	}
}
