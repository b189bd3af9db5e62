package simulate

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/belay-k8s/belay/internal/jsonvalue"
	"github.com/belay-k8s/belay/internal/plugin/simulate/crdschema"
	"github.com/belay-k8s/belay/internal/policy"
)

var definitionKind = apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition")

// identity names an object, whichever version it is written in.
type identity struct {
	kind            schema.GroupKind
	namespace, name string
}

func identify(object map[string]any) identity {
	return identity{kindOf(object).GroupKind(), jsonvalue.At[string](object, "metadata", "namespace"), jsonvalue.At[string](object, "metadata", "name")}
}

func kindOf(object map[string]any) schema.GroupVersionKind {
	return (&unstructured.Unstructured{Object: object}).GroupVersionKind()
}

// isManifest tells what someone wrote from what an API server has stored.
func isManifest(object map[string]any) bool {
	return jsonvalue.At[string](object, "metadata", "uid") == ""
}

// files is a source that holds a fixed list of objects.
type files struct {
	byKind      map[schema.GroupKind][]map[string]any
	byName      map[identity]map[string]any
	definitions map[schema.GroupKind]*apiextensionsv1.CustomResourceDefinition
	// namespaced holds the kinds of which some object names a namespace.
	namespaced map[schema.GroupKind]bool
}

// newFiles also learns kinds from the bundle, so that both place an object alike.
func newFiles(stored, bundle []map[string]any, namespace string) *files {
	kinds := survey(slices.Concat(stored, bundle))
	f := indexed(stored, namespace, func(kind schema.GroupVersionKind, _ *files) (Kind, bool) {
		found, known, _ := kinds.kind(context.Background(), kind)
		return found, known
	})
	f.namespaced = kinds.namespaced
	return f
}

// survey finds what objects tell of their kinds. A CRD that cannot be read defines nothing.
func survey(objects []map[string]any) *files {
	f := &files{definitions: map[schema.GroupKind]*apiextensionsv1.CustomResourceDefinition{}, namespaced: map[schema.GroupKind]bool{}}
	for _, object := range objects {
		id := identify(object)
		f.namespaced[id.kind] = f.namespaced[id.kind] || id.namespace != ""
		if id.kind != definitionKind.GroupKind() {
			continue
		}
		if crd, err := crdschema.Parse(object); err == nil {
			f.definitions[schema.GroupKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind}] = crd
		}
	}
	return f
}

// indexed puts each object in its namespace. Of two with one name, the later wins.
func indexed(objects []map[string]any, namespace string, resolve func(schema.GroupVersionKind, *files) (Kind, bool)) *files {
	f := survey(objects)
	f.byKind, f.byName = map[schema.GroupKind][]map[string]any{}, map[identity]map[string]any{}
	for _, object := range slices.Backward(objects) {
		if kind, known := resolve(kindOf(object), f); known {
			object = kind.Place(object, namespace)
		}
		if id := identify(object); id.name != "" && f.byName[id] == nil {
			f.byName[id], f.byKind[id.kind] = object, append(f.byKind[id.kind], object)
		}
	}
	for _, list := range f.byKind {
		slices.Reverse(list)
	}
	return f
}

// Place returns an object in its own namespace, or else in the given one, or in none if the kind has none.
func (k Kind) Place(object map[string]any, namespace string) map[string]any {
	if !k.Namespaced {
		return jsonvalue.With(object, jsonvalue.Without(jsonvalue.At[map[string]any](object, "metadata"), "namespace"), "metadata")
	}
	return jsonvalue.With(object, cmp.Or(identify(object).namespace, namespace, metav1.NamespaceDefault), "metadata", "namespace")
}

// defined finds a kind among the CRDs.
func (f *files) defined(kind schema.GroupVersionKind) (Kind, bool) {
	crd := f.definitions[kind.GroupKind()]
	if crd == nil || !servesVersion(crd, kind.Version) {
		return Kind{}, false
	}
	return Kind{Resource: kind.GroupVersion().WithResource(crd.Spec.Names.Plural), Namespaced: crd.Spec.Scope == apiextensionsv1.NamespaceScoped}, true
}

func servesVersion(crd *apiextensionsv1.CustomResourceDefinition, version string) bool {
	return slices.ContainsFunc(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return v.Name == version && v.Served })
}

func (f *files) definitionOf(resource schema.GroupResource) *apiextensionsv1.CustomResourceDefinition {
	for _, crd := range f.definitions {
		if crd.Spec.Group == resource.Group && crd.Spec.Names.Plural == resource.Resource {
			return crd
		}
	}
	return nil
}

func (f *files) definesResource(resource schema.GroupVersionResource) bool {
	crd := f.definitionOf(resource.GroupResource())
	return crd != nil && servesVersion(crd, resource.Version)
}

func (f *files) kind(_ context.Context, kind schema.GroupVersionKind) (Kind, bool, error) {
	switch {
	case f.definitions[kind.GroupKind()] != nil:
		found, known := f.defined(kind)
		return found, known, nil
	case isBuiltInGroup(kind.Group):
		found, known := builtInKinds()[kind]
		return found, known, nil
	}
	return Kind{Resource: guessResource(kind), Namespaced: f.namespaced[kind.GroupKind()], Guessed: true}, true, nil
}

func (f *files) serves(_ context.Context, resource schema.GroupVersionResource) bool {
	if !isBuiltInGroup(resource.Group) {
		return f.definitionOf(resource.GroupResource()) == nil || f.definesResource(resource)
	}
	for _, kind := range builtInKinds() {
		if kind.Resource == resource {
			return true
		}
	}
	return false
}

func (f *files) definition(_ context.Context, kind schema.GroupVersionKind) (*apiextensionsv1.CustomResourceDefinition, error) {
	return f.definitions[kind.GroupKind()], nil
}

func (f *files) get(_ context.Context, kind schema.GroupVersionKind, namespace, name string) (map[string]any, error) {
	return f.byName[identity{kind.GroupKind(), namespace, name}], nil
}

func (f *files) list(_ context.Context, query policy.Query) ([]map[string]any, error) {
	return f.byKind[query.Kind.GroupKind()], nil
}

func (f *files) allows(_ context.Context, attributes authorizer.Attributes) (bool, error) {
	return false, &UnseenError{What: permissionsOf(attributes)}
}

func permissionsOf(attributes authorizer.Attributes) string {
	return fmt.Sprintf("the permissions of the user %q", attributes.GetUser().GetName())
}
