package policy

import (
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apiserver/pkg/authorization/authorizer"
)

// AccessReviewSpec writes the question that a policy puts to Cluster.Authorizer as a SubjectAccessReview.
// A selector that did not parse is left out, which asks for more.
func AccessReviewSpec(a authorizer.Attributes) authorizationv1.SubjectAccessReviewSpec {
	user := a.GetUser()
	spec := authorizationv1.SubjectAccessReviewSpec{
		User: user.GetName(), UID: user.GetUID(), Groups: user.GetGroups(),
		Extra: map[string]authorizationv1.ExtraValue{},
	}
	for key, values := range user.GetExtra() {
		spec.Extra[key] = values
	}
	if !a.IsResourceRequest() {
		spec.NonResourceAttributes = &authorizationv1.NonResourceAttributes{Verb: a.GetVerb(), Path: a.GetPath()}
		return spec
	}
	spec.ResourceAttributes = &authorizationv1.ResourceAttributes{
		Verb: a.GetVerb(), Group: a.GetAPIGroup(), Version: a.GetAPIVersion(), Resource: a.GetResource(),
		Subresource: a.GetSubresource(),
		Namespace:   a.GetNamespace(), Name: a.GetName(),
	}
	if required, _ := a.GetFieldSelector(); len(required) > 0 {
		spec.ResourceAttributes.FieldSelector = &authorizationv1.FieldSelectorAttributes{
			RawSelector: fieldSelector(required),
		}
	}
	if required, _ := a.GetLabelSelector(); len(required) > 0 {
		spec.ResourceAttributes.LabelSelector = &authorizationv1.LabelSelectorAttributes{RawSelector: required.String()}
	}
	return spec
}

func fieldSelector(required fields.Requirements) string {
	var terms []fields.Selector
	for _, r := range required {
		term := fields.OneTermEqualSelector
		if r.Operator == selection.NotEquals {
			term = fields.OneTermNotEqualSelector
		}
		terms = append(terms, term(r.Field, r.Value))
	}
	return fields.AndSelectors(terms...).String()
}
