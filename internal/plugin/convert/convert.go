// Package convert turns the API server's own admission policies into Policies.
package convert

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/belay-k8s/belay/api/v1alpha1"
)

// Native holds native policies and their bindings.
type Native struct {
	Validating         []admissionregistrationv1.ValidatingAdmissionPolicy
	ValidatingBindings []admissionregistrationv1.ValidatingAdmissionPolicyBinding
	Mutating           []admissionregistrationv1.MutatingAdmissionPolicy
	MutatingBindings   []admissionregistrationv1.MutatingAdmissionPolicyBinding
}

// Add takes an object if it is a native policy or binding, and reports whether it is. Alpha and beta
// versions have the fields of v1. A field that v1 lacks is an error, since it would be lost.
func (n *Native) Add(object map[string]any) (bool, error) {
	apiVersion, _ := object["apiVersion"].(string)
	if version, _ := schema.ParseGroupVersion(apiVersion); version.Group != admissionregistrationv1.GroupName {
		return false, nil
	}
	switch object["kind"] {
	case "ValidatingAdmissionPolicy":
		return true, add(&n.Validating, object)
	case "ValidatingAdmissionPolicyBinding":
		return true, add(&n.ValidatingBindings, object)
	case "MutatingAdmissionPolicy":
		return true, add(&n.Mutating, object)
	case "MutatingAdmissionPolicyBinding":
		return true, add(&n.MutatingBindings, object)
	}
	return false, nil
}

func add[T any](list *[]T, object map[string]any) error {
	var item T
	if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(object, &item, true); err != nil {
		return err
	}
	*list = append(*list, item)
	return nil
}

// Policies returns one Policy for each binding, by name. It is named as its policy, or POLICY-BINDING where
// that has several. A policy with no binding enforces nothing, so it gets a warning and no Policy. It errs
// on a binding whose policy is missing, and on two results of one name.
func Policies(native Native) (policies []v1alpha1.Policy, warnings []string, err error) {
	validating, mutating := family{kind: "ValidatingAdmissionPolicy"}, family{kind: "MutatingAdmissionPolicy"}
	for _, p := range native.Validating {
		validating.policies = append(validating.policies, definition{p.ObjectMeta, v1alpha1.PolicySpec{
			MatchConstraints: p.Spec.MatchConstraints, MatchConditions: p.Spec.MatchConditions, Variables: p.Spec.Variables,
			FailurePolicy: p.Spec.FailurePolicy, ParamKind: p.Spec.ParamKind,
			Validations: p.Spec.Validations, AuditAnnotations: p.Spec.AuditAnnotations,
		}})
	}
	for _, b := range native.ValidatingBindings {
		validating.bindings = append(validating.bindings, binding{b.Name, b.Spec})
	}
	for _, p := range native.Mutating {
		mutating.policies = append(mutating.policies, definition{p.ObjectMeta, v1alpha1.PolicySpec{
			MatchConstraints: p.Spec.MatchConstraints, MatchConditions: p.Spec.MatchConditions, Variables: p.Spec.Variables,
			FailurePolicy: p.Spec.FailurePolicy, ParamKind: p.Spec.ParamKind,
			Mutations: p.Spec.Mutations, ReinvocationPolicy: p.Spec.ReinvocationPolicy,
		}})
	}
	for _, b := range native.MutatingBindings {
		mutating.bindings = append(mutating.bindings, binding{b.Name, admissionregistrationv1.ValidatingAdmissionPolicyBindingSpec{
			PolicyName: b.Spec.PolicyName, ParamRef: b.Spec.ParamRef, MatchResources: b.Spec.MatchResources,
		}})
	}

	var out output
	out.convert(validating)
	out.convert(mutating)
	slices.SortFunc(out.policies, func(a, b v1alpha1.Policy) int { return strings.Compare(a.Name, b.Name) })
	for i := 1; i < len(out.policies); i++ {
		if name := out.policies[i].Name; name == out.policies[i-1].Name {
			out.errs = append(out.errs, fmt.Errorf("two Policies would be named %s: rename one of the native policies or bindings", name))
		}
	}
	if len(out.errs) > 0 {
		return nil, out.warnings, errors.Join(out.errs...)
	}
	return out.policies, out.warnings, nil
}

// A family is the validating or the mutating policies, whose names are separate.
type family struct {
	kind     string
	policies []definition
	bindings []binding
}

type definition struct {
	metav1.ObjectMeta
	spec v1alpha1.PolicySpec
}

type binding struct {
	name string
	admissionregistrationv1.ValidatingAdmissionPolicyBindingSpec
}

type output struct {
	policies []v1alpha1.Policy
	warnings []string
	errs     []error
}

func (out *output) convert(f family) {
	for _, b := range f.bindings {
		if !slices.ContainsFunc(f.policies, func(d definition) bool { return d.Name == b.PolicyName }) {
			out.errs = append(out.errs, fmt.Errorf("%sBinding %s binds the policy %q, which is not in the input", f.kind, b.name, b.PolicyName))
		}
	}
	for _, d := range f.policies {
		bindings := slices.DeleteFunc(slices.Clone(f.bindings), func(b binding) bool { return b.PolicyName != d.Name })
		if len(bindings) == 0 {
			out.warnings = append(out.warnings, fmt.Sprintf("%s %s has no binding, so it enforces nothing and is left out", f.kind, d.Name))
		}
		for _, b := range bindings {
			policy := d.boundBy(b)
			if len(bindings) > 1 {
				policy.Name += "-" + b.name
			}
			out.policies = append(out.policies, *policy.DeepCopy())
		}
	}
}

func (d definition) boundBy(b binding) *v1alpha1.Policy {
	policy := &v1alpha1.Policy{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.PolicyKind},
		ObjectMeta: metav1.ObjectMeta{Name: d.Name, Labels: d.Labels, Annotations: maps.Clone(d.Annotations)},
		Spec:       d.spec,
	}
	delete(policy.Annotations, corev1.LastAppliedConfigAnnotation)
	policy.Spec.MatchResources, policy.Spec.ValidationActions = b.MatchResources, b.ValidationActions
	// The API server ignores a paramRef whose policy has no paramKind.
	if d.spec.ParamKind != nil {
		policy.Spec.ParamRef = b.ParamRef
	}
	return policy
}
