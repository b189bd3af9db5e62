package check

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/belay-k8s/belay/internal/plugin/bundle"
	"github.com/belay-k8s/belay/internal/plugin/plan"
	"github.com/belay-k8s/belay/internal/plugin/simulate/crdschema"
)

// checkAllocations finds Services that ask for the same port or address. A dry run
// reserves nothing, so each of them passes alone.
func (c *checker) checkAllocations() {
	holders := map[string]*plan.Item{}
	for _, it := range c.Items {
		var service corev1.Service
		if !it.Is("Service") || it.Skipped() || it.Delete || it.Hook != nil ||
			runtime.DefaultUnstructuredConverter.FromUnstructured(it.Object, &service) != nil {
			continue
		}
		for _, allocation := range allocationsOf(service.Spec) {
			switch holder := holders[allocation]; {
			case holder == nil:
				holders[allocation] = it
			case holder != it && (holder.ID() != it.ID() || it.GetName() == "") && it.Result.Outcome.OK():
				it.SetOutcome(bundle.Invalid, bundle.ByLocal,
					fmt.Errorf("%s is also asked for by %s at %s", allocation, holder.ID(), holder.Original.Source))
			}
		}
	}
}

func allocationsOf(spec corev1.ServiceSpec) []string {
	ports := []int32{spec.HealthCheckNodePort}
	for _, port := range spec.Ports {
		ports = append(ports, port.NodePort)
	}
	var allocations []string
	for _, port := range ports {
		if port != 0 {
			allocations = append(allocations, fmt.Sprintf("the nodePort %d", port))
		}
	}
	for _, address := range append([]string{spec.ClusterIP}, spec.ClusterIPs...) {
		if address != "" && address != corev1.ClusterIPNone {
			allocations = append(allocations, "the clusterIP "+address)
		}
	}
	return allocations
}

// checkCRDNames finds a CRD that asks for a name which another CRD in its group has. Its dry run would pass, but it
// would never become Established.
func (c *checker) checkCRDNames(ctx context.Context) {
	changedByGroup := map[string][]*plan.Item{}
	for _, it := range c.written() {
		if it.Is(plan.KindCRD) && it.Result.Outcome != bundle.Unchanged {
			group := it.DefinedKind().Group
			changedByGroup[group] = append(changedByGroup[group], it)
		}
	}
	for group, changed := range changedByGroup {
		var taken []metav1.APIResource
		if c.API != nil {
			// An error is ignored, since apply still finds the conflict when it waits for the CRD.
			taken, _ = c.API.GroupResources(ctx, group)
		}
		for _, it := range changed {
			taken = slices.DeleteFunc(taken, func(r metav1.APIResource) bool { return r.Name == namesOf(it).Name })
		}
		for _, it := range changed {
			wanted := namesOf(it)
			for _, other := range taken {
				if name := sharedName(wanted, other); name != "" && other.Name != wanted.Name {
					it.SetOutcome(bundle.Invalid, bundle.ByLocal,
						fmt.Errorf("name conflict: %s is already in use by %s.%s", name, other.Name, group))
				}
			}
			taken = append(taken, wanted)
		}
	}
}

func namesOf(it *plan.Item) metav1.APIResource {
	crd, _ := crdschema.Parse(it.Object) // the server has accepted it
	names := crd.Spec.Names
	return metav1.APIResource{
		Name: names.Plural, SingularName: cmp.Or(names.Singular, strings.ToLower(names.Kind)), Kind: names.Kind,
		ShortNames: names.ShortNames,
	}
}

func sharedName(a, b metav1.APIResource) string {
	if a.Kind == b.Kind || a.Kind == b.Kind+"List" || a.Kind+"List" == b.Kind {
		return "the kind " + a.Kind
	}
	theirs := append([]string{b.Name, b.SingularName}, b.ShortNames...)
	for _, name := range append([]string{a.Name, a.SingularName}, a.ShortNames...) {
		if slices.Contains(theirs, name) {
			return fmt.Sprintf("the name %q", name)
		}
	}
	return ""
}
