// Package access asks the API server what a user may do.
//
// k8s.io/apiserver has such an authorizer, but importing it links gRPC, whose debug pages run templates. The linker
// must then keep every method of every type, which makes the server two thirds larger.
package access

import (
	"context"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/selection"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	authorizationclient "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"k8s.io/client-go/util/retry"
)

// An Authorizer asks each time, so that a grant or a revocation holds at once.
type Authorizer struct {
	Reviews authorizationclient.SubjectAccessReviewInterface
}

// Authorize tries three times while the fault may pass.
func (a Authorizer) Authorize(ctx context.Context, attributes authorizer.Attributes) (authorizer.Decision, string, error) {
	var answer *authorizationv1.SubjectAccessReview
	err := retry.OnError(wait.Backoff{Duration: 100 * time.Millisecond, Factor: 2, Steps: 3}, mayPass, func() (err error) {
		answer, err = a.Reviews.Create(ctx, &authorizationv1.SubjectAccessReview{Spec: Question(attributes)}, metav1.CreateOptions{})
		return err
	})
	switch {
	case err != nil:
		return authorizer.DecisionNoOpinion, "", err
	case answer.Status.Denied:
		return authorizer.DecisionDeny, answer.Status.Reason, nil
	case answer.Status.Allowed:
		return authorizer.DecisionAllow, answer.Status.Reason, nil
	}
	return authorizer.DecisionNoOpinion, answer.Status.Reason, nil
}

// mayPass leaves out answers with a Retry-After, such as a 429, which the client retries by itself.
func mayPass(err error) bool {
	return utilnet.IsConnectionReset(err) || utilnet.IsHTTP2ConnectionLost(err) || apierrors.IsInternalError(err) || apierrors.IsTimeout(err)
}

// Question puts attributes as a review asks them. A selector that did not parse is left out, which asks for more.
func Question(a authorizer.Attributes) authorizationv1.SubjectAccessReviewSpec {
	user := a.GetUser()
	spec := authorizationv1.SubjectAccessReviewSpec{
		User: user.GetName(), UID: user.GetUID(), Groups: user.GetGroups(), Extra: map[string]authorizationv1.ExtraValue{},
	}
	for key, values := range user.GetExtra() {
		spec.Extra[key] = values
	}
	if !a.IsResourceRequest() {
		spec.NonResourceAttributes = &authorizationv1.NonResourceAttributes{Verb: a.GetVerb(), Path: a.GetPath()}
		return spec
	}
	spec.ResourceAttributes = &authorizationv1.ResourceAttributes{
		Verb: a.GetVerb(), Group: a.GetAPIGroup(), Version: a.GetAPIVersion(), Resource: a.GetResource(), Subresource: a.GetSubresource(),
		Namespace: a.GetNamespace(), Name: a.GetName(),
	}
	if required, _ := a.GetFieldSelector(); len(required) > 0 {
		spec.ResourceAttributes.FieldSelector = &authorizationv1.FieldSelectorAttributes{RawSelector: fieldSelector(required)}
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
