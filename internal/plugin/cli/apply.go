package cli

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/belay-k8s/belay/internal/plugin/apply"
	"github.com/belay-k8s/belay/internal/plugin/bundle"
	"github.com/belay-k8s/belay/internal/plugin/output"
	"github.com/belay-k8s/belay/internal/plugin/plan"
)

func (a *app) applyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply (-f FILE | -k FOLDER)",
		Short: "Check a bundle, then apply it in dependency order",
		Long: `Check a whole bundle and, only if all of it passes, apply it on the server side as the
manager "belay". Namespaces and CRDs go first. An object that exists and is declared with
client.lifecycle.config.k8s.io/mutation: ignore is skipped.

After a failure or an interrupt, run it again to finish the job.`,
		Example: `  # Apply an overlay, and wait until it is ready
  kubectl belay apply -k overlays/production --wait

  # Take over fields that kubectl or Helm set before
  kubectl belay apply -f deploy/ --force-conflicts`,
		Args: noArguments,
	}
	in := addInputFlags(cmd)
	out := addOutputFlag(cmd, formatTable, formatJSON)
	shared := addPlanFlags(cmd)
	var options apply.Options
	cmd.Flags().BoolVar(&options.ForceConflicts, "force-conflicts", false, "Take over fields that another manager owns")
	cmd.Flags().BoolVar(&options.Wait, "wait", false, "Wait until every object is ready")
	cmd.Flags().DurationVar(&options.Timeout, "timeout", 5*time.Minute,
		"How long to wait for CRDs, for Policies and for readiness, each")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if options.Timeout <= 0 {
			return usageErrorf("--timeout must be above zero, such as 90s or 10m")
		}
		options.OnlyNamespace = *a.connection.Namespace != ""
		var results []bundle.Result
		err := a.withPlan(cmd.Context(), in, *shared, func(p *plan.Plan) (err error) {
			results, err = apply.Run(cmd.Context(), p, options)
			return err
		})
		if results == nil {
			return err
		}
		// The results hold every error that err joins.
		return a.printResults(out.format, output.Report{Results: results})
	}
	return cmd
}
