package output

import (
	"encoding/xml"
	"io"
	"strings"

	"github.com/belay-k8s/belay/internal/plugin/bundle"
)

// Case is one test case of a JUnit report. It passed unless it has a Failure,
// an Error or a Skipped.
type Case struct {
	Suite   string   `xml:"classname,attr"`
	Name    string   `xml:"name,attr"`
	File    string   `xml:"file,attr,omitempty"`
	Line    int      `xml:"line,attr,omitempty"`
	Failure *Problem `xml:"failure"`
	Error   *Problem `xml:"error"`
	Skipped *Problem `xml:"skipped"`
	Output  string   `xml:"system-out,omitempty"`
}

// Problem says why a Case did not pass.
type Problem struct {
	Type    string `xml:"type,attr,omitempty"`
	Message string `xml:"message,attr"`
	Detail  string `xml:",chardata"`
}

type totals struct {
	Name     string `xml:"name,attr"`
	Tests    int    `xml:"tests,attr"`
	Failures int    `xml:"failures,attr"`
	Errors   int    `xml:"errors,attr"`
	Skipped  int    `xml:"skipped,attr"`
}

func (t *totals) add(c Case) {
	t.Tests++
	switch {
	case c.Failure != nil:
		t.Failures++
	case c.Error != nil:
		t.Errors++
	case c.Skipped != nil:
		t.Skipped++
	}
}

type junitSuite struct {
	totals
	Cases []Case `xml:"testcase"`
}

// JUnit writes cases as JUnit XML, grouped by their Suite.
func JUnit(w io.Writer, name string, cases []Case) error {
	report := struct {
		XMLName xml.Name `xml:"testsuites"`
		totals
		Suites []*junitSuite `xml:"testsuite"`
	}{totals: totals{Name: name}}
	suites := map[string]*junitSuite{}
	for _, c := range cases {
		c = c.escaped()
		suite := suites[c.Suite]
		if suite == nil {
			suite = &junitSuite{totals: totals{Name: c.Suite}}
			suites[c.Suite] = suite
			report.Suites = append(report.Suites, suite)
		}
		suite.Cases = append(suite.Cases, c)
		suite.add(c)
		report.add(c)
	}
	encoded, err := xml.MarshalIndent(report, "", "  ")
	if err != nil {
		return err
	}
	_, err = io.WriteString(w, xml.Header+string(encoded)+"\n")
	return err
}

// escaped spells out control characters, most of which XML cannot hold.
func (c Case) escaped() Case {
	lines := func(text string) string { return strings.TrimSuffix(Block("", text), "\n") }
	c.Suite, c.Name, c.File, c.Output = Line(c.Suite), Line(c.Name), Line(c.File), lines(c.Output)
	for _, problem := range []**Problem{&c.Failure, &c.Error, &c.Skipped} {
		if p := *problem; p != nil {
			*problem = &Problem{Type: p.Type, Message: lines(p.Message), Detail: lines(p.Detail)}
		}
	}
	return c
}

// JUnit writes a suite for each file, and a case for each object.
func (report Report) JUnit(w io.Writer) error {
	results := report.shown()
	cases := make([]Case, len(results))
	for i, r := range results {
		c := Case{Suite: r.Source.File, Name: title(r), File: r.Source.File, Line: r.Source.Line}
		c.Output = string(r.Outcome) + ", checked by " + string(r.CheckedBy)
		for _, warning := range r.Warnings {
			c.Output += "\nwarning: " + warning
		}
		problem := &Problem{Type: string(r.Outcome), Message: r.Message, Detail: r.Source.String() + ": " + r.Message}
		switch {
		case r.Outcome.OK() && report.Fails(r):
			c.Failure = &Problem{
				Type: "warning", Message: r.Warnings[0],
				Detail: r.Source.String() + ": " + strings.Join(r.Warnings, "\n"),
			}
		case r.Outcome == bundle.Skipped:
			c.Skipped = &Problem{Message: r.Message}
		case r.Outcome == bundle.Errored:
			c.Error = problem
		case !r.Outcome.OK():
			c.Failure = problem
		}
		cases[i] = c
	}
	return JUnit(w, "belay check", cases)
}
