package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/belay-k8s/belay/internal/plugin/bundle"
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
	flags.FuncP("kustomize", "k", "A `folder` with a kustomization, which is built in process", func(folder string) error {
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

// noArguments catches a file named without -f, as a shell makes of -f *.yaml.
func noArguments(_ *cobra.Command, args []string) error {
	if len(args) > 0 {
		return usageErrorf("unexpected argument %q: each file or folder needs a flag of its own", args[0])
	}
	return nil
}
