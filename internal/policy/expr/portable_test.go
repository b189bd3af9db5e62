package expr

import (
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

// withSomethingLarge is past the limits of the cheapest form, in one field.
func withSomethingLarge(random *rand.Rand) map[string]any {
	list := make([]any, 300)
	for i := range list {
		list[i] = fmt.Sprint(i)
	}
	large := map[string]any{
		"text": strings.Repeat("a", 20_000), "long": strings.Repeat("b", 20_000), "list": list,
		"items": []any{map[string]any{"tags": list}},
	}
	key := []string{"text", "long", "list", "items"}[random.IntN(4)]
	return jsonvalue.With(randomObject(random), large[key], key)
}

func TestAPortableConditionSendsAllThatItsSourceDoesWithinItsCost(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	rewritten, widened := 0, 0
	for i := range 1200 {
		source := generate(random, "B", 1+i%3, false)
		forms := NewPortable(source)
		if forms == nil || forms[0].Expression == source {
			continue
		}
		rewritten++
		cheapest := forms[len(forms)-1]
		original, exact, bounded := asWebhookCondition(t, source), asWebhookCondition(t, forms[0].Expression),
			asWebhookCondition(t, cheapest.Expression)
		for range 3 {
			object := randomObject(random)
			want, _ := original(object)
			if got, _ := exact(object); got != want {
				t.Fatalf("%s\nas %s\ngives %v on %v, want %v", source, forms[0].Expression, got, object, want)
			}

			object = withSomethingLarge(random)
			want, unbounded := original(object)
			got, cost := bounded(object)
			// Past the cost limit, the source has no result to compare with.
			if got != want && got != types.True && unbounded <= celconfig.PerCallLimit || cost > cheapest.Cost {
				t.Fatalf("%s\nas %s\ngives %v for %d, want %v for at most %d", source, cheapest.Expression, got, cost,
					want, cheapest.Cost)
			}
			if got != want {
				widened++
			}
		}
	}
	if rewritten < 300 || widened < 100 {
		t.Errorf("only %d conditions were rewritten, and %d results widened", rewritten, widened)
	}
}

func TestWhichConditionsArePortable(t *testing.T) {
	for source, want := range map[string]string{
		"object.metadata.name != 'a' // as it is": "object.metadata.name != 'a' // as it is",
		"!object.list.exists(i, i == 1)":          "!(!(size(object.list) > 8192) && object.list.exists(i, i == 1))",
		"'admins' in request.userInfo.groups": `size(request.userInfo.groups) > 131072 || ` +
			`"admins" in request.userInfo.groups`,
		// The cost of these depends on more than a size that can be tested.
		"object.list.join(',') == 'a'":                                "",
		"size(object.list.filter(i, i.contains('a') && i != '')) > 0": "",
	} {
		var got string
		if forms := NewPortable(source); forms != nil {
			got = forms[0].Expression
		}
		if got != want {
			t.Errorf("%s became %q, want %q", source, got, want)
		}
	}
	for _, source := range []string{
		"object.?spec.?a != oldObject.?spec.?a", "request.?userInfo.?groups == optional.of([request.name])",
		"size(object.list.filter(i, has(i.a) && i.a.contains('a'))) > 0",
		"[oldObject].all(object, object.spec.containers.exists(c, c.image.split('/')[0] in ['a', 'b']))",
	} {
		if NewPortable(source) == nil {
			t.Errorf("%s is not portable", source)
		}
	}
}
