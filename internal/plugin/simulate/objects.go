package simulate

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/belay-k8s/belay/internal/jsonvalue"
	"github.com/belay-k8s/belay/internal/plugin/simulate/crdschema"
	"github.com/belay-k8s/belay/internal/policy"
)

var crdKind = apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition")

// identity names an object, whichever version it is written in.
type identity struct {
	kind            schema.GroupKind
	namespace, name string
}

func identify(object map[string]any) identity {
	return identity{
		jsonvalue.KindOf(object).GroupKind(), jsonvalue.At[string](object, "metadata", "namespace"),
		jsonvalue.At[string](object, "metadata", "name"),
	}
}

// IsManifest reports whether an object was written by hand or by a tool, and not read from an API server.
func IsManifest(object map[string]any) bool {
	return jsonvalue.At[string](object, "metadata", "uid") == ""
}

// An objectSet is a source that holds a fixed list of objects: a bundle, or the files that stand for a cluster.
type objectSet struct {
	byKind map[schema.GroupKind][]map[string]any
	byName map[identity]map[string]any
	crds   map[schema.GroupKind]*apiextensionsv1.CustomResourceDefinition
	// namespaced holds the kinds of which some object names a namespace.
	namespaced map[schema.GroupKind]bool
}

// newObjectSet returns an empty set that knows the objects' kinds. It skips a CRD that cannot be parsed.
func newObjectSet(objects []map[string]any) *objectSet {
	s := &objectSet{
		crds: map[schema.GroupKind]*apiextensionsv1.CustomResourceDefinition{}, namespaced: map[schema.GroupKind]bool{},
	}
	for _, object := range objects {
		id := identify(object)
		s.namespaced[id.kind] = s.namespaced[id.kind] || id.namespace != ""
		if id.kind != crdKind.GroupKind() {
			continue
		}
		if crd, err := crdschema.Parse(object); err == nil {
			s.crds[schema.GroupKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind}] = crd
		}
	}
	return s
}

// fill sets the objects, each in its namespace. Of two with one name, the later wins.
func (s *objectSet) fill(
	ctx context.Context, objects []map[string]any, namespace string,
	findKind func(context.Context, schema.GroupVersionKind) (Kind, bool, error),
) {
	s.byKind, s.byName = map[schema.GroupKind][]map[string]any{}, map[identity]map[string]any{}
	for _, object := range slices.Backward(objects) {
		// An error is reported when the object is judged.
		if kind, known, _ := findKind(ctx, jsonvalue.KindOf(object)); known {
			object = kind.Place(object, namespace)
		}
		if id := identify(object); id.name != "" && s.byName[id] == nil {
			s.byName[id] = object
			s.byKind[id.kind] = append(s.byKind[id.kind], object)
		}
	}
	for _, list := range s.byKind {
		slices.Reverse(list)
	}
}

// Place returns the object with a namespace: its own, or else the given one. For a cluster-scoped kind it has none.
func (k Kind) Place(object map[string]any, namespace string) map[string]any {
	if !k.Namespaced {
		return jsonvalue.With(object, jsonvalue.Without(jsonvalue.At[map[string]any](object, "metadata"), "namespace"),
			"metadata")
	}
	return jsonvalue.With(object, cmp.Or(identify(object).namespace, namespace, metav1.NamespaceDefault), "metadata",
		"namespace")
}

// defined finds a kind among the CRDs.
func (s *objectSet) defined(kind schema.GroupVersionKind) (Kind, bool) {
	crd := s.crds[kind.GroupKind()]
	if crd == nil || !apihelpers.HasServedCRDVersion(crd, kind.Version) {
		return Kind{}, false
	}
	return Kind{
		Resource:   kind.GroupVersion().WithResource(crd.Spec.Names.Plural),
		Namespaced: crd.Spec.Scope == apiextensionsv1.NamespaceScoped,
	}, true
}

// servedByCRD reports whether a CRD defines a resource, and whether that CRD serves the version.
func (s *objectSet) servedByCRD(resource schema.GroupVersionResource) (defined, served bool) {
	for _, crd := range s.crds {
		if crd.Spec.Group == resource.Group && crd.Spec.Names.Plural == resource.Resource {
			return true, apihelpers.HasServedCRDVersion(crd, resource.Version)
		}
	}
	return false, false
}

func (s *objectSet) kind(_ context.Context, kind schema.GroupVersionKind) (Kind, bool, error) {
	switch {
	case s.crds[kind.GroupKind()] != nil:
		found, known := s.defined(kind)
		return found, known, nil
	case isBuiltInGroup(kind.Group):
		found, known := builtInKinds()[kind]
		return found, known, nil
	}
	return Kind{Resource: guessResource(kind), Namespaced: s.namespaced[kind.GroupKind()], Guessed: true}, true, nil
}

func (s *objectSet) kinds() []schema.GroupVersionKind {
	return slices.Collect(maps.Keys(builtInKinds()))
}

func (s *objectSet) serves(_ context.Context, resource schema.GroupVersionResource) bool {
	if !isBuiltInGroup(resource.Group) {
		defined, served := s.servedByCRD(resource)
		return served || !defined
	}
	for _, kind := range builtInKinds() {
		if kind.Resource == resource {
			return true
		}
	}
	return false
}

func (s *objectSet) crd(
	_ context.Context, kind schema.GroupVersionKind,
) (*apiextensionsv1.CustomResourceDefinition, error) {
	return s.crds[kind.GroupKind()], nil
}

func (s *objectSet) get(
	_ context.Context, kind schema.GroupVersionKind, namespace, name string,
) (map[string]any, error) {
	return s.byName[identity{kind.GroupKind(), namespace, name}], nil
}

func (s *objectSet) list(_ context.Context, query policy.Query) ([]map[string]any, error) {
	return s.byKind[query.Kind.GroupKind()], nil
}

func (s *objectSet) allows(_ context.Context, attributes authorizer.Attributes) (bool, error) {
	return false, &UnseenError{What: permissionsOf(attributes)}
}

func permissionsOf(attributes authorizer.Attributes) string {
	return fmt.Sprintf("the permissions of the user %q", attributes.GetUser().GetName())
}
