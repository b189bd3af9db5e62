package policies

import (
	"fmt"
	"strings"
	"testing"
)

// Comparing two lists costs the same however much their items hold. So on thousands of keys this would run
// for minutes before it reached a cost limit.
const slowValidation = `variables: [{name: copies, expression: "[1, 2, 3, 4, 5].map(n, object.data)"}]
validations: [{expression: "object.data.all(a, object.data.all(b, variables.copies == variables.copies))"}]
`

func TestAPolicyThatRunsOutOfTimeFollowsItsFailurePolicyAndAffectsNoOther(t *testing.T) {
	t.Parallel()
	var keys strings.Builder
	for i := range 2000 {
		fmt.Fprintf(&keys, "k%d: v, ", i)
	}
	for _, failurePolicy := range []string{"Fail", "Ignore"} {
		// The two policies share a webhook entry. The second runs last, and for long enough to check the deadline.
		s, shared := newFixture(t), onConfigMaps+"failurePolicy: "+failurePolicy+"\n"
		slow := s.draft("a-slow", shared+slowValidation)
		s.installAll(slow, s.draft("b-quick", shared+
			`validations: [{expression: "object.data.filter(k, k == 'bad') == []", message: no key may be named bad}]`))
		s.eventuallyDenied(configMap("small", "bad: x"), "no key may be named bad")

		refusal := s.create(configMap("large", keys.String()+"bad: x")).denied("no key may be named bad").err.Error()
		if closed := failurePolicy == "Fail"; strings.Contains(refusal, slow.GetName()) != closed ||
			strings.Contains(refusal, "ran out of time") != closed {
			t.Errorf("under failurePolicy: %s, the refusal is: %s", failurePolicy, refusal)
		}
	}
}
