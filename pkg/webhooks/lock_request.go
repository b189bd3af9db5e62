package webhooks

import (
	admissionv1 "k8s.io/api/admission/v1"

	"github.com/belay-k8s/belay/internal/jsonvalue"
	"github.com/belay-k8s/belay/internal/lock"
)

// lockRequest decodes as much of the objects as a lock's verdict can hang on.
func lockRequest(req *admissionv1.AdmissionRequest) (lock.Request, error) {
	return requestBy(jsonvalue.DecodeChanged, req)
}

// verdictRequest is lockRequest for a caller that puts nothing back. A lock on the whole object then needs
// only the differences; the paths of any other may select by what is the same.
func verdictRequest(req *admissionv1.AdmissionRequest) (lock.Request, error) {
	request, err := requestBy(jsonvalue.DecodeDifferences, req)
	annotations := jsonvalue.At[map[string]any](request.Stored, "metadata", "annotations")
	if annotations[lock.LockedFieldsAnnotation] != nil || annotations[lock.UnlockedFieldsAnnotation] != nil {
		return lockRequest(req)
	}
	return request, err
}

func requestBy(decode func(before, after []byte) (map[string]any, map[string]any, error), req *admissionv1.AdmissionRequest) (lock.Request, error) {
	stored, proposed, err := decode(req.OldObject.Raw, req.Object.Raw)
	return lock.Request{Object: refOf(req), Subresource: req.SubResource, User: req.UserInfo, Stored: stored, Proposed: proposed}, err
}

func refOf(req *admissionv1.AdmissionRequest) lock.Ref {
	ref := lock.Ref{Kind: req.Kind.Kind, Resource: resourceName(req), Namespace: req.Namespace, Name: objectName(req)}
	if ref.Resource == "namespaces" {
		ref.Namespace = "" // A Namespace's requests carry its own name there.
	}
	return ref
}
