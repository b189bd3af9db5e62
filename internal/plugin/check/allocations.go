package check

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/belay-k8s/belay/internal/plugin/bundle"
)

// checkAllocations finds Services that ask for the same port or address. A dry run
// reserves nothing, so each of them passes alone.
func (c *checker) checkAllocations() {
	holders := map[string]*item{}
	for _, it := range c.items {
		var service corev1.Service
		if !it.is("Service") || it.result.Outcome == bundle.Skipped || runtime.DefaultUnstructuredConverter.FromUnstructured(it.content(), &service) != nil {
			continue
		}
		for _, claim := range claimsOf(service.Spec) {
			switch holder := holders[claim]; {
			case holder == nil:
				holders[claim] = it
			case holder != it && it.result.Outcome.OK():
				it.conclude(bundle.Invalid, bundle.ByLocal, fmt.Errorf("%s is also asked for by %s at %s", claim, bundle.IdentityOf(holder.Unstructured), holder.Source))
			}
		}
	}
}

func claimsOf(spec corev1.ServiceSpec) []string {
	ports := []int32{spec.HealthCheckNodePort}
	for _, port := range spec.Ports {
		ports = append(ports, port.NodePort)
	}
	var claims []string
	for _, port := range ports {
		if port != 0 {
			claims = append(claims, fmt.Sprintf("the nodePort %d", port))
		}
	}
	for _, address := range append([]string{spec.ClusterIP}, spec.ClusterIPs...) {
		if address != "" && address != corev1.ClusterIPNone {
			claims = append(claims, "the clusterIP "+address)
		}
	}
	return claims
}
