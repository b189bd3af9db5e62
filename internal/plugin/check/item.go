package check

import (
	"crypto/sha256"
	"encoding/json"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/belay-k8s/belay/internal/jsonvalue"
	"github.com/belay-k8s/belay/internal/lock"
	"github.com/belay-k8s/belay/internal/plugin/bundle"
	"github.com/belay-k8s/belay/internal/plugin/kube"
	"github.com/belay-k8s/belay/internal/plugin/manifest"
	"github.com/belay-k8s/belay/internal/plugin/secrets"
)

// item is an object on its way through a check or an apply.
type item struct {
	// Object is a copy of the manifest as it is sent: in its namespace, without server-set metadata.
	bundle.Object
	result bundle.Result
	// settled says that planning has already failed the object.
	settled bool

	ref kube.Ref
	// served says that the cluster has the object's kind and version now.
	served bool
	// definition is the bundle's CRD for the object's kind, if it has one.
	definition *definition

	// absent says that the check found no such object in the cluster.
	absent bool
	// stored is the fingerprint of what the check found there.
	stored fingerprint
}

func newItem(object bundle.Object) *item {
	object.Unstructured = &unstructured.Unstructured{Object: withoutMetadata(object.Object, manifest.ServerSetMetadata...)}
	return &item{Object: object, result: object.Result()}
}

// content is the item's JSON.
func (it *item) content() map[string]any { return it.Unstructured.Object }

// is reports whether the item is one of kinds, each written as Kind.group.
func (it *item) is(kinds ...string) bool {
	return slices.Contains(kinds, it.GroupVersionKind().GroupKind().String())
}

// createOnly is true of an object that is created once and never applied again.
func (it *item) createOnly() bool {
	return lock.SkippedByAppliers(lock.Annotations(it.content()))
}

// conclude sets the item's verdict. Whatever quotes a Secret's values passes through here or warn.
func (it *item) conclude(outcome bundle.Outcome, by bundle.CheckedBy, err error, related ...map[string]any) {
	it.result.Outcome, it.result.CheckedBy, it.result.Message, it.result.Err = outcome, by, "", err
	if err == nil {
		return
	}
	it.result.Message = it.redact(err.Error(), related)
	if it.result.Message != err.Error() {
		it.result.Err = &rewordedError{it.result.Message, err}
	}
}

func (it *item) warn(warnings []string, related ...map[string]any) {
	for _, warning := range warnings {
		if warning = it.redact(warning, related); !slices.Contains(it.result.Warnings, warning) {
			it.result.Warnings = append(it.result.Warnings, warning)
		}
	}
}

func (it *item) redact(text string, related []map[string]any) string {
	return secrets.Of(append(related, it.content())...).Redact(text)
}

func resultsOf(items []*item) []bundle.Result {
	results := make([]bundle.Result, len(items))
	for i, it := range items {
		results[i] = it.result
	}
	return results
}

// withoutMetadata returns a copy of object whose top level and metadata are its own.
func withoutMetadata(object map[string]any, fields ...string) map[string]any {
	object = maps.Clone(object)
	if metadata, ok := object["metadata"].(map[string]any); ok {
		metadata = maps.Clone(metadata)
		for _, field := range fields {
			delete(metadata, field)
		}
		object["metadata"] = metadata
	}
	return object
}

// fingerprint is the same for two states of an object that differ only in what the cluster keeps for itself.
type fingerprint [sha256.Size]byte

func fingerprintOf(object map[string]any) fingerprint {
	if object == nil {
		return fingerprint{}
	}
	annotations := maps.Clone(lock.Annotations(object))
	maps.DeleteFunc(annotations, func(key, _ string) bool { return slices.Contains(lock.BookkeepingAnnotations, key) })
	object = withoutMetadata(object, append([]string{"annotations"}, manifest.ServerSetMetadata...)...)
	delete(object, "status")
	if len(annotations) > 0 {
		object["annotations"] = annotations
	}
	encoded, _ := json.Marshal(object) // it came from JSON
	return sha256.Sum256(encoded)
}

var text = jsonvalue.At[string]

func labelsOf(object map[string]any) map[string]string {
	return (&unstructured.Unstructured{Object: object}).GetLabels()
}

// The kinds that others depend on, as Kind.group.
const (
	kindNamespace          = "Namespace"
	kindServiceAccount     = "ServiceAccount"
	kindCRD                = "CustomResourceDefinition.apiextensions.k8s.io"
	kindRole               = "Role.rbac.authorization.k8s.io"
	kindClusterRole        = "ClusterRole.rbac.authorization.k8s.io"
	kindRoleBinding        = "RoleBinding.rbac.authorization.k8s.io"
	kindClusterRoleBinding = "ClusterRoleBinding.rbac.authorization.k8s.io"
	kindPriorityClass      = "PriorityClass.scheduling.k8s.io"
	kindRuntimeClass       = "RuntimeClass.node.k8s.io"
	kindPolicy             = "Policy.belay.dev"
	kindException          = "PolicyException.belay.dev"
)

var (
	nativePolicyKinds = []string{
		"ValidatingAdmissionPolicy.admissionregistration.k8s.io", "ValidatingAdmissionPolicyBinding.admissionregistration.k8s.io",
		"MutatingAdmissionPolicy.admissionregistration.k8s.io", "MutatingAdmissionPolicyBinding.admissionregistration.k8s.io",
	}
	policyKinds  = append([]string{kindPolicy, kindException}, nativePolicyKinds...)
	webhookKinds = []string{
		"ValidatingWebhookConfiguration.admissionregistration.k8s.io", "MutatingWebhookConfiguration.admissionregistration.k8s.io",
	}
)
