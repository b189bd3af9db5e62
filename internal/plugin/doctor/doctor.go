// Package doctor checks an install of Belay from outside, and says what to mend. It writes nothing.
package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/belay-k8s/belay/api/v1alpha1"
	"github.com/belay-k8s/belay/internal/install"
	"github.com/belay-k8s/belay/internal/plugin/kube"
)

const (
	namespace   = install.Namespace
	serviceName = "belay-webhook"
	reapply     = "Apply Belay's kustomization again."
)

// A Status says how a check went.
type Status string

// The statuses.
const (
	OK Status = "ok"
	// Warn is worth a look, and stops nothing from working.
	Warn Status = "warn"
	Fail Status = "fail"
	// Unknown is a check that could not be made.
	Unknown Status = "unknown"
)

// A Finding is the result of one check.
type Finding struct {
	Check   string `json:"check"`
	Status  Status `json:"status"`
	Message string `json:"message"`
	Remedy  string `json:"remedy"`
}

// An entry is a webhook of one of Belay's configurations.
type entry struct {
	configuration, name string
	client              admissionregistrationv1.WebhookClientConfig
}

// An exam holds what its checks have learnt for those that follow.
type exam struct {
	kube *kubernetes.Clientset
	api  *kube.Client
	// probeNamespace is where dry runs go.
	probeNamespace string

	entries     []entry
	deployment  *appsv1.Deployment
	absent      bool
	switchedOff bool
	// reached says that Belay answered the API server. If not, callFailure may say why.
	reached     bool
	callFailure string
}

// Run makes every check. It errs only if the API server gives no answer.
func Run(ctx context.Context, config *rest.Config, probeNamespace string) (findings []Finding, err error) {
	e := &exam{probeNamespace: probeNamespace}
	if probeNamespace == namespace {
		e.probeNamespace = metav1.NamespaceDefault // Nothing in Belay's own is sent to it.
	}
	config = kube.Tuned(config)
	if e.kube, err = kubernetes.NewForConfig(config); err != nil {
		return nil, err
	}
	if e.api, err = kube.New(config); err != nil {
		return nil, err
	}
	for _, check := range []struct {
		name string
		run  func(context.Context) (Finding, error)
	}{
		{"install", e.installed}, {"switch", e.emergencySwitch}, {"webhook", e.webhook}, {"endpoints", e.endpoints},
		{"ca-bundle", e.caBundles}, {"certificate", e.expiry}, {"permissions", e.permissions}, {"policies", e.policies},
	} {
		finding, err := check.run(ctx)
		if apierrors.IsForbidden(err) {
			finding = Finding{Status: Unknown, Message: err.Error(), Remedy: "Run this as a user who may."}
		} else if err != nil {
			return nil, fmt.Errorf("checking the %s: %w", check.name, err)
		}
		finding.Check = check.name
		if findings = append(findings, finding); e.absent {
			break
		}
	}
	return findings, nil
}

func ok(format string, args ...any) (Finding, error) {
	return Finding{Status: OK, Message: fmt.Sprintf(format, args...)}, nil
}

func fail(message, remedy string) (Finding, error) {
	return Finding{Status: Fail, Message: message, Remedy: remedy}, nil
}

func unknown(message string) (Finding, error) { return Finding{Status: Unknown, Message: message}, nil }

func (e *exam) installed(ctx context.Context) (Finding, error) {
	var missing []string
	var failure error
	parts := 0
	found := func(what string, err error) bool {
		if parts++; apierrors.IsNotFound(err) {
			missing = append(missing, what)
		} else if err != nil && failure == nil {
			failure = err
		}
		return err == nil
	}
	admission := e.kube.AdmissionregistrationV1()
	for _, name := range []string{"belay-locks", "belay-policies"} {
		what := "ValidatingWebhookConfiguration " + name
		if validating, err := admission.ValidatingWebhookConfigurations().Get(ctx, name, metav1.GetOptions{}); found(what, err) {
			for _, webhook := range validating.Webhooks {
				e.entries = append(e.entries, entry{what, webhook.Name, webhook.ClientConfig})
			}
			found("the entries of "+what, present(len(validating.Webhooks) > 0 || name != "belay-locks"))
		}
		what = "MutatingWebhookConfiguration " + name
		if mutating, err := admission.MutatingWebhookConfigurations().Get(ctx, name, metav1.GetOptions{}); found(what, err) {
			for _, webhook := range mutating.Webhooks {
				e.entries = append(e.entries, entry{what, webhook.Name, webhook.ClientConfig})
			}
			found("the entries of "+what, present(len(mutating.Webhooks) > 0 || name != "belay-locks"))
		}
	}
	if deployment, err := e.kube.AppsV1().Deployments(namespace).Get(ctx, "belay", metav1.GetOptions{}); found("Deployment belay", err) {
		e.deployment = deployment
	}
	_, err := e.kube.CoreV1().Services(namespace).Get(ctx, serviceName, metav1.GetOptions{})
	found("Service "+serviceName, err)
	kinds, err := e.api.Resources(ctx, v1alpha1.GroupVersion)
	for _, kind := range []string{"Policy", "PolicyException"} {
		if err == nil {
			found("the CRD of "+kind, present(slices.ContainsFunc(kinds, func(r metav1.APIResource) bool { return r.Kind == kind })))
		}
	}
	switch {
	case err != nil:
		return Finding{}, err
	case len(missing) == parts:
		e.absent = true
		return fail("Belay is not installed", "Install it: kubectl apply -k config/kustomize/standalone")
	case len(missing) > 0:
		return fail("missing: "+strings.Join(missing, ", "), reapply)
	case failure != nil:
		return Finding{}, failure
	}
	return ok("the webhook configurations, Deployment, Service and CRDs are there")
}

func present(is bool) error {
	if is {
		return nil
	}
	return apierrors.NewNotFound(corev1.Resource(""), "")
}

// selfManaged reports whether the server keeps its own CA, which it does unless told otherwise.
func (e *exam) selfManaged() bool {
	return e.deployment == nil || !slices.ContainsFunc(e.deployment.Spec.Template.Spec.Containers, func(c corev1.Container) bool {
		return strings.Contains(strings.Join(c.Args, "="), "-certs=files")
	})
}
