package plan

import (
	"crypto/sha256"
	"encoding/json"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/belay-k8s/belay/internal/jsonvalue"
	"github.com/belay-k8s/belay/internal/lock"
	"github.com/belay-k8s/belay/internal/plugin/bundle"
	"github.com/belay-k8s/belay/internal/plugin/kube"
	"github.com/belay-k8s/belay/internal/plugin/manifest"
	"github.com/belay-k8s/belay/internal/plugin/secrets"
	"github.com/belay-k8s/belay/internal/policy/defaults"
)

// An Item is an object on its way through a check or an apply.
type Item struct {
	// Unstructured is a copy of Original as it is sent: in its namespace, and without server-set metadata.
	unstructured.Unstructured
	Original bundle.Object
	Result   bundle.Result
	// Unresolved is set if the object has no place in the cluster's API. Its Result says why, and is final.
	Unresolved bool

	Ref kube.Ref
	// Served is set if the cluster serves the object's kind and version now.
	Served bool
	// CRD is the bundle's own CRD for the object's kind, or nil.
	CRD *CRD

	// Absent is set by the check if the cluster has no such object. Otherwise Stored is that object's fingerprint.
	Absent bool
	Stored Fingerprint
}

// ID names the item in the cluster.
func (it *Item) ID() bundle.Identity { return bundle.IdentityOf(&it.Unstructured) }

// Failed reports whether the item's outcome is a failure, as it is until the item has been checked.
func (it *Item) Failed() bool { return !it.Result.Outcome.OK() }

// Skipped reports whether the item is left as it is.
func (it *Item) Skipped() bool { return it.Result.Outcome == bundle.Skipped }

// Is reports whether the item is one of kinds, each written as Kind.group.
func (it *Item) Is(kinds ...string) bool {
	return slices.Contains(kinds, it.GroupVersionKind().GroupKind().String())
}

// CreateOnly reports whether the object is created once and never applied again.
func (it *Item) CreateOnly() bool {
	return lock.SkippedByAppliers(lock.Annotations(it.Object))
}

// DefinedKind returns the kind that an item which is a CRD defines.
func (it *Item) DefinedKind() schema.GroupKind {
	return schema.GroupKind{Group: text(it.Object, "spec", "group"), Kind: text(it.Object, "spec", "names", "kind")}
}

// WithDefaults returns an object of the item's kind with the defaults of the bundle's CRD, or else the built-in ones.
func (it *Item) WithDefaults(object map[string]any) map[string]any {
	if it.CRD != nil {
		if schema, err := it.CRD.Schema(it.Ref.Resource.Version); err == nil {
			defaulted, _ := schema.Default(object)
			return defaulted
		}
	}
	return defaults.Apply(object)
}

// SetOutcome sets the item's verdict. The message may quote the item or the related objects, such as its stored
// version, so the values of any Secret among them are masked.
func (it *Item) SetOutcome(outcome bundle.Outcome, by bundle.CheckedBy, err error, related ...map[string]any) {
	it.Result.Outcome = outcome
	it.Result.CheckedBy = by
	it.Result.Message = ""
	if err != nil {
		it.Result.Message = it.redact(err.Error(), related)
		if it.Result.Message != err.Error() {
			err = Reword(err, it.Result.Message)
		}
	}
	it.Result.Err = err
}

// SkipAsCreateOnly sets the verdict of a create-only object that exists.
func (it *Item) SkipAsCreateOnly() {
	it.SetOutcome(bundle.Skipped, bundle.ByServer, &bundle.SkipError{Reason: bundle.SkipCreateOnly})
}

// Warn adds the warnings that the item does not have yet, masked as in SetOutcome.
func (it *Item) Warn(warnings []string, related ...map[string]any) {
	for _, warning := range warnings {
		warning = it.redact(warning, related)
		if !slices.Contains(it.Result.Warnings, warning) {
			it.Result.Warnings = append(it.Result.Warnings, warning)
		}
	}
}

func (it *Item) redact(text string, related []map[string]any) string {
	return secrets.Of(append(related, it.Object)...).Redact(text)
}

// Results returns the result of each item.
func (p *Plan) Results() []bundle.Result {
	results := make([]bundle.Result, len(p.Items))
	for i, it := range p.Items {
		results[i] = it.Result
	}
	return results
}

// A Fingerprint tells whether a write changes an object. It leaves out the status and what the cluster keeps in
// the metadata.
type Fingerprint [sha256.Size]byte

// FingerprintOf returns an object's Fingerprint, which is zero for nil.
func FingerprintOf(object map[string]any) Fingerprint {
	if object == nil {
		return Fingerprint{}
	}
	object = jsonvalue.Without(manifest.WithoutServerSetMetadata(object), "status")
	annotations := lock.Annotations(object)
	maps.DeleteFunc(annotations, func(key, _ string) bool { return slices.Contains(lock.BookkeepingAnnotations, key) })
	encoded, _ := json.Marshal(jsonvalue.With(object, annotations, "metadata", "annotations")) // it came from JSON
	return sha256.Sum256(encoded)
}

var text = jsonvalue.At[string]

// The kinds that others depend on, as Kind.group.
const (
	KindNamespace          = "Namespace"
	KindServiceAccount     = "ServiceAccount"
	KindCRD                = "CustomResourceDefinition.apiextensions.k8s.io"
	KindRole               = "Role.rbac.authorization.k8s.io"
	KindClusterRole        = "ClusterRole.rbac.authorization.k8s.io"
	KindRoleBinding        = "RoleBinding.rbac.authorization.k8s.io"
	KindClusterRoleBinding = "ClusterRoleBinding.rbac.authorization.k8s.io"
	KindPriorityClass      = "PriorityClass.scheduling.k8s.io"
	KindRuntimeClass       = "RuntimeClass.node.k8s.io"
	KindPolicy             = "Policy.belay.dev"
	KindException          = "PolicyException.belay.dev"
)

var (
	// PolicyKinds are the policies, Belay's and the native ones, with their exceptions and bindings.
	PolicyKinds = []string{
		KindPolicy, KindException,
		"ValidatingAdmissionPolicy.admissionregistration.k8s.io",
		"ValidatingAdmissionPolicyBinding.admissionregistration.k8s.io",
		"MutatingAdmissionPolicy.admissionregistration.k8s.io",
		"MutatingAdmissionPolicyBinding.admissionregistration.k8s.io",
	}
	// WebhookKinds are the webhook configurations.
	WebhookKinds = []string{
		"ValidatingWebhookConfiguration.admissionregistration.k8s.io",
		"MutatingWebhookConfiguration.admissionregistration.k8s.io",
	}
)
