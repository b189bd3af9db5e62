package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay-k8s/belay/internal/plugin/doctor"
	"github.com/belay-k8s/belay/internal/plugin/output"
)

func (a *app) doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check an install end to end, and say what to mend",
		Long: `Check that the API server reaches Belay, and its endpoints, CA bundles, certificates, permissions,
policies and emergency switch. It sends dry runs to the current namespace, and writes nothing.

The exit code is 1 if a check fails or could not be made.`,
		Example: "  kubectl belay doctor",
		Args:    cobra.NoArgs,
	}
	out := addOutputFlag(cmd, formatTable, formatJSON)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		client, err := a.kubeClient()
		if err != nil {
			return err
		}
		namespace, err := a.namespace()
		if err != nil {
			return err
		}
		findings, err := doctor.Run(cmd.Context(), client, namespace)
		if err != nil {
			return err
		}
		return a.printFindings(out.format, findings)
	}
	return cmd
}

var statusColours = map[doctor.Status]output.Colour{
	doctor.OK: output.Green, doctor.Warn: output.Yellow, doctor.Fail: output.Red, doctor.Unknown: output.Yellow,
}

func (a *app) printFindings(f format, findings []doctor.Finding) error {
	table := output.Table{Header: []string{"STATUS", "CHECK", "FINDING"}}
	counts := map[doctor.Status]int{}
	for _, finding := range findings {
		counts[finding.Status]++
		first, rest, _ := strings.Cut(finding.Message, "\n")
		row := output.Row{
			Cells: []string{string(finding.Status), finding.Check, first}, Colour: statusColours[finding.Status],
		}
		if note := strings.TrimSpace(rest + "\n" + finding.Remedy); note != "" {
			row.Notes = []output.Note{{Text: note}}
		}
		table.Rows = append(table.Rows, row)
	}
	var code error
	summary := "Belay works"
	if counts[doctor.Fail]+counts[doctor.Unknown] > 0 {
		code = exitRefused
		summary = fmt.Sprintf("%s: %d failed, %d could not be made", output.Count(len(findings), "check"),
			counts[doctor.Fail], counts[doctor.Unknown])
	}
	return cmp.Or(a.printReport(f, map[string][]doctor.Finding{"results": findings}, table, summary), code)
}
