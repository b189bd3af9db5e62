package simulate

import (
	"context"
	"errors"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured/unstructuredscheme"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/belay-k8s/belay/internal/jsonvalue"
	"github.com/belay-k8s/belay/internal/plugin/kube"
)

// A Merge works out what a write makes of a stored object.
type Merge func(stored map[string]any) (map[string]any, error)

// Write returns the two objects that admission sees when a manifest is written, with their defaults. For a create,
// stored is nil. If stored is an earlier manifest, the new one replaces it. Otherwise merge combines them.
func (c *Cluster) Write(
	ctx context.Context, declared, stored map[string]any, merge Merge,
) (object, old map[string]any, err error) {
	object = declared
	if stored != nil {
		if old, err = c.Default(ctx, stored); err != nil {
			return nil, nil, err
		}
	}
	if stored != nil && !IsManifest(stored) {
		if object, err = merge(old); err != nil {
			return nil, old, err
		}
	}
	object, err = c.Default(ctx, object)
	if status, has := old["status"]; has && err == nil && declared["status"] == nil {
		object = jsonvalue.With(object, status, "status")
	}
	return object, old, err
}

// Apply merges a manifest into a stored object with the API server's own field manager, and fails as the API server
// would. It sets no defaults.
func (c *Cluster) Apply(
	ctx context.Context, declared, stored map[string]any, write kube.Write,
) (map[string]any, error) {
	s, err := c.schemaOf(ctx, jsonvalue.KindOf(declared))
	if err != nil {
		return nil, err
	}
	converter := s.converter()
	if converter == nil {
		converter = managedfields.NewDeducedTypeConverter()
	}
	if s.custom == nil || s.custom.HasStatusSubresource() {
		declared = jsonvalue.Without(declared, "status")
	}
	// kubectl hides managedFields from an export. Who owns a field is then unknown, and so is any conflict.
	write.Force = write.Force || jsonvalue.At[any](stored, "metadata", "managedFields") == nil
	merged, err := apply(converter, declared, stored, write)
	if err != nil && kube.CauseOf(err) == kube.NoAnswer {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	return merged, err
}

// ApplyFaults returns what a server-side apply refuses in a manifest though a create would take it, such as two items
// of a list with one key.
func ApplyFaults(declared map[string]any) error {
	if !scheme.Scheme.Recognizes(jsonvalue.KindOf(declared)) {
		// A custom resource's schema refuses those either way, except in the metadata, which is that of any kind.
		declared = map[string]any{"apiVersion": "v1", "kind": "ConfigMap", "metadata": declared["metadata"]}
	}
	if _, err := builtInConverter().ObjectToTyped(&unstructured.Unstructured{Object: declared}); err != nil {
		return errors.New(strings.TrimPrefix(strings.ReplaceAll(err.Error(), "\n  ", "\n"), "errors:\n"))
	}
	return nil
}

func apply(
	converter managedfields.TypeConverter, declared, stored map[string]any, write kube.Write,
) (map[string]any, error) {
	kind := jsonvalue.KindOf(declared)
	fields, err := managedfields.NewDefaultCRDFieldManager(converter, sameVersion{},
		unstructuredscheme.NewUnstructuredDefaulter(),
		unstructuredscheme.NewUnstructuredCreator(), kind, kind.GroupVersion(), "", nil)
	if err != nil {
		return nil, err
	}
	merged, err := fields.Apply(
		&unstructured.Unstructured{Object: runtime.DeepCopyJSON(stored)},
		&unstructured.Unstructured{Object: runtime.DeepCopyJSON(declared)}, write.Manager, write.Force)
	if err != nil {
		return nil, err
	}
	return merged.(*unstructured.Unstructured).Object, nil
}

// sameVersion refuses to convert, so the field manager drops the owners that it has recorded in another version.
type sameVersion struct{ runtime.ObjectConvertor }

func (sameVersion) ConvertToVersion(object runtime.Object, target runtime.GroupVersioner) (runtime.Object, error) {
	kind := object.GetObjectKind().GroupVersionKind()
	if wanted, ok := target.KindForGroupVersionKinds([]schema.GroupVersionKind{kind}); !ok || wanted != kind {
		return nil, runtime.NewNotRegisteredGVKErrForTarget("", kind, target)
	}
	return object, nil
}
