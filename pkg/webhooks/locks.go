package webhooks

import (
	"context"
	"errors"
	"fmt"

	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/belay-k8s/belay/internal/jsonvalue"
	"github.com/belay-k8s/belay/internal/lock"
)

// +kubebuilder:webhookconfiguration:mutating=false,name=belay-locks
// +kubebuilder:webhookconfiguration:mutating=true,name=belay-locks

// +kubebuilder:webhook:name=locks.belay.dev,path=/validate-locks,mutating=false,failurePolicy=fail,groups=*,versions=*,resources=*/*,verbs=update,sideEffects=None,timeoutSeconds=5,admissionReviewVersions=v1,serviceName=belay-webhook,serviceNamespace=belay-system
// +kubebuilder:webhook:name=values.locks.belay.dev,path=/validate-lock-values,mutating=false,failurePolicy=ignore,groups=*,versions=*,resources=*;pods/resize;pods/ephemeralcontainers,verbs=create;update,sideEffects=None,timeoutSeconds=3,admissionReviewVersions=v1,serviceName=belay-webhook,serviceNamespace=belay-system

// This entry fails closed. Otherwise a change to an immutable field would get the API server's 422, on which a tool
// that applies with force deletes the object. It costs nothing: locks.belay.dev gets the same updates and fails closed.
// +kubebuilder:webhook:name=ignore.locks.belay.dev,path=/mutate-locks,mutating=true,failurePolicy=fail,reinvocationPolicy=IfNeeded,groups=*,versions=*,resources=*;pods/resize;pods/ephemeralcontainers,verbs=update,sideEffects=None,timeoutSeconds=5,admissionReviewVersions=v1,serviceName=belay-webhook,serviceNamespace=belay-system

// locks holds the handlers for the locks that objects carry in their annotations.
type locks struct {
	judge      lock.Judge
	authorizer authorizer.UnconditionalAuthorizer
	parents    parents
}

func (l *locks) validate(ctx context.Context, req *admissionv1.AdmissionRequest) (answer, error) {
	if isBinding(req) {
		return l.validateBinding(ctx, req)
	}
	request, err := verdictRequest(req)
	if err != nil {
		return answer{}, err
	}
	return l.verdict(ctx, req, request)
}

// validateValues serves the entry that fails open: it checks new lock annotations, and judges the locks
// that only warn, which must not block anyone during an outage.
func (l *locks) validateValues(ctx context.Context, req *admissionv1.AdmissionRequest) (answer, error) {
	stored, storedErr := jsonvalue.DecodeLean(req.OldObject.Raw)
	proposed, proposedErr := jsonvalue.DecodeLean(req.Object.Raw)
	if err := errors.Join(storedErr, proposedErr); err != nil {
		return answer{}, err
	}
	request := newLockRequest(req, stored, proposed)
	values := answerOf(lock.CheckValues(request))
	if values.refusal != "" || !lock.OnlyWarns(lock.Annotations(request.Stored)) {
		return values, nil
	}
	decision, err := l.verdict(ctx, req, request)
	decision.warnings = append(decision.warnings, values.warnings...)
	return decision, err
}

func (l *locks) mutate(_ context.Context, req *admissionv1.AdmissionRequest) (answer, error) {
	request, err := lockRequest(req)
	if err != nil {
		return answer{}, err
	}
	restored, warning := l.judge.Mutate(request)
	if restored == nil {
		return answer{}, nil
	}
	patch, err := jsonvalue.Patch(request.Proposed, restored)
	return answer{patch: patch, warnings: []string{warning}}, err
}

func (l *locks) verdict(ctx context.Context, req *admissionv1.AdmissionRequest, request lock.Request) (answer, error) {
	verdict, err := l.judge.Validate(request, func() (bool, error) { return l.mayUnlock(ctx, req) })
	return answerOf(verdict), err
}

func (l *locks) mayUnlock(ctx context.Context, req *admissionv1.AdmissionRequest) (bool, error) {
	extra := make(map[string][]string, len(req.UserInfo.Extra))
	for key, values := range req.UserInfo.Extra {
		extra[key] = values
	}
	decision, _, err := l.authorizer.Authorize(ctx, authorizer.AttributesRecord{
		User: &user.DefaultInfo{
			Name: req.UserInfo.Username, UID: req.UserInfo.UID, Groups: req.UserInfo.Groups, Extra: extra,
		},
		Verb: lock.UnlockVerb, ResourceRequest: true,
		APIGroup: req.Resource.Group, APIVersion: req.Resource.Version, Resource: req.Resource.Resource,
		Namespace: req.Namespace, Name: req.Name,
	})
	if err != nil {
		return false, fmt.Errorf("asking whether the user may unlock: %w", err)
	}
	return decision == authorizer.DecisionAllow, nil
}

func answerOf(verdict lock.Verdict) answer {
	return answer{refusal: verdict.Refusal, rule: string(verdict.Rule), warnings: verdict.Warnings}
}
