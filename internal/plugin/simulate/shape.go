package simulate

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/client-go/applyconfigurations"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/kube-openapi/pkg/validation/spec"
	strictjson "sigs.k8s.io/json"

	"github.com/belay-k8s/belay/internal/plugin/simulate/crdschema"
	"github.com/belay-k8s/belay/internal/policy/defaults"
)

// A shape is what is known here of a kind's fields.
type shape struct {
	// custom is nil for a kind that has no usable CRD.
	custom    *crdschema.Schema
	converter func() managedfields.TypeConverter
}

var builtInConverter = sync.OnceValue(func() managedfields.TypeConverter { return applyconfigurations.NewTypeConverter(scheme.Scheme) })

func (w *world) shapeOf(ctx context.Context, kind schema.GroupVersionKind) (*shape, error) {
	return w.shapes.Get(kind, func() (s *shape, err error) {
		if scheme.Scheme.Recognizes(kind) {
			return &shape{converter: builtInConverter}, nil
		}
		s = &shape{converter: managedfields.NewDeducedTypeConverter}
		crd := w.bundle.definitions[kind.GroupKind()]
		if crd == nil {
			if crd, err = w.source.definition(ctx, kind); crd == nil {
				return s, err
			}
		}
		if custom, err := crdschema.Compile(crd, kind.Version); err == nil {
			s.custom, s.converter = custom, sync.OnceValue(func() managedfields.TypeConverter { return converterOf(crd, kind) })
		}
		return s, nil
	})
}

// converterOf returns nil for a schema that says nothing sound of how lists merge.
func converterOf(crd *apiextensionsv1.CustomResourceDefinition, kind schema.GroupVersionKind) managedfields.TypeConverter {
	i := slices.IndexFunc(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return v.Name == kind.Version })
	root := &spec.Schema{}
	if text, err := json.Marshal(crd.Spec.Versions[i].Schema.OpenAPIV3Schema); err != nil || json.Unmarshal(text, root) != nil {
		return nil
	}
	metadata := new(spec.Schema).Typed("object", "")
	metadata.AddExtension("x-kubernetes-preserve-unknown-fields", true)
	root.SetProperty("metadata", *metadata).SetProperty("apiVersion", *spec.StringProperty()).SetProperty("kind", *spec.StringProperty())
	root.AddExtension("x-kubernetes-group-version-kind", []any{map[string]any{"group": kind.Group, "version": kind.Version, "kind": kind.Kind}})
	converter, _ := managedfields.NewTypeConverter(map[string]*spec.Schema{kind.Kind: root}, false)
	return converter
}

// Default returns an object with those of its defaults that are known here: see Knows.
func (w *world) Default(ctx context.Context, object map[string]any) (map[string]any, error) {
	s, err := w.shapeOf(ctx, kindOf(object))
	switch {
	case err != nil:
		return nil, err
	case s.custom != nil:
		object, _ = s.custom.Default(object)
		return object, nil
	}
	return defaults.Apply(object), nil
}

// Knows reports whether Default has all of a kind's defaults, and whether Faults has its fields.
func (w *world) Knows(ctx context.Context, kind schema.GroupVersionKind) (itsDefaults, itsFields bool) {
	s, err := w.shapeOf(ctx, kind)
	if err == nil && s.custom != nil || kind == policyKind || kind == exceptionKind {
		return true, true
	}
	return defaults.Covers(kind.GroupKind()), scheme.Scheme.Recognizes(kind) || kind == definitionKind
}

// Faults returns a manifest's unknown fields and wrong types, and what keeps a policy from compiling.
// The text may quote the object.
func (w *world) Faults(ctx context.Context, declared map[string]any) error {
	kind := kindOf(declared)
	if _, err := Vet(declared); err != nil {
		return err
	}
	if typed, err := scheme.Scheme.New(kind); err == nil {
		return decodeStrictly(declared, typed)
	}
	if kind == definitionKind {
		return decodeStrictly(declared, &apiextensionsv1.CustomResourceDefinition{})
	}
	if s, _ := w.shapeOf(ctx, kind); s != nil && s.custom != nil {
		_, faults := s.custom.Default(declared)
		return joined(faults)
	}
	return nil
}

// SchemaFaults returns what a custom resource's CRD, CEL rules included, says to a defaulted write.
func (w *world) SchemaFaults(ctx context.Context, object, old map[string]any) error {
	if s, _ := w.shapeOf(ctx, kindOf(object)); s != nil && s.custom != nil {
		return joined(s.custom.Validate(ctx, object, old))
	}
	return nil
}

// decodeStrictly goes through text, since only that decoder names the field that has a wrong type.
func decodeStrictly(object map[string]any, into any) error {
	text, err := json.Marshal(object)
	if err != nil {
		return err
	}
	unknown, err := strictjson.UnmarshalStrict(text, into)
	return errors.Join(append(unknown, err)...)
}
