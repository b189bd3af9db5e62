package plan

import (
	"context"
	"errors"
	"fmt"

	"github.com/belay-k8s/belay/internal/plugin/bundle"
	"github.com/belay-k8s/belay/internal/plugin/helm"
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
		case it.Hook != nil && !bundle.IsListItem(it.Original): // Helm reads only a whole document's annotations.
			h.hooks = append(h.hooks, it)
		default:
			it.Hook = nil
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
	h.refuseBadMetadata()
	return ctx.Err()
}

// releaseNamespace returns the item of the namespace that Helm applies for --create-namespace, or nil.
func (h *helmRun) releaseNamespace(ctx context.Context) *Item {
	if h.action != helm.Install {
		return nil
	}
	missing := h.lacksNamespace(ctx)
	// Helm applies it even if it exists. But in files it may be a manifest, which this one would replace.
	if h.options.CreateNamespace && (missing || h.API != nil) {
		return h.addNamespace(map[string]any{"name": h.Options.Namespace})
	}
	if missing && h.API != nil {
		for _, it := range h.declaredAs(KindNamespace, "", h.Options.Namespace) {
			it.Refusal = errors.New("the release is stored in it before any object is created: run Helm and this " +
				"check with --create-namespace")
		}
	}
	return nil
}
