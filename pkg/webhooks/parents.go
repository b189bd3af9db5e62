package webhooks

import (
	"context"
	"fmt"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// +kubebuilder:rbac:groups="",resources=pods;replicationcontrollers,verbs=get
// +kubebuilder:rbac:groups=apps,resources=deployments;replicasets;statefulsets,verbs=get
// +kubebuilder:rbac:groups=apiextensions.k8s.io,resources=customresourcedefinitions,verbs=get

// parents reads the objects behind the subresources whose reviews do not carry them. It reads live, so that
// a lock holds from the moment it is written, and no memory goes to objects that nobody scales.
type parents struct {
	reader client.Reader
	mapper meta.RESTMapper
}

func (p parents) get(
	ctx context.Context, resource schema.GroupVersionResource, namespace, name string, into client.Object,
) error {
	kind, err := p.mapper.KindFor(resource)
	if err != nil {
		return err
	}
	into.GetObjectKind().SetGroupVersionKind(kind)
	return p.reader.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, into)
}

// Parent returns the whole object, for a policy's lock.
func (p parents) Parent(
	ctx context.Context, resource schema.GroupVersionResource, namespace, name string,
) (map[string]any, error) {
	var parent unstructured.Unstructured
	err := p.get(ctx, resource, namespace, name, &parent)
	return parent.Object, err
}

// ReplicasPath returns the field of the parent that a write to its /scale sets.
func (p parents) ReplicasPath(ctx context.Context, resource schema.GroupVersionResource) ([]string, error) {
	usual := []string{"spec", "replicas"}
	if !strings.Contains(resource.Group, ".") {
		return usual, nil // A custom resource's group has a dot.
	}
	found := &unstructured.Unstructured{}
	found.SetGroupVersionKind(apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition"))
	if err := p.reader.Get(ctx, client.ObjectKey{Name: resource.GroupResource().String()}, found); err != nil {
		return usual, client.IgnoreNotFound(err)
	}
	var definition apiextensionsv1.CustomResourceDefinition
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(found.Object, &definition); err != nil {
		return nil, fmt.Errorf("reading the definition of %s: %w", resource.GroupResource().String(), err)
	}
	for _, version := range definition.Spec.Versions {
		if version.Name == resource.Version && version.Subresources != nil && version.Subresources.Scale != nil {
			return strings.Split(strings.TrimPrefix(version.Subresources.Scale.SpecReplicasPath, "."), "."), nil
		}
	}
	return usual, nil
}

// metadataObject returns an object that has only the given annotations.
func metadataObject(annotations map[string]string) map[string]any {
	object := &unstructured.Unstructured{Object: map[string]any{}}
	object.SetAnnotations(annotations)
	return object.Object
}
