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
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	authorizationclient "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"k8s.io/client-go/util/retry"

	"github.com/belay-k8s/belay/internal/policy"
)

// An Authorizer asks each time, so that a grant or a revocation holds at once.
type Authorizer struct {
	Reviews authorizationclient.SubjectAccessReviewInterface
}

// Authorize tries three times if the error is transient.
func (a Authorizer) Authorize(
	ctx context.Context, attributes authorizer.Attributes,
) (authorizer.Decision, string, error) {
	var answer *authorizationv1.SubjectAccessReview
	err := retry.OnError(wait.Backoff{Duration: 100 * time.Millisecond, Factor: 2, Steps: 3}, isTransient,
		func() (err error) {
			answer, err = a.Reviews.Create(ctx,
				&authorizationv1.SubjectAccessReview{Spec: policy.AccessReviewSpec(attributes)}, metav1.CreateOptions{})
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

// isTransient leaves out answers with a Retry-After, such as a 429, which the client retries by itself.
func isTransient(err error) bool {
	return utilnet.IsConnectionReset(err) || utilnet.IsHTTP2ConnectionLost(err) || apierrors.IsInternalError(err) ||
		apierrors.IsTimeout(err)
}
