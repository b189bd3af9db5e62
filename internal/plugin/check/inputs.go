package check

import (
	"context"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/belay-k8s/belay/api/v1alpha1"
	"github.com/belay-k8s/belay/internal/jsonvalue"
	"github.com/belay-k8s/belay/internal/plugin/kube"
)

// policyInputs says which objects some policies may read. It errs on the side of yes.
type policyInputs struct {
	paramKinds, lookupKinds map[schema.GroupKind]bool
	paramNames              map[string]bool
	paramsBySelector        bool
}

// policyInputs returns what the bundle's policies and bindings read.
func (p *plan) policyInputs() *policyInputs {
	inputs := &policyInputs{paramKinds: map[schema.GroupKind]bool{}, lookupKinds: map[schema.GroupKind]bool{}, paramNames: map[string]bool{}}
	for _, it := range p.items {
		if it.is(policyKinds...) {
			inputs.add(it.content())
		}
	}
	return inputs
}

func (in *policyInputs) add(policy map[string]any) {
	kindOf := func(reference any) schema.GroupKind {
		fields, _ := reference.(map[string]any)
		return schema.FromAPIVersionAndKind(text(fields, "apiVersion"), text(fields, "kind")).GroupKind()
	}
	in.paramKinds[kindOf(jsonvalue.At[any](policy, "spec", "paramKind"))] = true
	in.paramNames[text(policy, "spec", "paramRef", "name")] = true
	in.paramsBySelector = in.paramsBySelector || jsonvalue.At[any](policy, "spec", "paramRef", "selector") != nil
	for _, lookup := range jsonvalue.At[[]any](policy, "spec", "lookups") {
		in.lookupKinds[kindOf(lookup)] = true
	}
}

func (in *policyInputs) isParameter(it *item) bool {
	return in.paramKinds[it.GroupVersionKind().GroupKind()] && (in.paramsBySelector || in.paramNames[it.GetName()])
}

// bearsOnPolicies reports whether the bundle brings policies, or what the cluster's read.
// If not, and with no stand-in, the server's answer is the whole answer.
func (c *checker) bearsOnPolicies(ctx context.Context) bool {
	if slices.ContainsFunc(c.items, func(it *item) bool { return it.is(policyKinds...) }) {
		return true
	}
	if !slices.ContainsFunc(c.items, func(it *item) bool { return !it.settled }) {
		return false
	}
	inputs := c.policyInputs()
	for _, resource := range []schema.GroupVersionResource{
		v1alpha1.GroupVersion.WithResource("policies"),
		admissionv1.SchemeGroupVersion.WithResource("validatingadmissionpolicies"),
		admissionv1.SchemeGroupVersion.WithResource("validatingadmissionpolicybindings"),
	} {
		list, _ := c.api.Get(ctx, kube.Ref{Resource: resource}) // what cannot be read cannot be run here either
		for _, policy := range jsonvalue.At[[]any](list, "items") {
			fields, _ := policy.(map[string]any)
			inputs.add(fields)
		}
	}
	return slices.ContainsFunc(c.items, func(it *item) bool {
		return inputs.isParameter(it) || inputs.lookupKinds[it.GroupVersionKind().GroupKind()]
	})
}
