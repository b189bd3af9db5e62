package output

import (
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/belay-k8s/belay/internal/install"
	"github.com/belay-k8s/belay/internal/plugin/bundle"
)

type object = map[string]any

// SARIF writes failures and warnings as SARIF 2.1.0, for code review tools.
func (report Report) SARIF(w io.Writer) error {
	warningLevel := "warning"
	if report.WarningsAsErrors {
		warningLevel = "error"
	}
	rules := []object{sarifRule("warning", "The cluster accepts the object, with a warning")}
	for _, known := range outcomes {
		if !known.outcome.OK() {
			rules = append(rules, sarifRule(string(known.outcome), known.meaning))
		}
	}
	findings := []object{}
	for _, r := range report.shown() {
		if !r.Outcome.OK() {
			findings = append(findings, sarifFinding(r, string(r.Outcome), "error", r.Message))
		}
		for _, warning := range r.Warnings {
			findings = append(findings, sarifFinding(r, "warning", warningLevel, warning))
		}
	}
	driver := object{
		"name": "belay", "version": install.Version(), "informationUri": "https://github.com/belay-k8s/belay",
		"rules": rules,
	}
	return JSON(w, object{
		"$schema": "https://json.schemastore.org/sarif-2.1.0.json",
		"version": "2.1.0",
		"runs":    []object{{"tool": object{"driver": driver}, "results": findings}},
	})
}

func sarifRule(id, meaning string) object {
	return object{"id": id, "shortDescription": object{"text": meaning}}
}

// Even in plain text, SARIF reads [text](target) as a link and {0} as a placeholder.
var sarifText = strings.NewReplacer(`\`, `\\`, "[", `\[`, "]", `\]`, "{", "{{", "}", "}}")

func sarifFinding(r bundle.Result, rule, level, message string) object {
	return object{
		"ruleId":  rule,
		"level":   level,
		"message": object{"text": sarifText.Replace(title(r) + ": " + message)},
		"locations": []object{{"physicalLocation": object{
			"artifactLocation": object{"uri": fileURI(r.Source.File)},
			"region":           object{"startLine": max(r.Source.Line, 1)},
		}}},
		"properties": object{"checkedBy": r.CheckedBy},
	}
}

// fileURI returns a path relative to the working folder if it can, since review tools look it up in the repository.
func fileURI(path string) string {
	if folder, err := os.Getwd(); err == nil {
		if relative, err := filepath.Rel(folder, path); err == nil && filepath.IsLocal(relative) {
			path = relative
		}
	}
	uri := url.URL{Path: filepath.ToSlash(filepath.Clean(path))}
	if filepath.IsAbs(path) {
		uri.Scheme, uri.Path = "file", "/"+strings.TrimPrefix(uri.Path, "/")
	}
	return uri.String()
}
