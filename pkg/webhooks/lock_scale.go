package webhooks

import (
	"context"
	"fmt"

	"github.com/go-json-experiment/json"
	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/belay-k8s/belay/internal/install"
	"github.com/belay-k8s/belay/internal/lock"
)

// A Scale has no annotations to match on, so all scaling comes here. The entries fail open, so an outage blocks none.
// +kubebuilder:webhook:name=scale.locks.belay.dev,path=/validate-scale,mutating=false,failurePolicy=ignore,groups=*,versions=*,resources=*/scale,verbs=update,sideEffects=None,timeoutSeconds=3,admissionReviewVersions=v1,serviceName=belay-webhook,serviceNamespace=belay-system
// +kubebuilder:webhook:name=scale.locks.belay.dev,path=/mutate-scale,mutating=true,failurePolicy=ignore,reinvocationPolicy=IfNeeded,groups=*,versions=*,resources=*/scale,verbs=update,sideEffects=None,timeoutSeconds=3,admissionReviewVersions=v1,serviceName=belay-webhook,serviceNamespace=belay-system

func (l *locks) validateScale(ctx context.Context, req *admissionv1.AdmissionRequest) (answer, error) {
	request, err := l.scaleRequest(ctx, req)
	if apierrors.IsForbidden(err) {
		return answer{warnings: []string{fmt.Sprintf(
			`Belay could not check this object's lock, since it may not "get" %s. Grant that in %s`,
			resourceName(req), install.AggregatedRole)}}, nil
	}
	if err != nil {
		return answer{}, err
	}
	return l.verdict(ctx, req, request)
}

func (l *locks) mutateScale(ctx context.Context, req *admissionv1.AdmissionRequest) (answer, error) {
	request, err := l.scaleRequest(ctx, req)
	if apierrors.IsForbidden(err) {
		return answer{}, nil // validateScale warns.
	}
	if err != nil {
		return answer{}, err
	}
	restored, warning := l.judge.Mutate(request)
	if restored == nil {
		return answer{}, nil
	}
	stored, err := replicasOf(req.OldObject.Raw)
	patch := fmt.Appendf(nil, `[{"op":"add","path":"/spec","value":{"replicas":%d}}]`, stored)
	return answer{patch: patch, warnings: []string{warning}}, err
}

// scaleRequest recasts a write to /scale as the update of its parent. It is empty if no lock is concerned.
func (l *locks) scaleRequest(ctx context.Context, req *admissionv1.AdmissionRequest) (lock.Request, error) {
	var none lock.Request
	stored, err := replicasOf(req.OldObject.Raw)
	if err != nil {
		return none, err
	}
	proposed, err := replicasOf(req.Object.Raw)
	if err != nil || stored == proposed {
		return none, err
	}
	var parent metav1.PartialObjectMetadata
	err = l.parents.get(ctx, schema.GroupVersionResource(req.Resource), req.Namespace, req.Name, &parent)
	if apierrors.IsNotFound(err) {
		return none, nil
	}
	if err != nil {
		return none, fmt.Errorf("reading the object to be scaled: %w", err)
	}
	if lock.LockedBy(parent.Annotations) == "" {
		return none, nil
	}
	path, err := l.parents.ReplicasPath(ctx, schema.GroupVersionResource(req.Resource))
	if err != nil {
		return none, err
	}
	request := lock.Request{
		Object: refOf(req), Subresource: req.SubResource, User: req.UserInfo,
		Stored: metadataObject(parent.Annotations), Proposed: metadataObject(parent.Annotations),
	}
	request.Object.Kind = parent.Kind
	if err := unstructured.SetNestedField(request.Stored, stored, path...); err != nil {
		return none, err
	}
	return request, unstructured.SetNestedField(request.Proposed, proposed, path...)
}

// replicasOf reads a Scale, which leaves the field out at zero.
func replicasOf(raw []byte) (int64, error) {
	var scale struct {
		Spec struct {
			Replicas int64 `json:"replicas"`
		} `json:"spec"`
	}
	if err := json.Unmarshal(raw, &scale); err != nil {
		return 0, fmt.Errorf("reading a Scale: %w", err)
	}
	return scale.Spec.Replicas, nil
}
