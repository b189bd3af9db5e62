package changes

import (
	"slices"
	"strings"

	"github.com/belay-k8s/belay/internal/lock"
	"github.com/belay-k8s/belay/internal/plugin/manifest"
)

// isServerManaged reports whether a path is metadata that the API server or its controllers keep.
func isServerManaged(at path) bool {
	if field, found := strings.CutPrefix(at.shape, "metadata.annotations['"); found {
		return slices.Contains(lock.BookkeepingAnnotations, strings.TrimSuffix(field, "']"))
	}
	field, found := strings.CutPrefix(at.shape, "metadata.")
	return found && (field == "name" || field == "namespace" || slices.Contains(manifest.ServerSetMetadata, field))
}

var jobLabels = []string{
	".controller-uid", ".job-name", "['batch.kubernetes.io/controller-uid']", "['batch.kubernetes.io/job-name']",
}

// isGenerated reports whether Kubernetes adds a value to every object of a kind. It does so after managedFields is
// written, so the value would otherwise look like a policy's change.
func isGenerated(kind string, at path, value any) bool {
	if strings.HasSuffix(at.shape, "spec.serviceAccount") {
		return true // the deprecated copy of serviceAccountName
	}
	switch kind {
	case "Service":
		return slices.Contains([]string{
			"spec.clusterIP", "spec.clusterIPs", "spec.ipFamilies", "spec.ipFamilyPolicy", "spec.healthCheckNodePort",
			"spec.ports[].nodePort",
		}, at.shape)
	case "Job":
		return at.shape == "spec.selector" || slices.ContainsFunc(jobLabels, func(label string) bool {
			return strings.HasSuffix(at.shape, "metadata.labels"+label)
		})
	case "Namespace":
		return at.shape == "spec.finalizers[]" && value == "kubernetes" ||
			at.shape == "metadata.labels['kubernetes.io/metadata.name']"
	case "PersistentVolumeClaim", "PersistentVolume":
		return at.shape == "spec.dataSourceRef" || at.shape == "spec.dataSource" ||
			at.shape == "metadata.finalizers[]" &&
				(value == "kubernetes.io/pvc-protection" || value == "kubernetes.io/pv-protection")
	case "Node":
		return at.shape == "spec.taints[]" && fieldOf(value, "key") == "node.kubernetes.io/not-ready"
	case "Pod":
		return isGeneratedInPod(at, value)
	}
	return false
}

func isGeneratedInPod(at path, value any) bool {
	switch at.shape {
	case "spec.volumes[]", "spec.containers[].volumeMounts[]", "spec.initContainers[].volumeMounts[]":
		name, _ := fieldOf(value, "name").(string)
		return strings.HasPrefix(name, "kube-api-access-")
	case "spec.tolerations[]":
		key := fieldOf(value, "key")
		return (key == "node.kubernetes.io/not-ready" || key == "node.kubernetes.io/unreachable") &&
			fieldOf(value, "tolerationSeconds") == int64(300)
	case "spec.serviceAccountName":
		return value == "default"
	case "spec.priority", "spec.preemptionPolicy":
		return true // they are filled in from the PriorityClass
	}
	return false
}

func fieldOf(value any, key string) any {
	fields, _ := value.(map[string]any)
	return fields[key]
}
