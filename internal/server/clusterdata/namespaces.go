package clusterdata

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"

	"github.com/belay-k8s/belay/internal/server/mirror"
)

// +kubebuilder:rbac:groups="",resources=namespaces,verbs=get;list;watch

// Namespaces serves namespace selectors and namespaceObject.
type Namespaces struct {
	*mirror.Mirror[*corev1.Namespace]
	live dynamic.ResourceInterface
}

// NewNamespaces returns a mirror of all namespaces, for the caller to Run.
func NewNamespaces(clients Clients, onChange func()) *Namespaces {
	live := clients.Dynamic.Resource(corev1.SchemeGroupVersion.WithResource("namespaces"))
	return &Namespaces{live: live, Mirror: mirror.New(mirror.Config[*corev1.Namespace]{
		Name:     "namespaces",
		Source:   mirror.Source(live, mirror.Filter{}),
		Convert:  asNamespace,
		OnChange: onChange,
	})}
}

// Namespace returns a namespace, read live if it is so new that the mirror lacks it.
func (n *Namespaces) Namespace(ctx context.Context, name string) (*corev1.Namespace, error) {
	if namespace, ok := n.Get("", name); ok && n.Err() == nil {
		return namespace, nil
	}
	object, err := n.live.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return asNamespace(object)
}

func asNamespace(object runtime.Object) (*corev1.Namespace, error) {
	namespace := &corev1.Namespace{}
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.(*unstructured.Unstructured).Object, namespace)
	namespace.ManagedFields = nil
	return namespace, err
}
