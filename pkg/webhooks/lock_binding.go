package webhooks

import (
	"context"
	"fmt"
	"maps"

	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/belay-k8s/belay/internal/lock"
)

func isBinding(req *admissionv1.AdmissionRequest) bool {
	return req.Operation == admissionv1.Create && req.Kind.Group == "" && req.Kind.Kind == "Binding"
}

// validateBinding judges a Binding's annotations, which overwrite its Pod's. Some schedulers send the Pod's
// own annotations along, so the Pod must be read to tell whether any would change.
func (l *locks) validateBinding(ctx context.Context, req *admissionv1.AdmissionRequest) (answer, error) {
	request, err := lockRequest(req)
	if err != nil {
		return answer{}, err
	}
	var pod metav1.PartialObjectMetadata
	err = l.parents.get(ctx, schema.GroupVersionResource{Version: "v1", Resource: "pods"}, req.Namespace,
		request.Object.Name, &pod)
	if apierrors.IsNotFound(err) {
		return answer{}, nil
	}
	if err != nil {
		return answer{}, fmt.Errorf("reading the Pod to be bound: %w", err)
	}
	merged := map[string]string{}
	maps.Copy(merged, pod.Annotations)
	maps.Copy(merged, lock.Annotations(request.Proposed))
	request.Object.Kind, request.Object.Resource, request.Subresource = "Pod", "pods", "binding"
	request.Stored, request.Proposed = metadataObject(pod.Annotations), metadataObject(merged)
	return l.verdict(ctx, req, request)
}
