package plan

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/belay-k8s/belay/internal/plugin/bundle"
	"github.com/belay-k8s/belay/internal/plugin/helm"
	"github.com/belay-k8s/belay/internal/plugin/simulate"
)

// markOwnership adds Helm's metadata to the release's objects, and refuses those that Helm would not take over.
func (h *helmRun) markOwnership(releaseIsKnown bool) {
	for _, it := range h.objects {
		if it.Decided {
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
			it.Refusal = errors.New("it exists and belongs to no release, so Helm cannot import it, " +
				"unless Helm and this check are run with --take-ownership")
		default:
			it.Refusal = fmt.Errorf("it belongs to the release %s in the namespace %s, so Helm cannot import it",
				owner.Name, owner.Namespace)
		}
		it.Owner = h.owner
		it.Object = h.owner.Mark(it.Object)
	}
}

// refuseBadMetadata refuses the metadata that other appliers cope with, and that Helm sends as it is or refuses.
func (h *helmRun) refuseBadMetadata() {
	for _, it := range slices.Concat(h.objects, h.hooks) {
		declared := it.Original
		stored := unstructured.Unstructured{Object: h.stored[it]}
		isStale := declared.GetUID() != "" && declared.GetUID() != stored.GetUID() ||
			declared.GetResourceVersion() != "" && stored.GetResourceVersion() != "" &&
				declared.GetResourceVersion() != stored.GetResourceVersion()
		var problem string
		switch {
		case it.Decided:
		case it.GetName() == "" && (it.Hook == nil || !h.ClientSide):
			problem = "it has only metadata.generateName, and Helm needs a name to apply it by"
		case it.Hook == nil && it.GetGenerateName() != "":
			problem = "it has both metadata.name and metadata.generateName, which Helm refuses"
		case !h.ClientSide && (isStale || len(declared.GetManagedFields()) > 0):
			problem = "it has the uid, resourceVersion or managedFields of an exported object, which Helm sends and " +
				"the API server refuses"
		}
		if problem != "" {
			it.decide(bundle.Invalid, bundle.ByLocal, errors.New(problem))
		}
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
