package cli

import (
	"github.com/spf13/cobra"

	"github.com/belay-k8s/belay/internal/plugin/bundle"
	"github.com/belay-k8s/belay/internal/plugin/check"
	"github.com/belay-k8s/belay/internal/plugin/plan"
)

func (a *app) checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check (-f FILE | -k FOLDER)",
		Short: "Learn everything that the cluster would refuse, with nothing written",
		Long: `Dry-run a whole bundle on the API server, and report on every object.

The bundle may bring its own Namespaces, CRDs, ServiceAccounts, Roles, classes and
policies, in any order. The Pod that each workload would create is checked too.`,
		Example: `  # Check a folder of manifests
  kubectl belay check -f deploy/

  # Check a Helm release before upgrading it
  helm template shop ./chart -n shop | kubectl belay check -n shop -f - --field-manager helm

  # Annotate a pull request
  kubectl belay check -k overlays/production -o sarif > belay.sarif

  # With no cluster, against a folder of policies
  kubectl belay check -f deploy/ --offline --policy policies/

  # With a token that may only read, for the user who will apply
  kubectl belay check -f deploy/ --read-only --as-user system:serviceaccount:ci:deployer`,
		Args: noArguments,
	}
	in := addInputFlags(cmd)
	out := addOutputFlag(cmd, formatTable, formatJSON, formatJUnit, formatSARIF)
	var options check.Options
	cmd.Flags().BoolVar(&options.SkipCreateOnly, "skip-create-only", false,
		"Skip what apply skips: objects that exist and are declared with the lifecycle annotation")
	cmd.Flags().BoolVar(&options.ForceConflicts, "force-conflicts", false,
		"Do not warn of fields that another manager owns")
	shared := addPlanFlags(cmd)
	addFieldManagerFlag(cmd, shared)
	locally := addLocalFlags(cmd)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if locally.given(cmd) {
			return a.checkLocally(cmd, locally, in, out.format, shared.FieldManager, options.SkipCreateOnly)
		}
		var results []bundle.Result
		err := a.withPlan(cmd.Context(), in, *shared, func(p *plan.Plan) (err error) {
			results, err = check.Run(cmd.Context(), p, options)
			return err
		})
		if err != nil {
			return err
		}
		for i, r := range results {
			if asked := *a.connection.Namespace; asked != "" && r.Namespace != "" && r.Namespace != asked {
				results[i].Warnings = append(r.Warnings,
					"it is not in the namespace given with -n, so apply with that flag would refuse the bundle")
			}
		}
		return a.printResults(out.format, results)
	}
	return cmd
}
