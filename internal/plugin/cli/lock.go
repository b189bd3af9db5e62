package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/belay-k8s/belay/api/v1alpha1"
	"github.com/belay-k8s/belay/internal/lock"
	"github.com/belay-k8s/belay/internal/plugin/kube"
	"github.com/belay-k8s/belay/internal/plugin/locks"
	"github.com/belay-k8s/belay/internal/plugin/output"
	"github.com/belay-k8s/belay/internal/plugin/simulate"
)

const dryRunUsage = "Ask the cluster, and write nothing"

func (a *app) lockCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "lock (TYPE NAME... | TYPE/NAME...)",
		Short: "Make objects create-only",
		Long: `Lock objects, and the ReplicaSets or ControllerRevisions of a workload, so that a rollback
keeps the lock. Options that an object has stay unless a flag replaces them. To change a lock
takes the RBAC verb "unlock".`,
		Example: `  # Nobody may change or delete it
  kubectl belay lock secret/db-password -n shop --prevent-delete

  # Helm may upgrade the rest, and its change to the data is ignored
  kubectl belay lock secret db-password -n shop --locked-fields data --on-update ignore`,
	}
	values := map[string]*[]string{}
	for key, usage := range map[string]string{
		lock.LockedFieldsAnnotation:   "Lock only these comma-separated `paths`",
		lock.UnlockedFieldsAnnotation: "Leave these comma-separated `paths` writable",
		lock.LockedForAnnotation:      "Bind only these comma-separated `identities`: user names or group:NAME",
		lock.UnlockedForAnnotation:    "Let these comma-separated `identities` change the object",
	} {
		values[key] = cmd.Flags().StringArray(optionName(key), nil, usage)
	}
	onUpdate := cmd.Flags().String("on-update", "", "What becomes of a change: reject (the default), ignore or warn")
	_ = cmd.RegisterFlagCompletionFunc("on-update",
		cobra.FixedCompletions([]string{"reject", "ignore", "warn"}, cobra.ShellCompDirectiveNoFileComp))
	preventDelete := cmd.Flags().Bool("prevent-delete", false, "Also refuse to delete the object")
	dryRun := cmd.Flags().Bool("dry-run", false, dryRunUsage)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		values[lock.OnUpdateAnnotation] = &[]string{*onUpdate}
		values[lock.PreventDeleteAnnotation] = &[]string{strconv.FormatBool(*preventDelete)}
		options := map[string]string{lock.CreateOnlyAnnotation: "true"}
		for key, value := range values {
			if cmd.Flags().Changed(optionName(key)) {
				options[key] = strings.Join(*value, ", ")
			}
		}
		if own, _ := (lock.Judge{}).LockOf(options); own.BadValue != nil {
			return usageError{own.BadValue}
		}
		return a.editLocks(cmd.Context(), args, *dryRun, "locked",
			func(editor *locks.Editor, target locks.Target) error {
				return editor.Lock(cmd.Context(), target, options)
			})
	}
	return cmd
}

func (a *app) unlockCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "unlock (TYPE NAME... | TYPE/NAME...)",
		Short: "Lift the locks on objects",
		Long: `Take the lock annotations off objects, and off the ReplicaSets or ControllerRevisions that a controller
copied them to, from where a rollback would bring them back. It takes the RBAC verb "unlock".

The next apply of a manifest that has the annotations locks the object again.`,
		Example: `  kubectl belay unlock deployment/web -n shop`,
	}
	dryRun := cmd.Flags().Bool("dry-run", false, dryRunUsage)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		var j *simulate.Judge
		return a.editLocks(cmd.Context(), args, *dryRun, "unlocked",
			func(editor *locks.Editor, target locks.Target) error {
				if j == nil {
					if j, err = a.liveJudge(cmd.Context(), simulate.Options{}, true); err != nil {
						return err
					}
				}
				names, err := j.LockingPolicies(cmd.Context(), target.Resource.GroupVersionResource, target.Object)
				if err != nil {
					return err
				}
				if len(names) == 0 || lock.LockedBy(target.GetAnnotations()) != "" {
					err = editor.Unlock(cmd.Context(), target)
				}
				if err == nil && len(names) > 0 {
					err = apierrors.NewBadRequest(
						fmt.Sprintf("Policy %s locks it, and only a PolicyException lifts that",
							strings.Join(names, " and Policy ")))
				}
				return err
			})
	}
	return cmd
}

type namedObject struct{ resource, name string }

func parseNames(args []string) (named []namedObject, err error) {
	resource := ""
	if len(args) > 0 && !strings.Contains(args[0], "/") {
		resource, args = args[0], args[1:]
	}
	for _, arg := range args {
		object := namedObject{resource, arg}
		if resource == "" {
			object.resource, object.name, _ = strings.Cut(arg, "/")
		}
		if object.name == "" || len(rest.IsValidPathSegmentName(object.name)) > 0 {
			return nil, usageErrorf("%q names no object: write TYPE NAME... or TYPE/NAME...", arg)
		}
		named = append(named, object)
	}
	if len(named) == 0 {
		return nil, usageErrorf("name the objects, as TYPE NAME... or TYPE/NAME...")
	}
	return named, nil
}

// editLocks finds every object before it edits any, and goes on after one that is refused. done is the word to print.
func (a *app) editLocks(
	ctx context.Context, args []string, dryRun bool, done string, edit func(*locks.Editor, locks.Target) error,
) error {
	named, err := parseNames(args)
	if err != nil {
		return err
	}
	client, err := a.kubeClient()
	if err != nil {
		return err
	}
	namespace, err := a.namespace()
	if err != nil {
		return err
	}
	editor := &locks.Editor{
		Lister: kube.Lister{Client: client, Namespace: namespace, PageSize: kube.DefaultPageSize},
		DryRun: dryRun,
		Report: func(change locks.Change) { a.printLockChange(change, done, dryRun) },
	}
	targets := make([]locks.Target, len(named))
	for i, object := range named {
		resource, err := a.findResource(object.resource)
		if err != nil {
			return err
		}
		if targets[i], err = editor.Find(ctx, resource, object.name); err != nil {
			return err
		}
	}
	if kinds, err := client.Resources(ctx, v1alpha1.GroupVersion); err == nil && len(kinds) == 0 {
		a.warn("Belay is not installed in this cluster, so nothing enforces locks")
	}
	var code error
	for _, target := range targets {
		if err := edit(editor, target); err != nil {
			failure := exitCode(a.exit(fmt.Errorf("%s: %w", target.Resource.Identify(target), err)))
			if !errors.Is(code, exitRefused) { // A refusal decides the exit code, since no retry will help.
				code = failure
			}
		}
	}
	return cmp.Or(code, a.warnUnseen(editor.Unseen))
}

func (a *app) printLockChange(change locks.Change, done string, dryRun bool) {
	line := change.String() + " " + done
	switch {
	case change.Copy:
		line += " (a copy)"
	case !change.Changed:
		line = change.String() + " was already " + done
	}
	if dryRun {
		line += " (dry run)"
	}
	a.warn(change.Warnings...)
	fmt.Fprintln(a.Out, output.Line(line))
}
