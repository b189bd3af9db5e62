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
		if old.Result.Outcome == bundle.UnknownKind {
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
