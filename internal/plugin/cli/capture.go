package cli

import (
	"bytes"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/belay-k8s/belay/internal/plugin/capture"
	"github.com/belay-k8s/belay/internal/plugin/helm"
	"github.com/belay-k8s/belay/internal/plugin/output"
	"github.com/belay-k8s/belay/internal/plugin/plan"
)

func (a *app) captureCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "capture (-f FILE | -k FOLDER)",
		Short: "Show what admission would change in each object",
		Long: `Show what mutating policies and webhooks would change in each object and in each workload's
Pods, apart from defaults and generated values. Nothing is written to the cluster, and Secret
values are masked.

With -o yaml, print the manifests with those changes to the fields that they declare,
and with their comments and order. Those do hold the values of your Secrets.`,
		Example: `  # See what the cluster would make of a release
  kubectl belay capture -k overlays/production

  # Keep the manifests as admission would leave them
  kubectl belay capture -f app.yaml -o yaml > admitted.yaml`,
		Args: noArguments,
	}
	in := addInputFlags(cmd)
	out := addOutputFlag(cmd, formatTable, formatJSON, formatYAML)
	shared := addPlanFlags(cmd)
	addFieldManagerFlag(cmd, shared)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		in.Helm = shared.FieldManager == helm.FieldManager
		var captured []capture.Captured
		err := a.withPlan(cmd.Context(), in, *shared, func(p *plan.Plan) (err error) {
			captured, err = capture.Run(cmd.Context(), p)
			return err
		})
		if err != nil {
			return err
		}
		report := output.Report{Results: capture.Results(captured)}
		switch out.format {
		case formatYAML:
			err = a.printManifests(captured, report)
		case formatJSON:
			err = output.JSON(a.Out, map[string][]capture.Captured{"results": captured})
		default:
			err = output.CaptureTable(a.Out, captured)
		}
		if err != nil {
			return err
		}
		return verdict(report)
	}
	return cmd
}

// printManifests prints all of the bundle or none, since the output may be piped into an apply.
func (a *app) printManifests(captured []capture.Captured, report output.Report) error {
	if verdict(report) != nil {
		report.FailuresOnly = true
		return report.Table(a.ErrOut)
	}
	manifests := make([][]byte, len(captured))
	for i, c := range captured {
		manifests[i] = c.Manifest
		for _, warning := range c.Warnings {
			fmt.Fprintln(a.ErrOut, output.Line(fmt.Sprintf("warning: %s: %s", c.Source, warning)))
		}
	}
	_, err := a.Out.Write(bytes.Join(manifests, []byte("---\n")))
	return err
}
