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

// A source is a live cluster, or files that stand for one. A kind that it does not serve has no objects.
type source interface {
	kind(ctx context.Context, kind schema.GroupVersionKind) (found Kind, served bool, err error)
	// serves returns true if it cannot tell.
	serves(ctx context.Context, resource schema.GroupVersionResource) bool
	// crd returns nil for a built-in kind, and if the schema cannot be read.
	crd(ctx context.Context, kind schema.GroupVersionKind) (*apiextensionsv1.CustomResourceDefinition, error)
	// get returns nil if there is no such object, and another version of it if the given one is not served.
	get(ctx context.Context, kind schema.GroupVersionKind, namespace, name string) (map[string]any, error)
	// list may return more than the query selects.
	list(ctx context.Context, query policy.Query) ([]map[string]any, error)
	allows(ctx context.Context, attributes authorizer.Attributes) (bool, error)
}

// A projectedCluster is the cluster as it will be once the bundle is applied.
type projectedCluster struct {
	source       source
	bundle       *objectSet
	fieldManager string

	found      memo.Map[policy.QueryKey, []map[string]any]
	namespaces memo.Map[string, *corev1.Namespace]
	schemas    memo.Map[schema.GroupVersionKind, *kindSchema]

	mu     sync.Mutex
	unseen map[string]bool
}

func newProjectedCluster(ctx context.Context, from source, options Options) *projectedCluster {
	c := &projectedCluster{
		source: from, bundle: newObjectSet(options.Bundle), fieldManager: options.FieldManager,
		unseen: map[string]bool{},
	}
	c.bundle.fill(ctx, options.Bundle, options.Namespace,
		func(ctx context.Context, kind schema.GroupVersionKind) (Kind, bool, error) {
			if found, defined := c.bundle.defined(kind); defined {
				return found, true, nil
			}
			return from.kind(ctx, kind)
		})
	return c
}

// recordUnseen remembers an *UnseenError for Judge.Unseen. It returns its argument.
func (c *projectedCluster) recordUnseen(err error) error {
	if unseen, ok := errors.AsType[*UnseenError](err); ok {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.unseen[unseen.What] = true
	}
	return err
}

// Kind finds the resource of a kind that the bundle or the cluster defines.
func (c *projectedCluster) Kind(ctx context.Context, kind schema.GroupVersionKind) (found Kind, known bool, err error) {
	if c.bundle.crds[kind.GroupKind()] != nil {
		found, known = c.bundle.defined(kind)
		return found, known, nil
	}
	return c.source.kind(ctx, kind)
}

// Stored returns an object as the cluster has it, or nil. It returns another version if only an API server could
// convert the object. It may fail with an *UnseenError.
func (c *projectedCluster) Stored(
	ctx context.Context, kind schema.GroupVersionKind, namespace, name string,
) (map[string]any, error) {
	if name == "" {
		return nil, nil
	}
	object, err := c.source.get(ctx, kind, namespace, name)
	if errors.As(err, new(*UnseenError)) && namespace != "" {
		// Nobody has permissions in a namespace that does not exist yet, but it holds no objects either.
		if found, err := c.source.get(ctx, namespaceKind, "", namespace); found == nil && err == nil {
			return nil, nil
		}
	}
	crd := c.bundle.crds[kind.GroupKind()]
	if object != nil && crd != nil &&
		(crd.Spec.Conversion == nil || crd.Spec.Conversion.Strategy != apiextensionsv1.WebhookConverter) {
		// Without a webhook, conversion does no more.
		object = jsonvalue.With(object, kind.GroupVersion().String(), "apiVersion")
	}
	return object, c.recordUnseen(err)
}

// findStored returns what the cluster has and the bundle does not replace.
func (c *projectedCluster) findStored(ctx context.Context, query policy.Query) ([]map[string]any, error) {
	objects, err := c.source.list(ctx, query)
	return slices.DeleteFunc(slices.Clone(objects), func(object map[string]any) bool {
		return c.bundle.byName[identify(object)] != nil
	}), c.recordUnseen(err)
}

func (c *projectedCluster) find(ctx context.Context, query policy.Query) ([]map[string]any, error) {
	return c.found.Get(query.Key(), func() ([]map[string]any, error) {
		objects, err := c.findStored(ctx, query)
		if err != nil {
			return nil, err
		}
		objects = append(objects, c.bundle.byKind[query.Kind.GroupKind()]...)
		for i, object := range objects {
			if isManifest(object) {
				if objects[i], err = c.Default(ctx, object); err != nil {
					return nil, err
				}
			}
		}
		return policy.NewSnapshot(objects...).Find(ctx, query)
	})
}

// Namespace returns a namespace as it will be. One that is in neither the cluster nor the bundle gets only the label
// with its name.
func (c *projectedCluster) Namespace(ctx context.Context, name string) (*corev1.Namespace, error) {
	return c.namespaces.Get(name, func() (*corev1.Namespace, error) {
		object := c.bundle.byName[identity{kind: namespaceKind.GroupKind(), name: name}]
		if object == nil || c.fieldManager != "" {
			stored, err := c.Stored(ctx, namespaceKind, "", name)
			switch {
			case object == nil && err != nil:
				return nil, err
			case object == nil:
				object = stored
			case stored != nil:
				if object, _, err = c.Apply(ctx, object, stored); err != nil {
					return nil, err
				}
			}
		}
		return policy.NewSnapshot(object).Namespace(ctx, name)
	})
}
