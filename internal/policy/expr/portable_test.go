package expr

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	celconfig "k8s.io/apiserver/pkg/apis/cel"

	"github.com/belay-k8s/belay/internal/jsonvalue"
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

// unusualObject has one field that is past the limits of the last level, absent, or of another type.
func unusualObject(random *rand.Rand) map[string]any {
	list := make([]any, 300)
	for i := range list {
		list[i] = fmt.Sprint(i)
	}
	long := strings.Repeat("a", 20_000)
	choices := map[string][]any{
		"text": {long, long, nil, int64(1)},
		"long": {long, nil},
		"list": {list, []any{long}, nil, "a"},
		"items": {
			[]any{map[string]any{"tags": list}},
			[]any{map[string]any{}},
		},
		"map": {map[string]any{"a": long}, nil, list[:2]},
	}
	key := []string{"text", "long", "list", "items", "map"}[random.IntN(5)]
	if value := choices[key][random.IntN(len(choices[key]))]; value != nil {
		return jsonvalue.With(randomObject(random), value, key)
	}
	return jsonvalue.Without(randomObject(random), key)
}

func TestAGuardNeverErrsAndHoldsItsConditionToItsCost(t *testing.T) {
	random, last := rand.New(rand.NewPCG(3, 4)), len(Levels)-1
	guarded, fired := 0, 0
	for i := range 900 {
		source := generate(random, "B", 1+i%3, false)
		if _, err := NewCompiler(nil, nil).Compile(source, everything); err != nil {
			continue
		}
		portable := NewPortable(source)
		if portable == nil || portable.Costs[last] == Unbounded {
			continue
		}
		guard := NewGuard(portable)
		condition, tooLarge := asWebhookCondition(
			t,
			source,
		), asWebhookCondition(
			t,
			cmp.Or(guard.Expression(last), "false"),
		)
		if guard.Expression(last) != "" {
			guarded++
		}
		for range 4 {
			object := unusualObject(random)
			isTooLarge, guardCost := tooLarge(object)
			if isTooLarge == nil || guardCost > guard.Cost(last) {
				t.Fatalf("%s\nhas the guard %s\nwhich gives %v for %d, want at most %d, on %.500v", source,
					guard.Expression(last), isTooLarge, guardCost, guard.Cost(last), object)
			}
			if isTooLarge == types.True {
				fired++
			} else if _, cost := condition(object); cost > portable.Costs[last] {
				t.Fatalf("%s\nbehind %s\ncosts %d, want at most %d", source, guard.Expression(last), cost,
					portable.Costs[last])
			}
		}
	}
	if guarded < 250 || fired < 100 {
		t.Errorf("only %d conditions had a guard, and %d guards were true", guarded, fired)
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
		guard := NewGuard(portable).Expression(0)
		if portable.Costs[len(Levels)-1] > celconfig.PerCallLimit || (guard != "") != wantGuard {
			t.Errorf("%s costs %v, and has the guard %q", source, portable.Costs, guard)
		}
	}
	if NewPortable("object.a.replace('a', object.b).contains('c')").Costs[0] != Unbounded {
		t.Error("a string that grows with two inputs has a bound")
	}
}
