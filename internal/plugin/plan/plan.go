// Package plan resolves a bundle against a cluster: it finds each object's resource and namespace, and keeps its
// result. A Plan is what check, capture and apply work on, and it serves one run of one of them.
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

	"golang.org/x/sync/errgroup"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/belay-k8s/belay/internal/install"
	"github.com/belay-k8s/belay/internal/plugin/bundle"
	"github.com/belay-k8s/belay/internal/plugin/kube"
	"github.com/belay-k8s/belay/internal/plugin/manifest"
	"github.com/belay-k8s/belay/internal/plugin/memo"
	"github.com/belay-k8s/belay/internal/plugin/simulate/crdschema"
	"github.com/belay-k8s/belay/internal/plugin/simulate/nearest"
)

// Options are what check, capture and apply share. pkg/bundle exports this type.
type Options struct {
	// Namespace is for namespaced objects that name none. The default is "default".
	Namespace string
	// FieldManager is the name under which objects are applied. The default is "belay".
	FieldManager string
	// StandInNamespace is where the objects of a namespace that the bundle has yet to create
	// are dry-run. The default is the existing namespace whose labels are nearest.
	StandInNamespace string
	// Progress, if set, is called as each step advances, by one goroutine at a time.
	Progress func(step string, done, total int)
}

// A Plan is a bundle whose objects have been resolved in a cluster's API.
type Plan struct {
	API     *kube.Client
	Options Options
	// Items are in the bundle's order.
	Items []*Item

	declared  map[bundle.Identity]*Item
	crds      map[schema.GroupKind]*CRD
	resources memo.Map[schema.GroupVersion, []metav1.APIResource]
}

// A CRD is a CustomResourceDefinition of the bundle.
type CRD struct {
	*Item
	Parsed  *apiextensionsv1.CustomResourceDefinition
	schemas memo.Map[string, *crdschema.Schema]
}

// Kinds returns the kind in each version that the CRD serves.
func (d *CRD) Kinds() []schema.GroupVersionKind {
	var kinds []schema.GroupVersionKind
	for _, version := range d.Parsed.Spec.Versions {
		if version.Served {
			kinds = append(kinds, schema.GroupVersionKind{
				Group: d.Parsed.Spec.Group, Version: version.Name, Kind: d.Parsed.Spec.Names.Kind,
			})
		}
	}
	return kinds
}

// Schema returns the compiled schema of a version.
func (d *CRD) Schema(version string) (*crdschema.Schema, error) {
	return d.schemas.Get(version, func() (*crdschema.Schema, error) { return crdschema.Compile(d.Parsed, version) })
}

// New finds each object's resource and namespace. An object for which that fails gets its result now. The error is a
// *bundle.InputError, or that of ctx.
func New(ctx context.Context, api *kube.Client, objects []bundle.Object, options Options) (*Plan, error) {
	options.Namespace = cmp.Or(options.Namespace, metav1.NamespaceDefault)
	options.FieldManager = cmp.Or(options.FieldManager, install.FieldManager)
	p := &Plan{API: api, Options: options, declared: map[bundle.Identity]*Item{}, crds: map[schema.GroupKind]*CRD{}}
	versions := map[schema.GroupVersion]bool{}
	for _, object := range objects {
		it := &Item{Original: object, Result: object.Result()}
		it.Object = manifest.WithoutServerSetMetadata(object.Object)
		p.Items = append(p.Items, it)
		versions[it.GroupVersionKind().GroupVersion()] = true
		if it.Is(KindCRD) {
			p.addCRD(it)
		}
	}
	ForEach(ctx, slices.Collect(maps.Keys(versions)), func(gv schema.GroupVersion) { _, _ = p.Resources(ctx, gv) })

	known := sync.OnceValue(func() []schema.GroupVersionKind {
		kinds := api.Kinds()
		for _, d := range p.crds {
			kinds = slices.DeleteFunc(kinds, func(k schema.GroupVersionKind) bool { return p.crds[k.GroupKind()] == d })
			kinds = append(kinds, d.Kinds()...)
		}
		return kinds
	})
	seen := bundle.Declarations{}
	for _, it := range p.Items {
		if outcome, by, err := p.resolve(ctx, it, known); err != nil {
			it.Unresolved = true
			it.SetOutcome(outcome, by, err)
		}
		if err := seen.Add(it.ID(), it.Original.Source); err != nil {
			return nil, err
		}
		p.declared[it.ID()] = it
	}
	return p, ctx.Err()
}

// addCRD records a CRD. One that cannot be parsed defines nothing, and its own dry run says why.
func (p *Plan) addCRD(it *Item) {
	if crd, err := crdschema.Parse(it.Object); err == nil && p.crds[it.DefinedKind()] == nil {
		p.crds[it.DefinedKind()] = &CRD{Item: it, Parsed: crd}
	}
}

// CRDFor returns the bundle's CRD for a kind, or nil.
func (p *Plan) CRDFor(kind schema.GroupKind) *CRD { return p.crds[kind] }

