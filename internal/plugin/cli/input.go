package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/belay-k8s/belay/internal/install"
	"github.com/belay-k8s/belay/internal/plugin/bundle"
	"github.com/belay-k8s/belay/internal/plugin/output"
	"github.com/belay-k8s/belay/internal/plugin/plan"
	"github.com/belay-k8s/belay/internal/plugin/simulate"
)

// inputFlags are -f, -R and -k.
type inputFlags struct {
	bundle.Input
}

func addInputFlags(cmd *cobra.Command) *inputFlags {
	in := &inputFlags{}
	flags := cmd.Flags()
	flags.StringArrayVarP(&in.Paths, "filename", "f", nil, "A file, a folder, or - for standard input; may be repeated")
	flags.BoolVarP(&in.Recursive, "recursive", "R", false, "Also read the folders within a folder given with -f")
	flags.FuncP("kustomize", "k", "A `folder` with a kustomization, which is built in process",
		func(folder string) error {
			if in.Kustomization != "" {
				return errors.New("give -k once, with a kustomization that lists both folders under resources")
			}
			in.Kustomization = folder
			return nil
		})
	_ = cmd.MarkFlagFilename("filename", "yaml", "yml", "json")
	_ = cmd.MarkFlagDirname("kustomize")
	return in
}

func (in *inputFlags) given() bool { return len(in.Paths) > 0 || in.Kustomization != "" }

// load reads the bundle that the flags name.
func (a *app) load(in *inputFlags) ([]bundle.Object, error) {
	if !in.given() {
		return nil, usageErrorf("name the manifests with -f FILE, -f FOLDER, -f - or -k FOLDER")
	}
	in.Stdin = a.In
	return bundle.Load(in.Input)
}

// noArguments refuses a file that is named without -f, which is what a shell makes of -f *.yaml.
func noArguments(_ *cobra.Command, args []string) error {
	if len(args) > 0 {
		return usageErrorf("unexpected argument %q: each file or folder needs a flag of its own", args[0])
	}
	return nil
}

// addPlanFlags adds the flags that check, capture and apply share.
func addPlanFlags(cmd *cobra.Command) *plan.Options {
	options := &plan.Options{}
	cmd.Flags().StringVar(&options.StandInNamespace, "stand-in-namespace", "",
		"Where to dry-run the objects of a namespace that the bundle creates (default: the one with the nearest "+
			"labels)")
	return options
}

func addFieldManagerFlag(cmd *cobra.Command, options *plan.Options) {
	cmd.Flags().StringVar(&options.FieldManager, "field-manager", install.FieldManager,
		"The tool that really applies; with helm, its hooks, order and metadata are followed too")
}

// withPlan loads the input and resolves it in the cluster, then runs work on it while its progress is shown.
func (a *app) withPlan(ctx context.Context, in *inputFlags, options plan.Options, work func(*plan.Plan) error) error {
	objects, err := a.load(in)
	if err != nil {
		return err
	}
	cluster, err := a.liveCluster()
	if err != nil {
		return err
	}
	if options.Namespace, err = a.namespace(); err != nil {
		return err
	}
	return a.withPlanIn(ctx, cluster, objects, options, work)
}

func (a *app) withPlanIn(
	ctx context.Context, cluster *simulate.Cluster, objects []bundle.Object, options plan.Options,
	work func(*plan.Plan) error,
) error {
	progress := output.StartProgress(a.ErrOut)
	defer progress.Stop()
	options.Progress = progress.Update
	p, err := plan.New(ctx, cluster, objects, options)
	if err != nil {
		return err
	}
	return work(p)
}
