package policy

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apiserver/pkg/authorization/authorizer"
)

// A Cluster is what policies can read beside the request. Any field may be left out: a policy that needs a
// missing reader errs.
type Cluster struct {
	Namespaces Namespaces
	Objects    Objects
	Parents    Parents
	Schemas    Schemas
	Authorizer authorizer.UnconditionalAuthorizer
	// Serves says whether a version of a resource exists, and so is equivalent to its other versions. By
	// default all do.
	Serves func(schema.GroupVersionResource) bool
	// ExemptNamespaces are those, beside belay-system, to which no policy applies.
	ExemptNamespaces []string
	// Now is the time by which exceptions expire. The default is time.Now.
	Now func() time.Time
}

var errNoReader = errors.New("cannot be read here")

// Namespaces reads the namespace of a request.
type Namespaces interface {
	Namespace(ctx context.Context, name string) (*corev1.Namespace, error)
}

// Objects reads parameters and lookups.
type Objects interface {
	Namespaced(kind schema.GroupVersionKind) (bool, error)
	// Find returns no error, and no objects, if none match.
	Find(ctx context.Context, query Query) ([]map[string]any, error)
}

// A Query selects objects of one kind.
type Query struct {
	Kind schema.GroupVersionKind
	// Namespace and Name are empty to select any.
	Namespace, Name string
	// Selector is never nil.
	Selector labels.Selector
	// MetadataOnly asks for nothing but apiVersion, kind and metadata.
	MetadataOnly bool
}

// A QueryKey is a Query in comparable form.
type QueryKey struct {
	Kind                      schema.GroupVersionKind
	Namespace, Name, Selector string
	MetadataOnly              bool
}

// Key returns the same key for queries that select the same objects in the same way.
func (q Query) Key() QueryKey {
	return QueryKey{q.Kind, q.Namespace, q.Name, q.Selector.String(), q.MetadataOnly}
}

// Parents reads the object behind a /scale request. Its metadata is enough, unless a lock's match
// conditions read more.
type Parents interface {
	Parent(ctx context.Context, resource schema.GroupVersionResource, namespace, name string) (map[string]any, error)
	// ReplicasPath returns the field of the object that /scale sets.
	ReplicasPath(ctx context.Context, resource schema.GroupVersionResource) ([]string, error)
}

// Schemas tells an ApplyConfiguration how the lists of a kind merge.
type Schemas interface {
	// GetTypeConverter returns nil for a kind that it does not know.
	GetTypeConverter(kind schema.GroupVersionKind) managedfields.TypeConverter
}

func (c *Cluster) now() time.Time {
	if c.Now == nil {
		return time.Now()
	}
	return c.Now()
}