// Resources returns what discovery listed for a version of a group when it was first asked.
func (p *Plan) Resources(ctx context.Context, gv schema.GroupVersion) ([]metav1.APIResource, error) {
	return p.resources.Get(gv, func() ([]metav1.APIResource, error) { return p.API.Resources(ctx, gv) })
}

// resolve fills in an item's place in the cluster, or returns the result of an item that has none.
func (p *Plan) resolve(
	ctx context.Context, it *Item, known func() []schema.GroupVersionKind,
) (bundle.Outcome, bundle.CheckedBy, error) {
	kind := it.GroupVersionKind()
	resources, err := p.Resources(ctx, kind.GroupVersion())
	if kube.CauseOf(err) == kube.NotPermitted {
		return bundle.Forbidden, bundle.ByNone, err
	} else if err != nil {
		return bundle.Errored, bundle.ByNone, err
	}
	var resource metav1.APIResource
	if i := slices.IndexFunc(resources, func(r metav1.APIResource) bool { return r.Kind == kind.Kind }); i >= 0 {
		resource = resources[i]
		it.Served = true
	}
	d := p.crds[kind.GroupKind()]
	if d == nil && !it.Served || d != nil && !slices.Contains(d.Kinds(), kind) {
		return bundle.UnknownKind, bundle.ByNone, &bundle.UnknownKindError{
			Kind: kind, Nearest: nearest.Kind(kind, known()),
		}
	}
	it.CRD = d
	if !it.Served {
		resource = metav1.APIResource{
			Name: d.Parsed.Spec.Names.Plural, Namespaced: d.Parsed.Spec.Scope == apiextensionsv1.NamespaceScoped,
		}
	}

	namespace := ""
	if resource.Namespaced {
		namespace = cmp.Or(it.GetNamespace(), p.Options.Namespace)
	}
	it.SetNamespace(namespace)
	it.Result.Namespace = namespace
	it.Ref = kube.Ref{
		Resource: kind.GroupVersion().WithResource(resource.Name), Namespace: namespace, Name: it.GetName(),
	}
	if it.GetName() == "" && it.GetGenerateName() == "" {
		return bundle.Invalid, bundle.ByLocal, errors.New("it has neither metadata.name nor metadata.generateName")
	}
	for _, name := range []string{namespace, it.GetName()} {
		if problems := rest.IsValidPathSegmentName(name); len(problems) > 0 {
			return bundle.Invalid, bundle.ByLocal, fmt.Errorf("the name %q %s", name, strings.Join(problems, " and "))
		}
	}
	return "", "", nil
}

// Find returns the bundle's object of a kind, written as Kind.group, or nil.
func (p *Plan) Find(kind, namespace, name string) *Item {
	if name == "" {
		return nil
	}
	return p.declared[bundle.Identity{Kind: schema.ParseGroupKind(kind), Namespace: namespace, Name: name}]
}

// Creates reports whether the bundle declares an object that the cluster lacks. That is known once the object has been
// checked.
func (p *Plan) Creates(kind, namespace, name string) bool {
	it := p.Find(kind, namespace, name)
	return it != nil && it.Absent
}

// Stages groups the resolved items by rank, lowest first.
func (p *Plan) Stages(rank func(*Item) int) [][]*Item {
	byRank := map[int][]*Item{}
	for _, it := range p.Items {
		if !it.Unresolved {
			r := rank(it)
			byRank[r] = append(byRank[r], it)
		}
	}
	var stages [][]*Item
	for _, r := range slices.Sorted(maps.Keys(byRank)) {
		stages = append(stages, byRank[r])
	}
	return stages
}

// Apply sends an item as a server-side apply. The API server counts a manager's own earlier create as another
// manager, so a conflict with nobody else is forced.
func (p *Plan) Apply(ctx context.Context, it *Item, write kube.Write) (kube.Answer, error) {
	answer, err := p.API.Apply(ctx, it.Ref, it.Object, write)
	if kube.ConflictsOnlyWith(err, write.Manager) {
		write.Force = true
		return p.API.Apply(ctx, it.Ref, it.Object, write)
	}
	return answer, err
}

// parallelism hides the latency of the network and the webhooks. It stays well below the number of concurrent
// requests that API Priority and Fairness allows one user.
const parallelism = 16

// ForEach works on values in parallel. It starts no more once ctx is done.
func ForEach[T any](ctx context.Context, values []T, work func(T)) {
	var group errgroup.Group
	group.SetLimit(parallelism)
	for _, value := range values {
		group.Go(func() error {
			if ctx.Err() == nil {
				work(value)
			}
			return nil
		})
	}
	_ = group.Wait()
}

// StartStep reports the progress of a step. It returns the function to call as each item is done.
func (p *Plan) StartStep(step string) func() {
	if p.Options.Progress == nil {
		return func() {}
	}
	p.Options.Progress(step, 0, len(p.Items))
	var mu sync.Mutex
	done := 0
	return func() {
		mu.Lock()
		defer mu.Unlock()
		done++
		p.Options.Progress(step, done, len(p.Items))
	}
}
