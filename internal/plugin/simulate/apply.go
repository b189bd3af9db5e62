package simulate

import (
	"cmp"
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured/unstructuredscheme"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"

	"github.com/belay-k8s/belay/internal/install"
	"github.com/belay-k8s/belay/internal/jsonvalue"
)

// Apply returns the two objects that admission sees when a manifest is applied, with their defaults. For a create,
// stored is nil. If stored came from an API server, the manifest is merged into it as by a forced server-side apply.
// If stored is an earlier manifest, the new one replaces it.
func (c *projectedCluster) Apply(
	ctx context.Context, declared, stored map[string]any,
) (object, old map[string]any, err error) {
	object = declared
	if stored != nil {
		if old, err = c.Default(ctx, stored); err != nil {
			return nil, nil, err
		}
	}
	if stored != nil && !isManifest(stored) {
		s, err := c.schemaOf(ctx, jsonvalue.KindOf(declared))
		if err != nil {
			return nil, nil, err
		}
		converter := s.converter()
		if converter == nil {
			converter = managedfields.NewDeducedTypeConverter()
		}
		if object, err = merge(converter, declared, old, cmp.Or(c.fieldManager, install.FieldManager)); err != nil {
			return nil, nil, fmt.Errorf("merging it with the stored object: %w", err)
		}
	}
	object, err = c.Default(ctx, object)
	if status, has := old["status"]; has && err == nil && declared["status"] == nil {
		object = jsonvalue.With(object, status, "status")
	}
	return object, old, err
}

func merge(
	converter managedfields.TypeConverter, declared, stored map[string]any, manager string,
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
		&unstructured.Unstructured{Object: runtime.DeepCopyJSON(declared)}, manager, true)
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
