package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay-k8s/belay/internal/plugin/bundle"
	"github.com/belay-k8s/belay/internal/plugin/output"
)

type format string

const (
	formatTable format = "table"
	formatJSON  format = "json"
	formatYAML  format = "yaml"
	formatJUnit format = "junit"
	formatSARIF format = "sarif"
)

// outputFlag is -o. A format that the verb lacks is refused before any work.
type outputFlag struct {
	format  format
	choices []string
}

// addOutputFlag adds -o, whose default is the first of formats.
func addOutputFlag(cmd *cobra.Command, formats ...format) *outputFlag {
	out := &outputFlag{format: formats[0]}
	for _, f := range formats {
		out.choices = append(out.choices, string(f))
	}
	cmd.Flags().VarP(out, "output", "o", "Output format: "+strings.Join(out.choices, ", "))
	_ = cmd.RegisterFlagCompletionFunc("output",
		cobra.FixedCompletions(out.choices, cobra.ShellCompDirectiveNoFileComp))
	return out
}

func (o *outputFlag) String() string { return string(o.format) }
func (o *outputFlag) Type() string   { return "format" }

func (o *outputFlag) Set(value string) error {
	value = strings.ToLower(value)
	if !slices.Contains(o.choices, value) {
		return fmt.Errorf("choose one of %s", strings.Join(o.choices, ", "))
	}
	o.format = format(value)
	return nil
}

// printResults prints results, and returns the error that gives their exit code.
func (a *app) printResults(f format, results []bundle.Result) error {
	write := output.ResultTable
	switch f {
	case formatJSON:
		write = output.ResultJSON
	case formatJUnit:
		write = output.ResultJUnit
	case formatSARIF:
		write = output.ResultSARIF
	}
	if err := write(a.Out, results); err != nil {
		return err
	}
	if f == formatJUnit || f == formatSARIF {
		// These go to a file, which would leave a CI job's log empty.
		fmt.Fprintln(a.ErrOut, output.Summary(results))
	}
	return verdict(results)
}
