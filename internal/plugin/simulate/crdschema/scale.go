package crdschema

import (
	"math"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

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
			errs = append(errs, field.Invalid(field.NewPath(path), field.OmitValueType{}, "should be a non-negative 32-bit integer"))
		}
	}
	return errs
}
