package simulate

import (
	"context"
	"fmt"
	"slices"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/belay-k8s/belay/api/v1alpha1"
	"github.com/belay-k8s/belay/internal/jsonvalue"
	"github.com/belay-k8s/belay/internal/plugin/convert"
	"github.com/belay-k8s/belay/internal/policy"
)

const (
	nativeGroup    = admissionregistrationv1.GroupName
	validatingKind = "ValidatingAdmissionPolicy"
	mutatingKind   = "MutatingAdmissionPolicy"
)

// nativeWording gives the verdicts of native policies in the API server's words.
type nativeWording struct {
	kind string
	// bindings are by the name that conversion gives each pair.
	bindings map[string]binding
}

type binding struct{ policy, name string }

func (j *Judge) loadNative(ctx context.Context, kind string, onlyBundled bool) (family, error) {
	version := schema.GroupVersion{Group: nativeGroup, Version: "v1"}
	for _, version.Version = range []string{"v1", "v1beta1", "v1alpha1"} {
		if _, served, err := j.source.kind(ctx, version.WithKind(kind)); err != nil {
			return family{}, err
		} else if served {
			break
		}
	}
	definitions, err := j.all(ctx, version.WithKind(kind), onlyBundled)
	if err != nil {
		return family{}, err
	}
	bindings, err := j.all(ctx, version.WithKind(kind+"Binding"), onlyBundled)
	if err != nil {
		return family{}, err
	}

	wording := &nativeWording{kind: kind, bindings: map[string]binding{}}
	var compiled []*policy.Policy
	for _, definition := range definitions {
		name := identify(definition).name
		own := slices.DeleteFunc(slices.Clone(bindings), func(b map[string]any) bool { return boundPolicy(b) != name })
		if len(own) == 0 {
			j.notes = append(j.notes, fmt.Sprintf("%s %s has no binding, so it enforces nothing", kind, name))
		}
		for _, b := range own {
			source, err := bind(definition, b)
			if err != nil {
				return family{}, fmt.Errorf("%s %s: %w", kind, name, err)
			}
			if len(own) > 1 {
				source.Name += "/" + identify(b).name
			}
			wording.bindings[source.Name] = binding{policy: name, name: identify(b).name}
			p, _ := policy.Compile(source)
			compiled = append(compiled, p)
		}
	}
	for _, b := range bindings {
		if !slices.ContainsFunc(definitions, func(d map[string]any) bool { return identify(d).name == boundPolicy(b) }) {
			j.notes = append(j.notes, fmt.Sprintf("%sBinding %s binds the policy %q, which is not there", kind, identify(b).name, boundPolicy(b)))
		}
	}
	return family{set: policy.NewSet(compiled, nil), native: wording}, nil
}

func boundPolicy(binding map[string]any) string {
	return jsonvalue.At[string](binding, "spec", "policyName")
}

func bind(definition, binding map[string]any) (*v1alpha1.Policy, error) {
	var native convert.Native
	for _, object := range []map[string]any{definition, binding} {
		if _, err := native.Add(object); err != nil {
			return nil, err
		}
	}
	policies, _, err := convert.Policies(native)
	if err != nil {
		return nil, err
	}
	return &policies[0], nil
}

func vetNative(object map[string]any) error {
	kind := kindOf(object).Kind
	if kind != validatingKind && kind != mutatingKind {
		_, err := new(convert.Native).Add(object)
		return err
	}
	source, err := bind(object, map[string]any{
		"apiVersion": object["apiVersion"], "kind": kind + "Binding", "spec": map[string]any{"policyName": identify(object).name},
	})
	if err != nil {
		return err
	}
	_, faults := policy.Compile(source)
	return joined(faults)
}

func (w *nativeWording) title(name string) string {
	return fmt.Sprintf("%s '%s' with binding '%s'", w.kind, w.bindings[name].policy, w.bindings[name].name)
}

func (w *nativeWording) word(decision *Decision) {
	for _, result := range decision.Results {
		for _, v := range result.Violations {
			if v.Denies() {
				decision.deny(w.title(result.Policy) + " denied request: " + v.Message)
			} else if slices.Contains(v.Actions, policy.Warn) {
				decision.Warnings = append(decision.Warnings, "Validation failed for "+w.title(result.Policy)+": "+v.Message)
			}
		}
	}
}
