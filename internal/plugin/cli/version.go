package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/belay-k8s/belay/internal/install"
)

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version of this program",
		Example: "  kubectl belay version",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			_, err := fmt.Fprintln(a.Out, "kubectl-belay", install.Version())
			return err
		},
	}
}
