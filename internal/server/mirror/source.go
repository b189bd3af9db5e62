package mirror

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

// Resource is the reading half of a typed, dynamic or metadata client for one resource.
type Resource[List runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (List, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// Filter keeps a Mirror to some of a resource's objects. The API server applies it.
type Filter struct {
	Name string
}

func (f Filter) apply(options metav1.ListOptions) metav1.ListOptions {
	if f.Name != "" {
		options.FieldSelector = fields.OneTermEqualSelector("metadata.name", f.Name).String()
	}
	return options
}

// Source lists and watches a resource.
func Source[List runtime.Object](resource Resource[List], filter Filter) cache.ListerWatcherWithContext {
	return &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return resource.List(ctx, filter.apply(options))
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return resource.Watch(ctx, filter.apply(options))
		},
	}
}

// Typed returns a Mirror of objects as their Go type T, after trim, which halves their size. It calls notify, if that
// is set, after any change to the objects or to Err.
func Typed[T any, List runtime.Object](name string, resource Resource[List], filter Filter, notify func()) *Mirror[*T] {
	return New(Config[*T]{
		Name:   name,
		Source: Source(resource, filter),
		Convert: func(object runtime.Object) (*T, error) {
			trim(object)
			if typed, ok := any(object).(*T); ok {
				return typed, nil
			}
			typed := new(T)
			return typed, runtime.DefaultUnstructuredConverter.FromUnstructured(
				object.(*unstructured.Unstructured).Object, typed)
		},
		OnChange:    notify,
		OnErrChange: notify,
	})
}

// trim removes managedFields and kubectl's copy of the object.
func trim(object runtime.Object) {
	accessor, err := meta.Accessor(object)
	if err != nil {
		return
	}
	accessor.SetManagedFields(nil)
	if annotations := accessor.GetAnnotations(); annotations[corev1.LastAppliedConfigAnnotation] != "" {
		delete(annotations, corev1.LastAppliedConfigAnnotation)
		accessor.SetAnnotations(annotations)
	}
}
