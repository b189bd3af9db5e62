package defaults

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/belay-k8s/belay/internal/jsonvalue"
)

// roundUp rounds each quantity of the resource lists at some paths up to a whole number of thousandths.
func roundUp(o object, paths ...string) {
	for _, path := range paths {
		for _, list := range all(o, path) {
			for name, value := range list {
				text, _ := value.(string)
				if quantity, err := resource.ParseQuantity(text); err == nil && !quantity.RoundUp(resource.Milli) {
					list[name] = quantity.String()
				}
			}
		}
	}
}

// setPodResources completes the resources that are set for a Pod as a whole, from those of its containers.
func setPodResources(spec object) {
	var pod corev1.Pod
	if runtime.DefaultUnstructuredConverter.FromUnstructured(spec, &pod.Spec) != nil || pod.Spec.Resources == nil ||
		len(pod.Spec.Resources.Limits)+len(pod.Spec.Resources.Requests) == 0 {
		return
	}
	resources := jsonvalue.At[object](spec, "resources")
	lacks := func(list string, name corev1.ResourceName) bool {
		return resourcehelper.IsSupportedPodLevelResource(name) &&
			jsonvalue.At[any](resources, list, string(name)) == nil
	}
	// Huge pages cannot be overcommitted, so their request is always their limit.
	isHugePages := func(name corev1.ResourceName) bool {
		return strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
	}
	for name, total := range resourcehelper.AggregateContainerLimits(&pod, resourcehelper.PodResourcesOptions{}) {
		if isHugePages(name) && lacks("limits", name) && lacks("requests", name) {
			resources = jsonvalue.With(resources, total.String(), "limits", string(name))
		}
	}
	limits := jsonvalue.At[object](resources, "limits")
	for name, total := range resourcehelper.AggregateContainerRequests(&pod, resourcehelper.PodResourcesOptions{}) {
		if len(limits) > 0 && !isHugePages(name) && lacks("requests", name) {
			resources = jsonvalue.With(resources, total.String(), "requests", string(name))
		}
	}
	for name, limit := range limits {
		if lacks("requests", corev1.ResourceName(name)) {
			resources = jsonvalue.With(resources, limit, "requests", name)
		}
	}
	spec["resources"] = resources
}
