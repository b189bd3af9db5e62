// Package crdschema prunes, defaults and validates custom resources as the API
// server would, for a CRD that is not installed. The steps are the server's own code.
package crdschema

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel/model"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	metavalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/apiserver/pkg/cel/common"
	"k8s.io/apiserver/pkg/storage/names"
)

// Schema is one version of a CRD. It is safe for concurrent use.
type Schema struct {
	namespaced   bool
	subresources apiextensionsv1.CustomResourceSubresources
	structure    *structural.Structural
	validator    validation.SchemaValidator
	rules        *cel.Validator
}

// Parse reads a CRD.
func Parse(object map[string]any) (*apiextensionsv1.CustomResourceDefinition, error) {
	crd := &apiextensionsv1.CustomResourceDefinition{}
	return crd, runtime.DefaultUnstructuredConverter.FromUnstructured(object, crd)
}

// Compile prepares one version of a CRD, with its CEL rules.
func Compile(crd *apiextensionsv1.CustomResourceDefinition, version string) (*Schema, error) {
	i := slices.IndexFunc(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool {
		return v.Name == version
	})
	if i < 0 || crd.Spec.Versions[i].Schema == nil || crd.Spec.Versions[i].Schema.OpenAPIV3Schema == nil {
		return nil, fmt.Errorf("it has no schema for version %s", version)
	}
	defined := crd.Spec.Versions[i]
	props := &apiextensions.JSONSchemaProps{}
	err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(defined.Schema.OpenAPIV3Schema,
		props, nil)
	if err != nil {
		return nil, err
	}
	structure, err := structural.NewStructural(props)
	if err != nil {
		return nil, err
	}
	if errs := structural.ValidateStructural(field.NewPath("openAPIV3Schema"), structure); len(errs) > 0 {
		return nil, errs.ToAggregate()
	}
	structure = structure.DeepCopy() // It shares its defaults with props, and pruning changes them.
	if err := defaulting.PruneDefaults(structure); err != nil {
		return nil, err
	}
	s := &Schema{
		namespaced: crd.Spec.Scope == apiextensionsv1.NamespaceScoped,
		structure:  structure,
		rules:      cel.NewValidator(structure, true, celconfig.PerCallLimit),
	}
	if defined.Subresources != nil {
		s.subresources = *defined.Subresources
	}
	s.validator, _, err = validation.NewSchemaValidator(props)
	return s, err
}

// HasStatusSubresource reports whether a write to an object leaves its status as it is.
func (s *Schema) HasStatusSubresource() bool { return s.subresources.Status != nil }

// Default returns a pruned and defaulted copy of an object. The errors are its
// unknown fields, and metadata that cannot be read.
func (s *Schema) Default(declared map[string]any) (map[string]any, field.ErrorList) {
	object := runtime.DeepCopyJSON(declared)
	var errs field.ErrorList
	_, _, unknown, err := objectmeta.GetObjectMetaWithOptions(object, objectmeta.ObjectMetaOptions{
		ReturnUnknownFieldPaths: true,
	})
	if err != nil {
		errs = append(errs, field.Invalid(field.NewPath("metadata"), field.OmitValueType{}, err.Error()))
	}
	unknown = append(unknown, pruning.PruneWithOptions(object, s.structure, true, structural.UnknownFieldPathOptions{
		TrackUnknownFieldPaths: true,
	})...)
	defaulting.PruneNonNullableNullsWithoutDefaults(object, s.structure)
	invalid, embedded := objectmeta.CoerceWithOptions(nil, object, s.structure, false, objectmeta.CoerceOptions{
		ReturnUnknownFieldPaths: true,
	})
	if invalid != nil {
		errs = append(errs, invalid)
	}
	for _, path := range append(unknown, embedded...) {
		errs = append(errs, field.Forbidden(field.NewPath(path), "unknown field"))
	}
	defaulting.Default(object, s.structure)
	return object, errs
}

// Validate judges a defaulted object: a create if stored is nil, and otherwise an update.
func (s *Schema) Validate(ctx context.Context, proposed, stored map[string]any) field.ErrorList {
	object := &unstructured.Unstructured{Object: runtime.DeepCopyJSON(proposed)}
	if object.GetName() == "" {
		object.SetName(names.SimpleNameGenerator.GenerateName(object.GetGenerateName()))
	}
	if s.subresources.Status != nil {
		delete(object.Object, "status")
		if status, found := stored["status"]; found {
			object.Object["status"] = status
		}
	}
	errs := metavalidation.ValidateObjectMetaAccessor(object, s.namespaced, metavalidation.NameIsDNSSubdomain,
		field.NewPath("metadata"))

	var old any
	var options []cel.Option
	if stored == nil {
		errs = append(errs, validation.ValidateCustomResource(nil, object.Object, s.validator)...)
	} else {
		// An update may keep a value that a newer schema would refuse.
		unchanged := common.NewCorrelatedObject(object.Object, stored, &model.Structural{Structural: s.structure})
		old = stored
		options = []cel.Option{cel.WithRatcheting(unchanged)}
		errs = append(errs, validation.ValidateCustomResourceUpdate(nil, object.Object, stored, s.validator,
			validation.WithRatcheting(unchanged))...)
	}
	errs = append(errs, s.validateScale(object.Object)...)
	errs = append(errs, objectmeta.Validate(ctx, nil, object.Object, s.structure, false)...)
	if stored == nil || len(listtype.ValidateListSetsAndMaps(nil, s.structure, stored)) == 0 {
		errs = append(errs, listtype.ValidateListSetsAndMaps(nil, s.structure, object.Object)...)
	}
	if s.rules == nil {
		return errs
	}
	if slices.ContainsFunc(errs, blocksRules) {
		return append(errs, field.Invalid(field.NewPath("x-kubernetes-validations"), field.OmitValueType{},
			"not run until the other errors are mended"))
	}
	broken, _ := s.rules.Validate(ctx, nil, s.structure, object.Object, old, celconfig.RuntimeCELCostBudget, options...)
	return append(errs, broken...)
}

// validateScale checks that the replica counts of a scalable resource fit the int32 of /scale.
func (s *Schema) validateScale(object map[string]any) field.ErrorList {
	scale := s.subresources.Scale
	if scale == nil {
		return nil
	}
	var errs field.ErrorList
	for _, path := range []string{scale.SpecReplicasPath, scale.StatusReplicasPath} {
		path = strings.TrimPrefix(path, ".")
		replicas, _, err := unstructured.NestedInt64(object, strings.Split(path, ".")...)
		if err != nil || replicas < 0 || replicas > math.MaxInt32 {
			errs = append(errs, field.Invalid(field.NewPath(path), field.OmitValueType{},
				"should be a non-negative 32-bit integer"))
		}
	}
	return errs
}

// blocksRules is true of the errors after which the API server runs no CEL rule.
func blocksRules(err *field.Error) bool {
	return slices.Contains([]field.ErrorType{
		field.ErrorTypeNotSupported, field.ErrorTypeRequired, field.ErrorTypeTooLong, field.ErrorTypeTooMany,
		field.ErrorTypeTypeInvalid,
	}, err.Type)
}
