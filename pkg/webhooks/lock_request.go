package webhooks

import (
	admissionv1 "k8s.io/api/admission/v1"

	"github.com/belay-k8s/belay/internal/jsonvalue"
	"github.com/belay-k8s/belay/internal/lock"
)

// lockRequest decodes only those parts of the objects that a lock's verdict can depend on.
func lockRequest(req *admissionv1.AdmissionRequest) (lock.Request, error) {
	return decodeLockRequest(jsonvalue.DecodeChanged, req)
}

// verdictRequest is lockRequest for a caller that validates and restores no fields. For a lock on the whole object, it
// decodes only what differs. A lock with paths needs more, since a path may select a list item by an unchanged field.
func verdictRequest(req *admissionv1.AdmissionRequest) (lock.Request, error) {
	request, err := decodeLockRequest(jsonvalue.DecodeDifferences, req)
	annotations := jsonvalue.At[map[string]any](request.Stored, "metadata", "annotations")
	if annotations[lock.LockedFieldsAnnotation] != nil || annotations[lock.UnlockedFieldsAnnotation] != nil {
		return lockRequest(req)
	}
	return request, err
}

func decodeLockRequest(
	decode func(before, after []byte) (map[string]any, map[string]any, error), req *admissionv1.AdmissionRequest,
) (lock.Request, error) {
	stored, proposed, err := decode(req.OldObject.Raw, req.Object.Raw)
	return lock.Request{
		Object: refOf(req), Subresource: req.SubResource, User: req.UserInfo, Stored: stored, Proposed: proposed,
	}, err
}

func refOf(req *admissionv1.AdmissionRequest) lock.Ref {
	ref := lock.Ref{Kind: req.Kind.Kind, Resource: resourceName(req), Namespace: req.Namespace, Name: objectName(req)}
	if ref.Resource == "namespaces" {
		ref.Namespace = "" // A Namespace's requests carry its own name there.
	}
	return ref
}
