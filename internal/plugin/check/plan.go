package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/belay-k8s/belay/internal/plugin/bundle"
	"github.com/belay-k8s/belay/internal/plugin/kube"
	"github.com/belay-k8s/belay/internal/plugin/memo"
	"github.com/belay-k8s/belay/internal/plugin/simulate/crdschema"
	"github.com/belay-k8s/belay/internal/plugin/simulate/nearest"
)

// plan is a bundle whose objects have been placed in a cluster's API.
type plan struct {
	items       []*item
	declared    map[bundle.Identity]*item
	definitions map[schema.GroupKind]*definition
	resources   memo.Map[schema.GroupVersion, []metav1.APIResource]
}

var crdsResource = apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions")

// definition is a CRD of the bundle.
type definition struct {
	*item
	crd     *apiextensionsv1.CustomResourceDefinition
	schemas memo.Map[string, *crdschema.Schema]
}

func (d *definition) kinds() []schema.GroupVersionKind {
	var kinds []schema.GroupVersionKind
	for _, version := range d.crd.Spec.Versions {
		if version.Served {
			kinds = append(kinds, schema.GroupVersionKind{Group: d.crd.Spec.Group, Version: version.Name, Kind: d.crd.Spec.Names.Kind})
		}
	}
	return kinds
}

func (d *definition) schema(version string) (*crdschema.Schema, error) {
	return d.schemas.Get(version, func() (*crdschema.Schema, error) { return crdschema.Compile(d.crd, version) })
}

// plan finds each object's resource and namespace. An object that has none gets its
// result now. The error is an *InputError, or that of ctx.
func (c *Client) plan(ctx context.Context, objects []bundle.Object) (*plan, error) {
	p := &plan{declared: map[bundle.Identity]*item{}, definitions: map[schema.GroupKind]*definition{}}
	versions := map[schema.GroupVersion]bool{}
	for _, object := range objects {
		it := newItem(object)
		p.items = append(p.items, it)
		versions[it.GroupVersionKind().GroupVersion()] = true
		if it.is(kindCRD) {
			p.define(it)
		}
	}
	forEach(ctx, slices.Collect(maps.Keys(versions)), func(gv schema.GroupVersion) { _, _ = p.resourcesOf(ctx, c.api, gv) })

	known := sync.OnceValue(func() []schema.GroupVersionKind {
		kinds := c.api.Kinds()
		for _, d := range p.definitions {
			kinds = slices.DeleteFunc(kinds, func(k schema.GroupVersionKind) bool { return p.definitions[k.GroupKind()] == d })
			kinds = append(kinds, d.kinds()...)
		}
		return kinds
	})
	seen := bundle.Declarations{}
	for _, it := range p.items {
		if outcome, by, err := c.place(ctx, p, it, known); err != nil {
			it.settled = true
			it.conclude(outcome, by, err)
		}
		id := bundle.IdentityOf(it.Unstructured)
		if err := seen.Add(id, it.Source); err != nil {
			return nil, err
		}
		p.declared[id] = it
	}
	return p, ctx.Err()
}

// define notes a CRD. One that cannot be read defines nothing, and its own dry run says why.
func (p *plan) define(it *item) {
	if crd, err := crdschema.Parse(it.content()); err == nil && p.definitions[definedKind(it)] == nil {
		p.definitions[definedKind(it)] = &definition{item: it, crd: crd}
	}
}

func definedKind(crd *item) schema.GroupKind {
	return schema.GroupKind{Group: text(crd.content(), "spec", "group"), Kind: text(crd.content(), "spec", "names", "kind")}
}

func (p *plan) resourcesOf(ctx context.Context, api *kube.Client, gv schema.GroupVersion) ([]metav1.APIResource, error) {
	return p.resources.Get(gv, func() ([]metav1.APIResource, error) { return api.Resources(ctx, gv) })
}

func (c *Client) place(ctx context.Context, p *plan, it *item, known func() []schema.GroupVersionKind) (bundle.Outcome, bundle.CheckedBy, error) {
	kind := it.GroupVersionKind()
	resources, err := p.resourcesOf(ctx, c.api, kind.GroupVersion())
	if err != nil {
		if kube.CauseOf(err) == kube.NotPermitted {
			return bundle.Forbidden, bundle.ByNone, err
		}
		return bundle.Errored, bundle.ByNone, err
	}
	var resource metav1.APIResource
	if i := slices.IndexFunc(resources, func(r metav1.APIResource) bool { return r.Kind == kind.Kind }); i >= 0 {
		resource, it.served = resources[i], true
	}
	d := p.definitions[kind.GroupKind()]
	if d == nil && !it.served || d != nil && !slices.Contains(d.kinds(), kind) {
		return bundle.UnknownKind, bundle.ByNone, &bundle.UnknownKindError{Kind: kind, Nearest: nearest.Kind(kind, known())}
	}
	if it.definition = d; !it.served {
		resource = metav1.APIResource{Name: d.crd.Spec.Names.Plural, Namespaced: d.crd.Spec.Scope == apiextensionsv1.NamespaceScoped}
	}

	namespace := ""
	if resource.Namespaced {
		namespace = cmp.Or(it.GetNamespace(), c.options.Namespace)
	}
	it.SetNamespace(namespace)
	it.result.Namespace = namespace
	it.ref = kube.Ref{Resource: kind.GroupVersion().WithResource(resource.Name), Namespace: namespace, Name: it.GetName()}
	if it.GetName() == "" && it.GetGenerateName() == "" {
		return bundle.Invalid, bundle.ByLocal, errors.New("it has neither metadata.name nor metadata.generateName")
	}
	for _, name := range []string{namespace, it.GetName()} {
		if faults := rest.IsValidPathSegmentName(name); len(faults) > 0 {
			return bundle.Invalid, bundle.ByLocal, fmt.Errorf("the name %q %s", name, strings.Join(faults, " and "))
		}
	}
	return "", "", nil
}

// find returns the bundle's object of a kind, written as Kind.group, or nil.
func (p *plan) find(kind, namespace, name string) *item {
	if name == "" {
		return nil
	}
	return p.declared[bundle.Identity{Kind: schema.ParseGroupKind(kind), Namespace: namespace, Name: name}]
}

// brings reports whether the bundle declares an object that the check has found the cluster to lack.
func (p *plan) brings(kind, namespace, name string) bool {
	it := p.find(kind, namespace, name)
	return it != nil && it.absent
}

// stages groups the unsettled items by rank, lowest first.
func (p *plan) stages(rank func(*item) int) [][]*item {
	byRank := map[int][]*item{}
	for _, it := range p.items {
		if !it.settled {
			r := rank(it)
			byRank[r] = append(byRank[r], it)
		}
	}
	var stages [][]*item
	for _, r := range slices.Sorted(maps.Keys(byRank)) {
		stages = append(stages, byRank[r])
	}
	return stages
}
