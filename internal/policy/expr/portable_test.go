package expr

import (
	"cmp"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	celconfig "k8s.io/apiserver/pkg/apis/cel"

	"github.com/belay-k8s/belay/internal/policy/expr/exprtest"
)

// asWebhookCondition returns the result, or nil for an error, and the cost that the API server's tracker charges.
func asWebhookCondition(t *testing.T, source string) func(map[string]any) (ref.Val, int64) {
	t.Helper()
	checked, issues := webhookEnv().Compile(source)
	if issues.Err() != nil {
		t.Fatalf("%s: %v", source, issues.Err())
	}
	program := must(webhookEnv().Program(checked))
	return func(object map[string]any) (ref.Val, int64) {
		result, details, err := program.Eval(map[string]any(inputsOf(object)))
		if err != nil {
			result = nil
		}
		return result, int64(*details.ActualCost())
	}
}

func TestAGuardNeverErrsAndHoldsItsConditionToItsCost(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	guarded, fired := 0, 0
	for i := range 900 {
		source := exprtest.Generate(random, "B", 1+i%3)
		if _, err := NewCompiler(nil, nil).Compile(source, everything); err != nil {
			continue
		}
		portable := NewPortable(source)
		if portable == nil || math.IsInf(portable.Cost.At(Least), 1) {
			continue
		}
		limits := GuardedCost(portable).Within(float64(i % 2 * i * 10))
		guard := NewGuard(portable)
		text, guardBound, bound := guard.Expression(limits), guard.cost(nil).At(limits), portable.Cost.At(limits)
		condition, tooLarge := asWebhookCondition(t, source), asWebhookCondition(t, cmp.Or(text, "false"))
		if text != "" {
			guarded++
		}
		for range 4 {
			object := exprtest.UnusualObject(random)
			isTooLarge, guardCost := tooLarge(object)
			if isTooLarge == nil || float64(guardCost) > guardBound {
				t.Fatalf("%s\nhas the guard %s\nwhich gives %v for %d, want at most %.0f, on %.500v", source, text,
					isTooLarge, guardCost, guardBound, object)
			}
			if isTooLarge == types.True {
				fired++
			} else if _, cost := condition(object); float64(cost) > bound {
				t.Fatalf("%s\nbehind %s\ncosts %d, want at most %.0f", source, text, cost, bound)
			}
		}
	}
	if guarded < 250 || fired < 50 {
		t.Errorf("only %d conditions had a guard, and %d guards were true", guarded, fired)
	}
}

func TestAListThatIsWalkedOnceMayBeLongerThanOneInALoop(t *testing.T) {
	condition := NewPortable("object.once.all(a, a > 0) && object.twice.all(a, object.twice.exists(b, a == b + 1))")
	cost := GuardedCost(condition)
	limits := cost.Within(celconfig.PerCallLimit)
	once, twice := limits(inputSize{".once", oneField, asItems}), limits(inputSize{".twice", oneField, asItems})
	if cost.At(limits) > celconfig.PerCallLimit || once < 16*twice || twice < 32 {
		t.Errorf("the limits are %.0f and %.0f, at a cost of %.0f", once, twice, cost.At(limits))
	}
}

func TestTheUsualConditionsHaveABoundAndTheSimplestNoGuard(t *testing.T) {
	for source, wantGuard := range map[string]bool{
		"object.metadata.name != 'a' && object.?spec.?replicas.orValue(0) > 1":                           false,
		"request.operation in ['CREATE', 'UPDATE'] && authorizer.path('/').check('get').allowed()":       false,
		"object.?spec.?a != oldObject.?spec.?a":                                                          true,
		"'admins' in request.userInfo.groups || request.userInfo.groups.join(',') == 'a'":                true,
		"size(object.list.filter(i, i.a.contains('a') && i.b.exists(k, i.b[k].startsWith('a')))) > 0":    true,
		"(object.a + object.?b.orValue([])).map(c, c.image).exists_one(i, i.lowerAscii().matches('a+'))": true,
		"[oldObject].all(object, object.spec.containers.exists(c, c.image.split('/')[0] in ['a', 'b']))": true,
	} {
		portable := NewPortable(source)
		guard := NewGuard(portable).Expression(Least)
		if portable.Cost.At(Least) > celconfig.PerCallLimit || (guard != "") != wantGuard {
			t.Errorf("%s costs %v, and has the guard %q", source, portable.Cost.At(Least), guard)
		}
	}
	if !math.IsInf(NewPortable("object.a.replace('a', object.b).contains('c')").Cost.At(Least), 1) {
		t.Error("a string that grows with two inputs has a bound")
	}
}
