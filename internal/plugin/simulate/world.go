package simulate

import (
	"context"
	"errors"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/belay-k8s/belay/internal/jsonvalue"
	"github.com/belay-k8s/belay/internal/plugin/memo"
	"github.com/belay-k8s/belay/internal/policy"
)

var namespaceKind = corev1.SchemeGroupVersion.WithKind("Namespace")

// A source is a cluster, or files that stand for one. A kind that it lacks has no objects.
type source interface {
	kind(ctx context.Context, kind schema.GroupVersionKind) (found Kind, served bool, err error)
	// serves is true in doubt.
	serves(ctx context.Context, resource schema.GroupVersionResource) bool
	// definition returns nil for a kind that is built in, or whose schema is not to be had.
	definition(ctx context.Context, kind schema.GroupVersionKind) (*apiextensionsv1.CustomResourceDefinition, error)
	// get returns nil if there is no such object, and another version of it if that is all there is.
	get(ctx context.Context, kind schema.GroupVersionKind, namespace, name string) (map[string]any, error)
	// list may return more than the query selects.
	list(ctx context.Context, query policy.Query) ([]map[string]any, error)
	allows(ctx context.Context, attributes authorizer.Attributes) (bool, error)
}

// A world is a source with a bundle laid over it.
type world struct {
	source       source
	bundle       *files
	fieldManager string

	found      memo.Map[queryKey, []map[string]any]
	namespaces memo.Map[string, *corev1.Namespace]
	shapes     memo.Map[schema.GroupVersionKind, *shape]

	mu     sync.Mutex
	unseen map[string]bool
}

func newWorld(ctx context.Context, from source, options Options) *world {
	w := &world{source: from, fieldManager: options.FieldManager, unseen: map[string]bool{}}
	w.bundle = indexed(options.Bundle, options.Namespace, func(kind schema.GroupVersionKind, own *files) (Kind, bool) {
		if found, defined := own.defined(kind); defined {
			return found, true
		}
		found, served, _ := from.kind(ctx, kind) // A failure shows when the object itself is judged.
		return found, served
	})
	return w
}

// note remembers what an error says could not be seen, and returns the error.
func (w *world) note(err error) error {
	if unseen, ok := errors.AsType[*UnseenError](err); ok {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.unseen[unseen.What] = true
	}
	return err
}

// Kind finds the resource of a kind that the bundle or the cluster defines.
func (w *world) Kind(ctx context.Context, kind schema.GroupVersionKind) (found Kind, known bool, err error) {
	if w.bundle.definitions[kind.GroupKind()] != nil {
		found, known = w.bundle.defined(kind)
		return found, known, nil
	}
	return w.source.kind(ctx, kind)
}

// Stored returns an object as the cluster has it, or nil. Where only an API server could convert it, it is
// in another version. It may fail with an *UnseenError.
func (w *world) Stored(ctx context.Context, kind schema.GroupVersionKind, namespace, name string) (map[string]any, error) {
	if name == "" {
		return nil, nil
	}
	object, err := w.source.get(ctx, kind, namespace, name)
	if errors.As(err, new(*UnseenError)) && namespace != "" {
		if home, err := w.source.get(ctx, namespaceKind, "", namespace); home == nil && err == nil {
			return nil, nil
		}
	}
	if crd := w.bundle.definitions[kind.GroupKind()]; object != nil && crd != nil &&
		(crd.Spec.Conversion == nil || crd.Spec.Conversion.Strategy != apiextensionsv1.WebhookConverter) {
		object = jsonvalue.With(object, kind.GroupVersion().String(), "apiVersion") // That is all that such a conversion does.
	}
	return object, w.note(err)
}

// findStored returns what the cluster has and the bundle does not replace.
func (w *world) findStored(ctx context.Context, query policy.Query) ([]map[string]any, error) {
	objects, err := w.source.list(ctx, query)
	return slices.DeleteFunc(slices.Clone(objects), func(object map[string]any) bool { return w.bundle.byName[identify(object)] != nil }), w.note(err)
}

type queryKey struct {
	kind                      schema.GroupVersionKind
	namespace, name, selector string
	metadataOnly              bool
}

func (w *world) find(ctx context.Context, query policy.Query) ([]map[string]any, error) {
	return w.found.Get(queryKey{query.Kind, query.Namespace, query.Name, query.Selector.String(), query.MetadataOnly}, func() ([]map[string]any, error) {
		objects, err := w.findStored(ctx, query)
		if err != nil {
			return nil, err
		}
		objects = append(objects, w.bundle.byKind[query.Kind.GroupKind()]...)
		for i, object := range objects {
			if isManifest(object) {
				if objects[i], err = w.Default(ctx, object); err != nil {
					return nil, err
				}
			}
		}
		return policy.NewSnapshot(objects...).Find(ctx, query)
	})
}

// Namespace returns a namespace as it will be. It takes one that is nowhere to have only the label that every namespace has.
func (w *world) Namespace(ctx context.Context, name string) (*corev1.Namespace, error) {
	return w.namespaces.Get(name, func() (*corev1.Namespace, error) {
		object := w.bundle.byName[identity{kind: namespaceKind.GroupKind(), name: name}]
		if object == nil || w.fieldManager != "" {
			stored, err := w.Stored(ctx, namespaceKind, "", name)
			switch {
			case object == nil && err != nil:
				return nil, err
			case object == nil:
				object = stored
			case stored != nil:
				if object, _, err = w.Apply(ctx, object, stored); err != nil {
					return nil, err
				}
			}
		}
		return policy.NewSnapshot(object).Namespace(ctx, name)
	})
}
