package cli

import (
	"github.com/spf13/cobra"

	"github.com/belay-k8s/belay/internal/plugin/bundle"
	"github.com/belay-k8s/belay/internal/plugin/check"
	"github.com/belay-k8s/belay/internal/plugin/output"
)

// addClientFlags adds the flags that check, capture and apply share.
func addClientFlags(cmd *cobra.Command) *check.Options {
	options := &check.Options{}
	cmd.Flags().StringVar(&options.StandInNamespace, "stand-in-namespace", "",
		"Where to dry-run the objects of a namespace that the bundle creates (default: the one with the nearest labels)")
	return options
}

func addFieldManagerFlag(cmd *cobra.Command, options *check.Options) {
	cmd.Flags().StringVar(&options.FieldManager, "field-manager", "belay", "The field manager to dry-run as; name the tool that really applies, such as helm")
}

// withBundle loads the input, and runs work on it with a client whose progress is shown.
func (a *app) withBundle(in *inputFlags, options check.Options, work func(*check.Client, []bundle.Object) error) error {
	objects, err := a.load(in)
	if err != nil {
		return err
	}
	config, err := a.restConfig()
	if err != nil {
		return err
	}
	namespace, err := a.namespace()
	if err != nil {
		return err
	}
	progress := output.StartProgress(a.ErrOut)
	defer progress.Stop()
	options.Namespace, options.Progress = namespace, progress.Update
	client, err := check.NewClient(config, options)
	if err != nil {
		return usageErrorf("reading the kubeconfig: %w", err)
	}
	return work(client, objects)
}
