package policy

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/google/cel-go/common/types/ref"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	admissionv1 "k8s.io/api/admission/v1"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apiserver/pkg/admission"
	plugincel "k8s.io/apiserver/pkg/admission/plugin/cel"
	"k8s.io/apiserver/pkg/admission/plugin/policy/mutating/patch"
	mergeschema "sigs.k8s.io/structured-merge-diff/v6/schema"
	"sigs.k8s.io/structured-merge-diff/v6/typed"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"github.com/belay-k8s/belay/internal/jsonvalue"
	"github.com/belay-k8s/belay/internal/policy/fastpatch"
)

var noTypes = admission.NewObjectInterfacesFromScheme(runtime.NewScheme())

// A mutation that adds a part of the object to itself doubles it, and twenty of them would use up the server's memory.
const (
	// maxCopiedBytes is the API server's limit for one JSON patch.
	maxCopiedBytes = 3 << 20
	maxAddedValues = 100_000
)

func init() { jsonpatch.AccumulatedCopySizeLimit = maxCopiedBytes }

// hasGrownTooMuch counts the whole objects only in the rare case that it matters.
func hasGrownTooMuch(original, mutated map[string]any) bool {
	if !jsonvalue.MayHaveGrown(original, mutated, maxAddedValues) {
		return false
	}
	limit := jsonvalue.Count(original, math.MaxInt32) + maxAddedValues
	return jsonvalue.Count(mutated, limit) > limit
}

// apply evaluates a mutation, and returns the object with it applied. What fastpatch declines, which includes every
// error, goes to the API server's patcher.
func (in *invocation) apply(m mutation) (patched map[string]any, err error) {
	result, err := in.eval(m.Program)
	switch {
	case err != nil:
		return nil, err
	case m.patchType == admissionregistrationv1.PatchTypeApplyConfiguration:
		patched, err = in.applyConfiguration(result)
	default:
		patched, err = in.applyJSONPatch(result)
	}
	if err == nil && hasGrownTooMuch(in.session.subject.object, patched) {
		return nil, fmt.Errorf("mutations may add at most %d values to an object", maxAddedValues)
	}
	return patched, err
}

func (in *invocation) applyJSONPatch(result ref.Val) (map[string]any, error) {
	if patched, ok := fastpatch.JSONPatch(in.subject.object, result); ok {
		return patched, nil
	}
	return in.runJSONPatcher(result)
}

func (in *invocation) applyConfiguration(result ref.Val) (map[string]any, error) {
	converter := in.typeConverter(schema.GroupVersionKind(in.subject.Kind))
	if converter == nil {
		return nil, fmt.Errorf("an ApplyConfiguration needs the schema of %s, which is not known yet",
			in.subject.Kind.Kind)
	}
	if patched, ok := fastpatch.ApplyConfiguration(in.subject.object, result, converter); ok {
		return patched, nil
	}
	return in.runConfigurationPatcher(result, converter)
}

func (in *invocation) runJSONPatcher(result ref.Val) (map[string]any, error) {
	return in.runPatcher(patch.NewJSONPatcher(evaluated{withExactIntegers(result)}),
		fieldsOfJSONPatch(result, in.subject.object), nil)
}

func (in *invocation) runConfigurationPatcher(
	result ref.Val, converter managedfields.TypeConverter,
) (map[string]any, error) {
	fields, _ := result.Value().(map[string]any)
	return in.runPatcher(patch.NewApplyConfigurationPatcher(evaluated{result}),
		fieldsOfConfiguration(fields, in.subject.object), &tolerantConverter{TypeConverter: converter})
}

func (in *invocation) runPatcher(
	patcher patch.Patcher, parts patchFields, converter managedfields.TypeConverter,
) (map[string]any, error) {
	patched, err := patcher.Patch(in.ctx, patch.Request{
		ObjectInterfaces: noTypes,
		TypeConverter:    converter,
		VersionedAttributes: &admission.VersionedAttributes{
			Attributes:      in.subject.attributes(),
			VersionedKind:   schema.GroupVersionKind(in.subject.Kind),
			VersionedObject: admission.NewLazyObject(&unstructured.Unstructured{Object: parts.of(in.subject.object)}),
		},
	}, 0)
	if err != nil {
		return nil, in.withheldIfSecret(err)
	}
	return parts.merge(in.subject.object, patched.(*unstructured.Unstructured).Object), nil
}

// evaluated stands in for a patcher's expression, and returns a value that is already computed.
type evaluated struct{ value ref.Val }

func (e evaluated) ForInput(context.Context, *admission.VersionedAttributes, *admissionv1.AdmissionRequest,
	plugincel.OptionalVariableBindings, *corev1.Namespace, int64,
) (plugincel.EvaluationResult, int64, error) {
	return plugincel.EvaluationResult{EvalResult: e.value}, 0, nil
}

func (evaluated) CompilationErrors() []error { return nil }

// A tolerantConverter serves one merge, in which it is given the patch and then the object. Fields of the
// object that the schema lacks, as when the cluster is newer than the schema, pass through. Those of the
// patch are still refused.
type tolerantConverter struct {
	managedfields.TypeConverter
	patch *typed.TypedValue
}

func (c *tolerantConverter) ObjectToTyped(
	object runtime.Object, options ...typed.ValidationOptions,
) (*typed.TypedValue, error) {
	converted, err := c.TypeConverter.ObjectToTyped(object, options...)
	if c.patch == nil || err == nil {
		c.patch = cmp.Or(c.patch, converted)
		return converted, err
	}
	open := withOpenStructs(c.patch.Schema())
	// Only values of one schema merge, and the patcher holds the patch already.
	reopened, err := typed.AsTyped(c.patch.AsValue(), open, c.patch.TypeRef())
	if err != nil {
		return nil, err
	}
	*c.patch = *reopened
	return typed.AsTyped(value.NewValueInterface(object.(*unstructured.Unstructured).Object), open, c.patch.TypeRef(),
		options...)
}

// withOpenStructs copies a schema, so that each named struct takes any other field as an opaque value.
func withOpenStructs(closed *mergeschema.Schema) *mergeschema.Schema {
	open := &mergeschema.Schema{Types: slices.Clone(closed.Types)}
	for i, definition := range open.Types {
		if m := definition.Map; m != nil && m.ElementType == (mergeschema.TypeRef{}) {
			open.Types[i].Map = &mergeschema.Map{
				Fields: m.Fields, Unions: m.Unions, ElementRelationship: m.ElementRelationship,
				ElementType: mergeschema.TypeRef{NamedType: new("__untyped_atomic_")},
			}
		}
	}
	return open
}
