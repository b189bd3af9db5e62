package webhooks

import (
	admissionv1 "k8s.io/api/admission/v1"

	"github.com/belay-k8s/belay/internal/jsonvalue"
	"github.com/belay-k8s/belay/internal/lock"
)

// lockRequest decodes only those parts of the objects that a lock's verdict can depend on.
func lockRequest(req *admissionv1.AdmissionRequest) (lock.Request, error) {
	stored, proposed, err := jsonvalue.DecodeChanged(req.OldObject.Raw, req.Object.Raw)
	return newLockRequest(req, stored, proposed), err
}

// verdictRequest is lockRequest for a caller that validates and restores no fields. For a lock on the whole object, it
// decodes only what differs. A lock with paths needs more, since a path may select a list item by an unchanged field.
func verdictRequest(req *admissionv1.AdmissionRequest) (lock.Request, error) {
	stored, proposed, differences, err := jsonvalue.DecodeDifferences(req.OldObject.Raw, req.Object.Raw)
	annotations := jsonvalue.At[map[string]any](stored, "metadata", "annotations")
	if annotations[lock.LockedFieldsAnnotation] != nil || annotations[lock.UnlockedFieldsAnnotation] != nil {
		return lockRequest(req)
	}
	request := newLockRequest(req, stored, proposed)
	request.Differences = differences
	return request, err
}

func newLockRequest(req *admissionv1.AdmissionRequest, stored, proposed map[string]any) lock.Request {
	return lock.Request{
		Object: refOf(req), Subresource: req.SubResource, User: req.UserInfo, Stored: stored, Proposed: proposed,
	}
}

func refOf(req *admissionv1.AdmissionRequest) lock.Ref {
	ref := lock.Ref{Kind: req.Kind.Kind, Resource: resourceName(req), Namespace: req.Namespace, Name: objectName(req)}
	if ref.Resource == "namespaces" {
		ref.Namespace = "" // A Namespace's requests carry its own name there.
	}
	return ref
}
