package policy_test

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	plugincel "k8s.io/apiserver/pkg/admission/plugin/cel"
	"k8s.io/apiserver/pkg/admission/plugin/policy/validating"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/apiserver/pkg/cel/environment"

	"github.com/belay-k8s/belay/internal/jsonvalue"
)

// upstreamValidator compiles a native policy as the API server does.
func upstreamValidator(spec admissionregistrationv1.ValidatingAdmissionPolicySpec) validating.Validator {
	compiler := must(plugincel.NewCompositedCompiler(
		environment.MustBaseEnvSet(environment.DefaultCompatibilityVersion())))
	options := plugincel.OptionalVariableDeclarations{HasParams: spec.ParamKind != nil}
	for _, variable := range spec.Variables {
		compiler.CompileAndStoreVariable(&validating.Variable{Name: variable.Name, Expression: variable.Expression},
			options, environment.StoredExpressions)
	}
	rules, messages := make([]plugincel.ExpressionAccessor, len(spec.Validations)), make([]plugincel.ExpressionAccessor,
		len(spec.Validations))
	for i, v := range spec.Validations {
		rules[i] = &validating.ValidationCondition{Expression: v.Expression, Message: v.Message}
		if v.MessageExpression != "" {
			messages[i] = &validating.MessageExpressionCondition{MessageExpression: v.MessageExpression}
		}
	}
	compile := func(expressions []plugincel.ExpressionAccessor) plugincel.ConditionEvaluator {
		return compiler.CompileCondition(expressions, options, environment.StoredExpressions)
	}
	return validating.NewValidator(compile(rules), nil, compile(nil), compile(messages), nil, nil)
}

// damaged returns a copy of a value with a few of its parts missing, doubled or of another type.
func (d dice) damaged(value any) any {
	if d.IntN(40) == 0 {
		return pick[any](d, nil, true, false, int64(0), "", []any{}, map[string]any{})
	}
	switch value := value.(type) {
	case map[string]any:
		copied := map[string]any{}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if d.IntN(20) > 0 {
				copied[key] = d.damaged(value[key])
			}
		}
		return copied
	case []any:
		copied := []any{}
		for _, item := range value {
			for range pick(d, 1, 1, 1, 0, 2) {
				copied = append(copied, d.damaged(item))
			}
		}
		return copied
	}
	return value
}

// The engine decodes lazily, shares variables, skips messages and meters cost. None of that may show.
func TestValidationAgreesWithTheAPIServerOnDamagedObjects(t *testing.T) {
	d, kinds := dice{rand.New(rand.NewPCG(7, 8))}, map[validating.PolicyDecisionEvaluation]int{}
	for _, s := range conformanceSuites(t) {
		oracle := upstreamValidator(s.spec)
		var params runtime.Object
		if len(s.params) > 0 {
			params = &unstructured.Unstructured{Object: s.params[0]}
		}
		for i := range 5 * len(s.cases) {
			object := map[string]any(s.cases[i/5].Object)
			if spec, ok := object["spec"]; ok {
				object = jsonvalue.With(object, d.damaged(spec), "spec")
			}
			w := create(object)
			verdict := must(s.set.Validate(t.Context(), w.request(), s.cluster))
			if len(verdict.Results) == 0 {
				continue
			}
			var got, want []string
			for _, violation := range verdict.Results[0].Violations {
				if violation.Error {
					violation.Message = "error"
				}
				got = append(got, strings.Join(strings.Fields(violation.Message), " "))
			}
			attributes := w.versioned()
			for _, decision := range oracle.Validate(t.Context(), attributes.GetResource(), attributes, params, nil,
				celconfig.RuntimeCELCostBudget, nil).Decisions {
				if kinds[decision.Evaluation]++; decision.Evaluation == validating.EvalError {
					decision.Message = "error"
				}
				if decision.Action == validating.ActionDeny {
					want = append(want, strings.Join(strings.Fields(decision.Message), " "))
				}
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Fatalf("%s on %s:\n%s", s.name, w.Object.Raw, diff)
			}
		}
	}
	if kinds[validating.EvalAdmit] < 100 || kinds[validating.EvalDeny] < 100 || kinds[validating.EvalError] < 100 {
		t.Errorf("the objects gave too few of some outcome: %v", kinds)
	}
}
