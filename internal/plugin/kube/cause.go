package kube

import (
	"errors"
	"net/http"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Cause is why a request failed.
type Cause int

// The causes.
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
	// Missing means that something the object needs, such as its Namespace or Role, does not exist.
	Missing
)

// CauseOf says why a request failed. Status codes alone cannot tell: a webhook picks its own, both RBAC and admission
// answer 403, and an unknown field is a 500. So it reads the fixed words with which the API server begins a message.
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
	case http.StatusBadRequest, http.StatusUnprocessableEntity, http.StatusRequestEntityTooLarge,
		http.StatusMethodNotAllowed:
		return NotValid
	case http.StatusInternalServerError:
		return causeOfInternalError(status.Message)
	}
	return NoAnswer
}

const applyFault = "failed to create typed patch object"

// IsApplyFault reports whether a server-side apply was refused for the manifest's shape, whatever is stored.
func IsApplyFault(err error) bool {
	return CauseOf(err) == NotValid && strings.HasPrefix(err.Error(), applyFault)
}

// causeOfInternalError recognizes the invalid objects that server-side apply reports with a 500.
func causeOfInternalError(message string) Cause {
	switch {
	case hasPrefix(message, applyFault, "failed to convert new typed object",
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
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}

// Webhook is the name of the webhook that a DeniedByWebhook is from.
func Webhook(err error) string {
	_, rest, _ := strings.Cut(err.Error(), `admission webhook "`)
	name, _, _ := strings.Cut(rest, `"`)
	return name
}

// ConflictsOnlyWith reports whether err is a FieldConflict in which manager owns all the conflicting fields.
func ConflictsOnlyWith(err error, manager string) bool {
	var failure apierrors.APIStatus
	if CauseOf(err) != FieldConflict || !errors.As(err, &failure) {
		return false
	}
	return !slices.ContainsFunc(failure.Status().Details.Causes, func(cause metav1.StatusCause) bool {
		return !strings.HasPrefix(cause.Message, `conflict with "`+manager+`"`)
	})
}
