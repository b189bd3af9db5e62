package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay-k8s/belay/internal/plugin/bundle"
	"github.com/belay-k8s/belay/internal/plugin/helm"
	"github.com/belay-k8s/belay/internal/plugin/simulate"
	"github.com/belay-k8s/belay/internal/policy"
)

// HelmOptions say how Helm will be run.
type HelmOptions struct {
	// Release is the release's name. Without it, the stored objects show whether this is an upgrade, and of what.
	Release string
	// StorageKind is where Helm stores releases: Secret, which is the default, or ConfigMap.
	StorageKind string
	// CreateNamespace and TakeOwnership are Helm's flags of those names.
	CreateNamespace, TakeOwnership bool
	// AllowUnseenRelease goes on without the installed release if that may not be read.
	AllowUnseenRelease bool
}

// A helmRun is one install or upgrade.
type helmRun struct {
	*Plan
	options HelmOptions
	action  helm.Action
	owner   helm.Owner
	// installed is the release that is upgraded, or nil if there is none or it is not known.
	installed *helm.Release

	// The bundle's items, by what they are to Helm.
	crdFiles, hooks, objects []*Item
	// stored holds the metadata of those objects that are in the cluster.
	stored map[*Item]map[string]any
}

// AsHelm changes the plan to what "helm upgrade --install" would do with the bundle. It puts the items in Helm's order,
// gives them Helm's metadata, and adds an item for each object that Helm would delete.
func (p *Plan) AsHelm(ctx context.Context, options HelmOptions) error {
	h := &helmRun{
		Plan: p, options: options, action: helm.Install,
		owner: helm.Owner{Name: options.Release, Namespace: p.Options.Namespace},
	}
	for _, it := range p.Items {
		switch it.Hook = helm.HookOf(it.Object); {
		case helm.InCRDsFolder(bundle.ChartFileOf(it.Original)):
			it.Hook = nil
			h.crdFiles = append(h.crdFiles, it)
		case it.Hook != nil:
			h.hooks = append(h.hooks, it)
		default:
			h.objects = append(h.objects, it)
		}
	}
	h.readStored(ctx)
	known, err := h.readRelease(ctx)
	if err != nil {
		return fmt.Errorf("the Helm release %s: %w", options.Release, err)
	}
	if !known {
		h.inferRelease()
	}
	deletions, err := h.compareWithInstalled(ctx)
	if err != nil {
		return fmt.Errorf("the Helm release %s: %w", options.Release, err)
	}
	namespace := h.releaseNamespace(ctx)
	h.schedule(namespace, deletions)
	h.resolveAll(ctx) // The CRDs that Helm does not write define nothing.
	h.refuseUnservedKinds()
	h.markOwnership(known)
	return ctx.Err()
}

func (h *helmRun) readStored(ctx context.Context) {
	var mu sync.Mutex
	h.stored = map[*Item]map[string]any{}
	ForEach(ctx, h.objects, func(it *Item) {
		if it.Decided {
			return
		}
		// An error is ignored here, since the object's own check meets it again.
		if stored, _ := h.Cluster.Stored(ctx, it.GroupVersionKind(), it.Ref.Namespace, it.Ref.Name); stored != nil {
			mu.Lock()
			defer mu.Unlock()
			h.stored[it] = map[string]any{"metadata": stored["metadata"]}
		}
	})
}

