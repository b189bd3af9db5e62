package check

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/storage/names"

	"github.com/belay-k8s/belay/api/v1alpha1"
	"github.com/belay-k8s/belay/internal/jsonvalue"
	"github.com/belay-k8s/belay/internal/plugin/simulate"
)

// validateMetadata runs the part of the API server's validation that all kinds share.
func validateMetadata(declared map[string]any, kind simulate.Kind) error {
	object := &unstructured.Unstructured{Object: declared}
	if object.GetName() == "" {
		object.Object = jsonvalue.With(declared, names.SimpleNameGenerator.GenerateName(object.GetGenerateName()),
			"metadata", "name")
	}
	return validation.ValidateObjectMetaAccessor(object, kind.Namespaced, nameRule(kind.Resource.GroupResource()),
		field.NewPath("metadata")).ToAggregate()
}

// validateTemplateMetadata validates the labels and annotations that a Pod or claim has from its template.
func validateTemplateMetadata(declared map[string]any) error {
	object := &unstructured.Unstructured{Object: declared}
	metadata := field.NewPath("metadata")
	return slices.Concat(metavalidation.ValidateLabels(object.GetLabels(), metadata.Child("labels")),
		validation.ValidateAnnotations(object.GetAnnotations(), metadata.Child("annotations"))).ToAggregate()
}

// nameRule returns the rule for a resource's names, or the loosest rule if its own is not known here.
func nameRule(resource schema.GroupResource) validation.ValidateNameFunc {
	switch name := resource.String(); {
	case name == "namespaces" || name == "services":
		return validation.NameIsDNSLabel
	case name != "events" && name != "ipaddresses.networking.k8s.io" &&
		slices.Contains([]string{"", "apps", "autoscaling", "batch", "networking.k8s.io", v1alpha1.GroupVersion.Group},
			resource.Group):
		return validation.NameIsDNSSubdomain
	}
	return func(name string, _ bool) []string { return content.IsPathSegmentName(name) }
}
