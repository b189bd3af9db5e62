package kube

import (
	"errors"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Cause is why a request failed.
type Cause int

const (
	NoAnswer Cause = iota
	WebhookUnreachable
	WebhookBlocksDryRun
	DeniedByWebhook
	DeniedByNativePolicy
	DeniedByPodSecurity
	DeniedByQuota
	DeniedByPlugin
	FieldConflict
	AlreadyExists
	NotPermitted
	NotValid
	// Missing is something that the object needs, such as its Namespace or Role.
	Missing
)

// CauseOf tells the causes apart. Status codes alone cannot: a webhook picks its
// own, a 403 is both RBAC's and admission's, and an unknown field is a 500. So it
// reads the fixed words that the API server puts before anyone else's.
func CauseOf(err error) Cause {
	var failure apierrors.APIStatus
	if !errors.As(err, &failure) {
		return NoAnswer
	}
	status := failure.Status()
	// The reason follows `pods "web" is forbidden: `.
	_, reason, _ := strings.Cut(status.Message, " is forbidden: ")
	switch {
	case strings.HasPrefix(status.Message, "admission webhook "):
		if strings.HasSuffix(status.Message, `" does not support dry run`) && strings.Count(status.Message, `"`) == 2 {
			return WebhookBlocksDryRun
		}
		return DeniedByWebhook
	case strings.HasPrefix(status.Message, "Internal error occurred: failed calling webhook "):
		return WebhookUnreachable
	case hasPrefix(reason, "ValidatingAdmissionPolicy '", "policy '"):
		return DeniedByNativePolicy
	case apierrors.HasStatusCause(err, metav1.CauseTypeFieldManagerConflict):
		return FieldConflict
	case apierrors.IsAlreadyExists(err):
		return AlreadyExists
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return DeniedByPlugin
	}
	switch status.Code {
	case http.StatusUnauthorized:
		return NotPermitted
	case http.StatusForbidden:
		return causeOfForbidden(reason)
	case http.StatusNotFound:
		return Missing
	case http.StatusBadRequest, http.StatusUnprocessableEntity, http.StatusRequestEntityTooLarge, http.StatusMethodNotAllowed:
		return NotValid
	case http.StatusInternalServerError:
		return causeOfInternalError(status.Message)
	}
	return NoAnswer
}

// causeOfInternalError finds the faults of an object that server-side apply reports as the server's own.
func causeOfInternalError(message string) Cause {
	switch {
	case hasPrefix(message, "failed to create typed patch object", "failed to convert new typed object",
		"etcdserver: request is too large", "rpc error: code = ResourceExhausted"),
		strings.Contains(message, "unable to convert unstructured object to "):
		return NotValid
	case strings.Contains(message, "conversion webhook for "):
		return WebhookUnreachable
	}
	return NoAnswer
}

func causeOfForbidden(reason string) Cause {
	switch {
	case reason == "", hasPrefix(reason, `User "`, `user "`):
		return NotPermitted
	case hasPrefix(reason, "violates PodSecurity "):
		return DeniedByPodSecurity
	case hasPrefix(reason, "exceeded quota: ", "failed quota: ", "status unknown for quota: "):
		return DeniedByQuota
	}
	return DeniedByPlugin
}

func hasPrefix(text string, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if strings.HasPrefix(text, prefix) {
			return true
		}
	}
	return false
}

// Webhook is the name of the webhook that a DeniedByWebhook is from.
func Webhook(err error) string {
	_, rest, _ := strings.Cut(err.Error(), `admission webhook "`)
	name, _, _ := strings.Cut(rest, `"`)
	return name
}

// ConflictsOnlyWith reports whether manager is the only party to a FieldConflict.
func ConflictsOnlyWith(err error, manager string) bool {
	var failure apierrors.APIStatus
	if CauseOf(err) != FieldConflict || !errors.As(err, &failure) {
		return false
	}
	for _, cause := range failure.Status().Details.Causes {
		if !strings.HasPrefix(cause.Message, `conflict with "`+manager+`"`) {
			return false
		}
	}
	return true
}
