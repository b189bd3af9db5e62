package bundle

import (
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"
)

// An Identity names an object in a cluster, whichever version it is written in.
type Identity struct {
	Kind            schema.GroupKind
	Namespace, Name string
}

// IdentityOf returns the identity of an object.
func IdentityOf(object *unstructured.Unstructured) Identity {
	return Identity{object.GroupVersionKind().GroupKind(), object.GetNamespace(), object.GetName()}
}

func (id Identity) String() string {
	return id.Kind.Kind + " " + cache.NewObjectName(id.Namespace, id.Name).String()
}

// Declarations finds objects that a bundle declares twice.
type Declarations map[Identity]Source

// Add returns an *InputError if the identity has been added before.
func (d Declarations) Add(id Identity, source Source) error {
	if id.Name == "" {
		return nil // generateName gives each its own name
	}
	if first, found := d[id]; found {
		return &InputError{Source: source, Err: fmt.Errorf("%s is declared twice: first at %s", id, first)}
	}
	d[id] = source
	return nil
}
