package check

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay-k8s/belay/internal/plugin/bundle"
	"github.com/belay-k8s/belay/internal/plugin/simulate/crdschema"
)

// checkDefinitionNames finds a CRD that asks for a name which another in its group has.
// Its dry run passes, and the name is then never accepted.
func (c *checker) checkDefinitionNames(ctx context.Context) {
	declared := map[string][]*item{}
	for _, it := range c.items {
		if it.is(kindCRD) && !failed(it) && it.result.Outcome != bundle.Skipped {
			declared[definedKind(it).Group] = append(declared[definedKind(it).Group], it)
		}
	}
	for group, crds := range declared {
		changed := slices.DeleteFunc(slices.Clone(crds), func(it *item) bool { return it.result.Outcome == bundle.Unchanged })
		if len(changed) == 0 {
			continue
		}
		// If the cluster does not say, apply still stops when it waits for the CRD.
		taken, _ := c.api.GroupResources(ctx, group)
		for _, it := range changed {
			taken = slices.DeleteFunc(taken, func(r metav1.APIResource) bool { return r.Name == namesOf(it).Name })
		}
		for _, it := range changed {
			wanted := namesOf(it)
			for _, other := range taken {
				if name := sharedName(wanted, other); name != "" {
					it.conclude(bundle.Invalid, bundle.ByLocal, fmt.Errorf("name conflict: %s is already in use by %s.%s", name, other.Name, group))
				}
			}
			taken = append(taken, wanted)
		}
	}
}

func namesOf(it *item) metav1.APIResource {
	crd, _ := crdschema.Parse(it.content()) // the server has accepted it
	names := crd.Spec.Names
	return metav1.APIResource{Name: names.Plural, SingularName: cmp.Or(names.Singular, strings.ToLower(names.Kind)), Kind: names.Kind, ShortNames: names.ShortNames}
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