// readRelease reads Helm's own records. It reports whether they show if the release is installed.
func (h *helmRun) readRelease(ctx context.Context) (known bool, err error) {
	if h.options.Release == "" {
		return false, nil
	}
	selector, err := helm.RecordsOf(h.options.Release)
	if err != nil {
		return false, &bundle.InputError{Err: errors.New("no release can have that name")}
	}
	records, err := h.Cluster.Find(ctx, policy.Query{
		Kind:      corev1.SchemeGroupVersion.WithKind(cmp.Or(h.options.StorageKind, "Secret")),
		Namespace: h.owner.Namespace, Selector: selector,
	})
	const unchecked = "what the upgrade would delete is not known: "
	switch unseen := errors.As(err, new(*simulate.UnseenError)); {
	case unseen && h.lacksNamespace(ctx):
		return true, nil // Nobody has permissions in a namespace that does not exist, but it holds no release either.
	case unseen && h.options.AllowUnseenRelease:
		h.Unchecked = append(h.Unchecked, unchecked+err.Error())
		return false, nil
	case err != nil:
		return false, err
	case len(records) == 0 && h.API == nil && h.hasStoredObjects():
		h.Unchecked = append(h.Unchecked, unchecked+"the stored objects lack Helm's record of the release")
		return false, nil
	}
	h.installed, err = helm.Installed(records)
	if errors.As(err, new(*helm.RecordError)) {
		return false, &bundle.InputError{Err: err}
	}
	if h.installed != nil {
		h.action = helm.Upgrade
		h.ClientSide = h.installed.ClientSide()
	}
	return true, err
}

// hasStoredObjects reports whether some of the release's objects are stored, or given as its last manifests.
func (h *helmRun) hasStoredObjects() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(h.stored)), func(stored map[string]any) bool {
		return simulate.IsManifest(stored) || helm.OwnerOf(stored) == h.owner
	})
}

// inferRelease takes the release to be the one that owns most of the bundle's stored objects.
func (h *helmRun) inferRelease() {
	counts := map[helm.Owner]int{}
	var wroteAny, wroteServerSide bool
	for _, stored := range h.stored {
		owner := helm.OwnerOf(stored)
		// The namespace "default" may only mean that none was named.
		matches := owner.Namespace == h.owner.Namespace || h.owner.Namespace == metav1.NamespaceDefault
		if owner.Name != "" && matches && (h.owner.Name == "" || owner.Name == h.owner.Name) {
			counts[owner]++
			atAll, serverSide := helm.Wrote(stored)
			wroteAny = wroteAny || atAll
			wroteServerSide = wroteServerSide || serverSide
		}
		if simulate.IsManifest(stored) {
			h.action = helm.Upgrade
		}
	}
	switch {
	case len(counts) > 0:
		h.action = helm.Upgrade
		h.ClientSide = wroteAny && !wroteServerSide
		h.owner = slices.MaxFunc(slices.Collect(maps.Keys(counts)), func(a, b helm.Owner) int {
			return cmp.Or(counts[a]-counts[b], cmp.Compare(b.Name, a.Name), cmp.Compare(b.Namespace, a.Namespace))
		})
	case h.owner.Name == "" && len(h.objects) > 0:
		h.owner.Name = helm.GuessName(h.objects[0].Object)
	}
}

// compareWithInstalled gives each object its previous manifest, and returns items for those that the chart has dropped.
func (h *helmRun) compareWithInstalled(ctx context.Context) (deletions []*Item, err error) {
	if h.installed == nil {
		return nil, nil
	}
	previous, err := bundle.LoadRelease(fmt.Sprintf("release/%s.v%d", h.owner.Name, h.installed.Revision),
		strings.NewReader(h.installed.Manifest))
	if err != nil {
		return nil, err
	}
	declared := map[bundle.Identity][]*Item{}
	for _, it := range h.objects {
		declared[it.ID()] = append(declared[it.ID()], it)
	}
	for _, object := range previous {
		old := newItem(object)
		old.Delete = true
		h.resolve(ctx, old)
		if old.Result.Outcome == bundle.UnknownKind || !old.Decided && !old.Served {
			old.decide(bundle.UnknownKind, bundle.ByNone, fmt.Errorf("the installed release has it in %s, which the "+
				"cluster no longer serves, and Helm cannot upgrade such a release", old.GetAPIVersion()))
		}
		for _, it := range declared[old.ID()] {
			it.Previous = old.Object
		}
		if old.Decided || declared[old.ID()] == nil {
			deletions = append(deletions, old)
		}
	}
	var mu sync.Mutex
	gone := map[*Item]bool{}
	ForEach(ctx, deletions, func(it *Item) {
		if it.Decided {
			return
		}
		stored, err := h.Cluster.Stored(ctx, it.GroupVersionKind(), it.Ref.Namespace, it.Ref.Name)
		mu.Lock()
		defer mu.Unlock()
		gone[it] = stored == nil && err == nil
		if helm.Keeps(stored) {
			it.NotWritten = "the chart no longer has it, and Helm keeps it, since it has helm.sh/resource-policy: keep"
		}
	})
	deletions = slices.DeleteFunc(deletions, func(it *Item) bool { return gone[it] })
	h.Items = append(h.Items, deletions...)
	return deletions, nil
}

