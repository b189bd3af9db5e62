package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay-k8s/belay/internal/plugin/bundle"
	"github.com/belay-k8s/belay/internal/plugin/check/local"
	"github.com/belay-k8s/belay/internal/plugin/output"
	"github.com/belay-k8s/belay/internal/plugin/policyfiles"
	"github.com/belay-k8s/belay/internal/plugin/simulate"
)

// localFlags are the flags with which check runs in process, and sends no dry run.
type localFlags struct {
	offline, readOnly, allowUnseen bool
	policies, against, groups      []string
	user                           string
}

func addLocalFlags(cmd *cobra.Command) *localFlags {
	l, flags := &localFlags{}, cmd.Flags()
	flags.BoolVar(&l.offline, "offline", false, "Use no cluster: judge by the files of --policy and --against")
	flags.BoolVar(&l.readOnly, "read-only", false,
		"Send no dry run: read the cluster's policies, locks and objects, and judge in process")
	flags.StringArrayVar(&l.policies, "policy", nil, "With --offline: a file, folder or kustomization of Belay or "+
		"native policies and their parameters; may be repeated")
	flags.StringArrayVar(&l.against, "against", nil, "With --offline: a file, folder or kustomization of the stored "+
		"objects, namespaces and lookups; may be repeated")
	flags.StringVar(&l.user, "as-user", "", "With --offline or --read-only: the user who will apply")
	flags.StringArrayVar(&l.groups, "as-user-group", nil, "A group of --as-user; may be repeated")
	flags.BoolVar(&l.allowUnseen, "allow-unseen", false,
		"With --offline or --read-only: warn of what could not be checked, and do not fail")
	return l
}

func (l *localFlags) given(cmd *cobra.Command) bool {
	return l.offline || l.readOnly || slices.ContainsFunc([]string{
		"policy", "against", "as-user", "as-user-group", "allow-unseen",
	}, cmd.Flags().Changed)
}

func (l *localFlags) validate(in *inputFlags) error {
	stdin := slices.DeleteFunc(slices.Concat(in.Paths, l.policies, l.against),
		func(path string) bool { return path != "-" })
	switch files := len(l.policies) + len(l.against); {
	case l.offline && l.readOnly:
		return usageErrorf("choose one of --offline and --read-only")
	case !l.offline && files > 0:
		return usageErrorf("--policy and --against need --offline; to check new policies on a cluster, add them to " +
			"the bundle with -f")
	case !l.offline && !l.readOnly:
		return usageErrorf(
			"--as-user and --allow-unseen need --offline or --read-only; a dry run impersonates with --as")
	case len(l.groups) > 0 && l.user == "":
		return usageErrorf("--as-user-group needs --as-user")
	case len(stdin) > 1:
		return usageErrorf("standard input can be read only once")
	}
	return nil
}

func (a *app) checkLocally(
	cmd *cobra.Command, l *localFlags, in *inputFlags, f format, manager string, skipCreateOnly bool,
) error {
	if err := l.validate(in); err != nil {
		return err
	}
	objects, err := a.load(in)
	if err != nil {
		return err
	}
	options := simulate.Options{
		User: simulate.User(l.user, l.groups), Bundle: local.Overlay(objects), Namespace: *a.connection.Namespace,
		FieldManager: manager,
	}
	var j *simulate.Judge
	if l.offline {
		j, err = a.offlineJudge(cmd.Context(), l, options)
	} else {
		if options.Namespace, err = a.namespace(); err != nil {
			return err
		}
		j, err = a.liveJudge(cmd.Context(), options, l.user == "")
	}
	if err != nil {
		return err
	}
	unseen := j.Unseen()

	progress := output.StartProgress(a.ErrOut)
	results, err := local.Check(cmd.Context(), j, objects, local.Options{
		Namespace: options.Namespace, Live: l.readOnly, SkipCreateOnly: skipCreateOnly, AllowUnseen: l.allowUnseen,
		Progress: progress.Update,
	})
	progress.Stop()
	if err != nil {
		return err
	}
	if len(unseen) > 0 && f != formatTable {
		for i := range results {
			results[i].Warnings = append(results[i].Warnings,
				"judged without what you may not read: "+strings.Join(unseen, ", "))
		}
	}
	err = a.printResults(f, results)
	a.note(j.Notes()...)
	if unseen := j.Unseen(); len(unseen) > 0 {
		a.note("could not see: " + strings.Join(unseen, ", "))
	}
	a.note("judged in process, without other webhooks, quotas, port and address allocation, the user's permissions " +
		"or the API server's validation of built-in kinds")
	return err
}

func (a *app) offlineJudge(ctx context.Context, l *localFlags, options simulate.Options) (*simulate.Judge, error) {
	stored, err := (&policyfiles.Loader{Stdin: a.In, Recursive: true}).Load(l.against)
	if err != nil {
		return nil, err
	}
	policies, err := a.loadPolicies(l.policies)
	if err != nil {
		return nil, err
	}
	// These go into the bundle, not the stored objects, or an example beside its policy would be judged as an update.
	options.Bundle = append(policyfiles.Contents(policies), options.Bundle...)
	j, err := simulate.Offline(ctx, policyfiles.Contents(stored), options)
	switch {
	case err != nil:
		return nil, usageError{err}
	case j.Empty() && len(l.policies) > 0:
		return nil, usageErrorf("--policy %s: %w", strings.Join(l.policies, ", "), policyfiles.NoPolicy(j))
	case j.Empty() && len(l.against) == 0:
		return nil, usageErrorf("--offline needs something to judge by: policies with --policy PATH, or stored " +
			"objects with --against PATH")
	}
	return j, nil
}

// liveJudge returns a Judge that reads the cluster. With forCaller, it judges for the kubeconfig's own user.
func (a *app) liveJudge(ctx context.Context, options simulate.Options, forCaller bool) (*simulate.Judge, error) {
	api, err := a.kubeClient()
	if err != nil {
		return nil, err
	}
	if forCaller {
		if options.User, err = api.User(ctx); err != nil {
			return nil, err
		}
	}
	return simulate.Open(ctx, api, options)
}

// loadPolicies reads the paths of --policy, and checks that the policies there and among others compile.
func (a *app) loadPolicies(paths []string, others ...bundle.Object) ([]bundle.Object, error) {
	loader := &policyfiles.Loader{Stdin: a.In, Recursive: true}
	objects, err := loader.Load(paths)
	objects = append(objects, others...)
	if err == nil {
		err = loader.Vet(objects)
	}
	a.warn(loader.Warnings...)
	return objects, err
}

func (a *app) note(notes ...string) {
	for _, note := range notes {
		fmt.Fprintln(a.ErrOut, "note:", output.Line(note))
	}
}

func (a *app) warn(warnings ...string) {
	for _, warning := range warnings {
		fmt.Fprintln(a.ErrOut, "warning:", output.Line(warning))
	}
}
