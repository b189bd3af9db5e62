package cli

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/belay-k8s/belay/internal/plugin/kube"
	"github.com/belay-k8s/belay/internal/plugin/locks"
	"github.com/belay-k8s/belay/internal/plugin/output"
	"github.com/belay-k8s/belay/internal/plugin/simulate"
)

func (a *app) locksCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "locks [TYPE]...",
		Short: "List the objects that are create-only",
		Long: "List the objects that an annotation or a Policy locks, with the copies that controllers made of " +
			"those locks.",
		Example: `  # Every lock in the cluster
  kubectl belay locks

  # The locked Secrets and ConfigMaps of one namespace
  kubectl belay locks secrets,configmaps -n shop`,
	}
	list := addListFlags(cmd)
	out := addOutputFlag(cmd, formatTable, formatJSON)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		lister, err := a.lister(list)
		if err != nil {
			return err
		}
		j, err := a.liveJudge(cmd.Context(), simulate.Options{}, true)
		if err != nil {
			return err
		}
		var only []schema.GroupResource
		for name := range strings.FieldsFuncSeq(strings.Join(args, ","), func(r rune) bool { return r == ',' }) {
			resource, err := a.findResource(name)
			if err != nil {
				return err
			}
			only = append(only, resource.GroupResource())
		}
		progress := output.StartProgress(a.ErrOut)
		found, err := locks.List(cmd.Context(), j, lister, only, progress.Update)
		progress.Stop()
		if err != nil {
			return err
		}
		// Native policies lock nothing, so it does not matter if they could not be read.
		unseen := slices.DeleteFunc(unseenBy(j), func(part kube.Unseen) bool {
			return strings.HasSuffix(part.What, ".admissionregistration.k8s.io")
		})
		unseen = append(append([]kube.Unseen{}, lister.Unseen...), unseen...)
		err = a.printReport(out.format, map[string]any{"results": found, "unseen": unseen}, lockTable(found),
			output.Count(len(found), "locked object"))
		return cmp.Or(err, a.warnUnseen(unseen))
	}
	return cmd
}

func lockTable(found []locks.Locked) output.Table {
	table := output.Table{Header: []string{"KIND", "NAME", "LOCKED BY", "OPTIONS"}}
	for _, locked := range found {
		var by, options []string
		if locked.CopyOf != "" {
			by = append(by, "copy of "+locked.CopyOf)
		} else if locked.Annotation != "" {
			by = append(by, locked.Annotation)
		}
		for _, name := range locked.Policies {
			by = append(by, "Policy "+name)
		}
		for _, key := range slices.Sorted(maps.Keys(locked.Options)) {
			options = append(options, optionName(key)+"="+locked.Options[key])
		}
		row := output.Row{
			Cells: []string{
				locked.Kind, locked.QualifiedName(), strings.Join(by, ", "), cmp.Or(strings.Join(options, "; "), "-"),
			},
		}
		if locked.Problem != "" {
			row.Notes = []output.Note{{Text: "warning: " + locked.Problem, Colour: output.Yellow}}
		}
		table.Rows = append(table.Rows, row)
	}
	return table
}

func optionName(annotation string) string {
	_, name, _ := strings.Cut(annotation, "/")
	return name
}

// findResource finds a type as kubectl does: by its kind, plural or short name, with or without its group.
// It uses kubectl's own mapper, and so the discovery cache in --cache-dir.
func (a *app) findResource(name string) (kube.Resource, error) {
	mapper, err := a.connection.ToRESTMapper()
	if err != nil {
		return kube.Resource{}, err
	}
	versioned, unversioned := schema.ParseResourceArg(strings.ToLower(name))
	var kind schema.GroupVersionKind
	if versioned != nil {
		kind, _ = mapper.KindFor(*versioned)
	}
	if kind.Empty() {
		kind, err = mapper.KindFor(unversioned.WithVersion(""))
	}
	if meta.IsNoMatchError(err) || meta.IsAmbiguousError(err) || unversioned.Resource == "" {
		return kube.Resource{}, usageErrorf("the cluster has no resource type %q", name)
	} else if err != nil {
		return kube.Resource{}, err
	}
	mapping, err := mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		return kube.Resource{}, err
	}
	return kube.Resource{
		GroupVersionResource: mapping.Resource, Kind: kind.Kind,
		Namespaced: mapping.Scope.Name() == meta.RESTScopeNameNamespace,
	}, nil
}