// releaseNamespace returns the item of a namespace that Helm creates for the release, or nil.
func (h *helmRun) releaseNamespace(ctx context.Context) *Item {
	if h.action != helm.Install || !h.lacksNamespace(ctx) {
		return nil
	}
	if h.options.CreateNamespace {
		return h.addNamespace(map[string]any{"name": h.Options.Namespace})
	}
	if h.API != nil {
		for _, it := range h.declaredAs(KindNamespace, "", h.Options.Namespace) {
			it.Refusal = errors.New("the release is stored in it before any object is created: run Helm and this " +
				"check with --create-namespace")
		}
	}
	return nil
}

// markOwnership adds Helm's metadata to the release's objects, and refuses those that Helm would not take over.
func (h *helmRun) markOwnership(releaseIsKnown bool) {
	for _, it := range h.objects {
		if it.Decided {
			continue
		}
		if it.GetName() != "" && it.GetGenerateName() != "" {
			it.decide(bundle.Invalid, bundle.ByLocal, errors.New("it has both metadata.name and "+
				"metadata.generateName, which Helm refuses"))
			continue
		}
		stored := h.stored[it]
		owner := helm.OwnerOf(stored)
		wrote, _ := helm.Wrote(stored)
		switch {
		case stored == nil, simulate.IsManifest(stored), owner == h.owner, h.options.TakeOwnership,
			it.Previous != nil && it.Previous["apiVersion"] == it.GetAPIVersion():
		case !releaseIsKnown && wrote && owner.Name == "" && helm.HookOf(stored) == nil:
			continue // Only the installed release could show whether it is a part of it.
		case owner.Name == "":
			it.Refusal = errors.New("it exists and belongs to no release, so Helm cannot import it: delete it, or " +
				"run Helm and this check with --take-ownership")
		default:
			it.Refusal = fmt.Errorf("it belongs to the release %s in the namespace %s, so Helm cannot import it",
				owner.Name, owner.Namespace)
		}
		it.Owner = h.owner
		it.Object = h.owner.Mark(it.Object)
	}
}

// refuseUnservedKinds refuses the objects whose CRD comes too late. Helm looks up the kinds of all of a release's
// objects before it writes any, and that of a hook when the hook runs.
func (h *helmRun) refuseUnservedKinds() {
	for _, it := range slices.Concat(h.objects, h.hooks) {
		switch {
		case it.Decided, it.CRD == nil, it.NotWritten != "":
		case it.Hook != nil && it.CRD.ExistsAt(it.Step):
		case it.Hook == nil && slices.Contains(h.crdFiles, it.CRD.Item):
		case it.Served:
		case h.API == nil:
			it.Warn([]string{"Helm fails unless the cluster already has its CRD, which the chart writes too late"})
		default:
			it.decide(bundle.UnknownKind, bundle.ByNone, Reword(&bundle.UnknownKindError{Kind: it.GroupVersionKind()},
				fmt.Sprintf("the cluster does not serve %s in %s when Helm looks it up, before it writes the CRD at "+
					"%s: install the CRD first, as from the chart's crds/", it.GetKind(), it.GetAPIVersion(),
					it.CRD.Original.Source)))
		}
	}
	for _, it := range h.Items {
		for _, crd := range h.crdFiles {
			if it.Result.Outcome == bundle.UnknownKind && crd.NotWritten != "" &&
				crd.DefinedKind() == it.GroupVersionKind().GroupKind() {
				it.Warn([]string{fmt.Sprintf("its CRD is at %s, but %s", crd.Original.Source, crd.NotWritten)})
			}
		}
	}
}
