package simulate

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/belay-k8s/belay/internal/plugin/simulate/nearest"
)

// A Kind is where the objects of one kind and version lie in the API.
type Kind struct {
	Resource   schema.GroupVersionResource
	Namespaced bool
	// Guessed is set for a custom kind with no CRD at hand. Its resource is then the plural of its name, and
	// it is namespaced if any of its objects names a namespace.
	Guessed bool
}

// oldestMinor is that of the oldest Kubernetes that Belay runs on. What was removed by then is no kind.
const oldestMinor = 30

// clusterScoped are the built-in kinds that have no namespace, which their Go types do not tell.
var clusterScoped = strings.Fields(`
	CSIDriver CSINode CertificateSigningRequest ClusterRole ClusterRoleBinding ClusterTrustBundle ComponentStatus
	DeviceClass DeviceTaintRule FlowSchema IPAddress IngressClass MutatingAdmissionPolicy MutatingAdmissionPolicyBinding
	MutatingWebhookConfiguration Namespace Node PersistentVolume PriorityClass PriorityLevelConfiguration
	ResourcePoolStatusRequest ResourceSlice RuntimeClass SelfSubjectAccessReview SelfSubjectReview SelfSubjectRulesReview
	ServiceCIDR StorageClass StorageVersion StorageVersionMigration SubjectAccessReview TokenReview ValidatingAdmissionPolicy
	ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration VolumeAttachment VolumeAttributesClass`)

// beyondClientGo are kinds that every cluster with Belay has, and client-go's scheme lacks. None has a namespace.
var beyondClientGo = []schema.GroupVersionKind{
	definitionKind, policyKind, exceptionKind, {Group: "apiregistration.k8s.io", Version: "v1", Kind: "APIService"},
}

// isBuiltInGroup takes in every group without a dot, which no CRD may have.
func isBuiltInGroup(group string) bool {
	return !strings.Contains(group, ".") || scheme.Scheme.IsGroupRegistered(group) || slices.ContainsFunc(beyondClientGo, func(kind schema.GroupVersionKind) bool { return kind.Group == group })
}

// IsNoKind reports whether a kind claims a group of Kubernetes or Belay that does not have it.
func IsNoKind(kind schema.GroupVersionKind) bool {
	_, known := builtInKinds()[kind]
	return !known && isBuiltInGroup(kind.Group)
}

// NearestKind returns another built-in kind that was probably meant, or the zero kind.
func NearestKind(wanted schema.GroupVersionKind) schema.GroupVersionKind {
	others := slices.DeleteFunc(slices.Collect(maps.Keys(builtInKinds())), func(kind schema.GroupVersionKind) bool { return kind == wanted })
	return nearest.Kind(wanted, others)
}

var builtInKinds = sync.OnceValue(func() map[schema.GroupVersionKind]Kind {
	kinds := map[schema.GroupVersionKind]Kind{}
	for kind, goType := range scheme.Scheme.AllKnownTypes() {
		object := reflect.New(goType).Interface()
		if lifecycle, ok := object.(interface{ APILifecycleRemoved() (major, minor int) }); ok {
			if _, minor := lifecycle.APILifecycleRemoved(); minor <= oldestMinor {
				continue
			}
		}
		if _, stored := object.(metav1.Object); stored {
			kinds[kind] = Kind{Resource: guessResource(kind), Namespaced: !slices.Contains(clusterScoped, kind.Kind)}
		}
	}
	for _, kind := range beyondClientGo {
		kinds[kind] = Kind{Resource: guessResource(kind)}
	}
	return kinds
})

// guessResource mends the library's guess where it would make "gatewaies" of Gateway.
func guessResource(kind schema.GroupVersionKind) schema.GroupVersionResource {
	plural, singular := meta.UnsafeGuessKindToResource(kind)
	if stem, ok := strings.CutSuffix(singular.Resource, "y"); ok && strings.TrimRight(stem, "aeiou") != stem {
		plural.Resource = singular.Resource + "s"
	}
	return plural
}
