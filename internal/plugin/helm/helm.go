// Package helm knows what Helm does with the objects that it renders: the metadata that it adds, the order in which it
// writes them, its hooks, and how it stores a release. It follows Helm 4.2, and does no I/O.
package helm

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/belay-k8s/belay/internal/jsonvalue"
)

// FieldManager is the name under which Helm writes.
const FieldManager = "helm"

const (
	managedByLabel      = "app.kubernetes.io/managed-by"
	managedByValue      = "Helm"
	releaseAnnotation   = "meta.helm.sh/release-name"
	namespaceAnnotation = "meta.helm.sh/release-namespace"
	policyAnnotation    = "helm.sh/resource-policy"
)

func annotation(object map[string]any, key string) string {
	return jsonvalue.At[string](object, "metadata", "annotations", key)
}

// An Owner names a release.
type Owner struct {
	Name, Namespace string
}

// OwnerOf returns the release that an object's metadata names, or the zero Owner unless all of that is there.
func OwnerOf(object map[string]any) Owner {
	owner := Owner{annotation(object, releaseAnnotation), annotation(object, namespaceAnnotation)}
	if owner.Name == "" || owner.Namespace == "" ||
		jsonvalue.At[string](object, "metadata", "labels", managedByLabel) != managedByValue {
		return Owner{}
	}
	return owner
}

// Mark returns an object with the metadata that Helm adds when it applies it, and that "helm template" leaves out.
// Helm adds none to a hook, or to a file of crds/.
func (o Owner) Mark(object map[string]any) map[string]any {
	for _, field := range []struct{ parent, key, value string }{
		{"labels", managedByLabel, managedByValue},
		{"annotations", releaseAnnotation, o.Name},
		{"annotations", namespaceAnnotation, o.Namespace},
	} {
		// A parent of the wrong type is left for validation to refuse.
		switch jsonvalue.At[any](object, "metadata", field.parent).(type) {
		case nil, map[string]any:
			object = jsonvalue.With(object, field.value, "metadata", field.parent, field.key)
		}
	}
	return object
}

// GuessName returns the release's name as most charts record it, or else the default of "helm template".
func GuessName(object map[string]any) string {
	return cmp.Or(jsonvalue.At[string](object, "metadata", "labels", "app.kubernetes.io/instance"), "release-name")
}

// Keeps reports whether Helm leaves a stored object in the cluster when its chart no longer has it.
func Keeps(stored map[string]any) bool { return annotation(stored, policyAnnotation) == "keep" }

// Wrote reports whether Helm has written a stored object at all, and whether it has by server-side apply.
func Wrote(stored map[string]any) (atAll, serverSide bool) {
	for _, item := range jsonvalue.At[[]any](stored, "metadata", "managedFields") {
		if entry, _ := item.(map[string]any); entry["manager"] == FieldManager {
			atAll = true
			serverSide = serverSide || entry["operation"] == "Apply"
		}
	}
	return atAll, serverSide
}

var crdsFolder = regexp.MustCompile(`^[^/]+(/charts/[^/]+)*/crds/`)

// InCRDsFolder reports whether a file, as a "# Source:" comment names it, is in the crds/ of a chart or a subchart.
func InCRDsFolder(file string) bool { return crdsFolder.MatchString(file) }

var installOrder = strings.Fields(`
	PriorityClass Namespace NetworkPolicy ResourceQuota LimitRange PodSecurityPolicy PodDisruptionBudget ServiceAccount
	Secret ConfigMap StorageClass PersistentVolume PersistentVolumeClaim CustomResourceDefinition ClusterRole
	ClusterRoleBinding Role RoleBinding Service DaemonSet Pod ReplicationController ReplicaSet Deployment
	HorizontalPodAutoscaler StatefulSet Job CronJob IngressClass Ingress APIService MutatingWebhookConfiguration
	ValidatingWebhookConfiguration`)

// CompareKinds orders two kinds as Helm writes them. Those that it does not know come last, by name.
func CompareKinds(a, b string) int {
	position := func(kind string) int {
		if i := slices.Index(installOrder, kind); i >= 0 {
			return i
		}
		return len(installOrder)
	}
	return cmp.Or(position(a)-position(b), cmp.Compare(a, b))
}
