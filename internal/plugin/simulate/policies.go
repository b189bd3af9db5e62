package simulate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/belay-k8s/belay/api/v1alpha1"
	"github.com/belay-k8s/belay/internal/install"
	"github.com/belay-k8s/belay/internal/jsonvalue"
	"github.com/belay-k8s/belay/internal/lock"
	"github.com/belay-k8s/belay/internal/policy"
)

var (
	policyKind    = v1alpha1.GroupVersion.WithKind("Policy")
	exceptionKind = v1alpha1.GroupVersion.WithKind("PolicyException")
)

// A family is policies that the cluster runs at one point of admission, and words in one way.
type family struct {
	set *policy.Set
	// native is nil for Belay's own.
	native *nativeWording
}

func (j *Judge) loadPolicies(ctx context.Context, onlyBundled bool) (err error) {
	policies, err := compileAll(ctx, j, policyKind, onlyBundled, policy.Compile)
	if err != nil {
		return err
	}
	exceptions, err := compileAll(ctx, j, exceptionKind, false, policy.CompileException)
	if err != nil {
		return err
	}
	j.belay.set = policy.NewSet(policies, exceptions)
	if j.nativeValidating, err = j.loadNative(ctx, validatingKind, onlyBundled); err != nil {
		return err
	}
	j.nativeMutating, err = j.loadNative(ctx, mutatingKind, onlyBundled)
	return err
}

// compileAll keeps what does not compile, as the server does: its failurePolicy then decides.
func compileAll[S, C any](ctx context.Context, j *Judge, kind schema.GroupVersionKind, onlyBundled bool, compile func(*S) (C, field.ErrorList)) ([]C, error) {
	objects, err := j.all(ctx, kind, onlyBundled)
	var all []C
	for _, object := range objects {
		source := new(S)
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object, source); err != nil {
			return nil, fmt.Errorf("%s %s: %w", kind.Kind, identify(object).name, err)
		}
		compiled, _ := compile(source)
		all = append(all, compiled)
	}
	return all, err
}

// all returns the bundle's objects of a kind, and those of the cluster's that can be seen.
func (j *Judge) all(ctx context.Context, kind schema.GroupVersionKind, onlyBundled bool) ([]map[string]any, error) {
	bundled := j.bundle.byKind[kind.GroupKind()]
	if onlyBundled {
		return bundled, nil
	}
	stored, err := j.findStored(ctx, policy.Query{Kind: kind, Selector: labels.Everything()})
	if errors.As(err, new(*UnseenError)) {
		err = nil
	}
	return slices.Concat(stored, bundled), err
}

// loadServerFlags reads the two flags that change verdicts from Belay's Deployment, where it can be seen.
func (j *Judge) loadServerFlags(ctx context.Context) error {
	kind := schema.GroupVersionKind{Group: "apps", Version: "v1", Kind: "Deployment"}
	deployment := j.bundle.byName[identity{kind.GroupKind(), install.Namespace, install.Name}]
	if deployment == nil {
		var err error
		if deployment, err = j.source.get(ctx, kind, install.Namespace, install.Name); err != nil && !errors.As(err, new(*UnseenError)) {
			return err
		}
	}
	j.exemptNamespaces = install.DefaultExemptNamespaces()
	for _, item := range jsonvalue.At[[]any](deployment, "spec", "template", "spec", "containers") {
		container, _ := item.(map[string]any)
		args := jsonvalue.At[[]any](container, "args")
		for i, arg := range args {
			flag, value, joined := strings.Cut(fmt.Sprint(arg), "=")
			if !joined && i+1 < len(args) {
				value = fmt.Sprint(args[i+1])
			}
			switch strings.TrimLeft(flag, "-") {
			case "exempt-namespaces":
				j.exemptNamespaces = strings.FieldsFunc(value, func(r rune) bool { return r == ',' || r == ' ' })
			case "lifecycle-locked-for":
				appliers, _ := lock.ParseIdentities(value) // The server does not start on a bad one.
				j.locks.LifecycleLockedFor = append(j.locks.LifecycleLockedFor, appliers...)
			}
		}
	}
	return nil
}

// decide words a verdict, without the policies that could not be run here.
func (f family) decide(verdict policy.Verdict, object map[string]any, reads *reading) Decision {
	decision := Decision{Object: object}
	for _, name := range verdict.Unconverted {
		decision.Unchecked = append(decision.Unchecked, f.title(name)+" is for another version of the kind, to which only an API server can convert it")
	}
	verdict.Results = slices.DeleteFunc(verdict.Results, func(result policy.Result) bool {
		cause := reads.unchecked(f.set.Policy(result.Policy), result)
		if cause != "" {
			decision.Unchecked = append(decision.Unchecked, f.title(result.Policy)+" could not be run: "+cause)
		}
		return cause != ""
	})
	if reads.unasked != nil && len(decision.Unchecked) == 0 {
		decision.Unchecked = []string{"a match condition could not be run: " + reads.unasked.Error()}
	}
	decision.Results = verdict.Results
	if f.native != nil {
		f.native.word(&decision)
		return decision
	}
	if denial := verdict.Denial(); denial != nil {
		decision.Denial = denial.Message
	}
	decision.Warnings = verdict.Warnings()
	return decision
}

func (f family) title(name string) string {
	if f.native != nil {
		return f.native.title(name)
	}
	return "Policy " + name
}

// Vet returns the faults of a Policy, a PolicyException or a native policy or binding, and the warnings that
// its author would get. Any other object has none.
func Vet(object map[string]any) (warnings []string, err error) {
	var faults field.ErrorList
	switch kind := kindOf(object); {
	case kind == policyKind:
		var source v1alpha1.Policy
		if err := decodeStrictly(object, &source); err != nil {
			return nil, err
		}
		warnings, faults = policy.Vet(&source)
	case kind == exceptionKind:
		var source v1alpha1.PolicyException
		if err := decodeStrictly(object, &source); err != nil {
			return nil, err
		}
		compiled, errs := policy.CompileException(&source)
		warnings, faults = compiled.Warnings(), errs
	case kind.Group == policyKind.Group:
		return nil, fmt.Errorf("%s has no kind %s: Belay's kinds are Policy and PolicyException, in %s", kind.GroupVersion(), kind.Kind, v1alpha1.GroupVersion)
	case kind.Group == nativeGroup:
		return nil, vetNative(object)
	}
	return warnings, joined(faults)
}

func joined(faults field.ErrorList) error {
	errs := make([]error, len(faults))
	for i, fault := range faults {
		errs[i] = fault
	}
	return errors.Join(errs...)
}
