package registrar

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/belay-k8s/belay/api/v1alpha1"
	"github.com/belay-k8s/belay/internal/policy"
	"github.com/belay-k8s/belay/internal/policy/entries"
	"github.com/belay-k8s/belay/internal/policy/screen"
	"github.com/belay-k8s/belay/test/e2e"
)

// forbidding returns a policy that refuses one colour, on a resource of its own name.
func forbidding(t *testing.T, name, colour string, age time.Duration) *policy.Policy {
	t.Helper()
	source := &v1alpha1.Policy{ObjectMeta: metav1.ObjectMeta{
		Name: name, CreationTimestamp: metav1.NewTime(time.Now().Add(-age)),
	}}
	e2e.Must(t, yaml.Unmarshal(fmt.Appendf(nil, `{validations: [{expression: "object.colour != '%s'"}],
		matchConstraints: {resourceRules: [
			{apiGroups: [absent.example], apiVersions: [v1], operations: [CREATE], resources: [%s]}]}}`, colour, name),
		&source.Spec))
	compiled, errs := policy.Compile(source)
	e2e.Must(t, errs.ToAggregate())
	return compiled
}

func entriesOf(policies ...*policy.Policy) []entries.Entry {
	return policy.NewSet(policies, nil).Entries()
}

func TestTheOldestPoliciesKeepTheRoomForScreens(t *testing.T) {
	var policies []*policy.Policy
	for i := range 8 {
		name := fmt.Sprint("p", i)
		long := name + strings.Repeat("x", etcdLimit/5)
		policies = append(policies, forbidding(t, name, long, time.Duration(i)*time.Hour))
	}
	outcome, stored := register(t, entriesOf(policies...), policies...)
	if len(outcome.Unregistered) > 0 || len(outcome.Widened) > 0 {
		t.Fatalf("widened: %v, and unregistered: %.300v", outcome.Widened, outcome.Unregistered)
	}
	isScreened := func(p *policy.Policy) bool { return outcome.Screenings[p.Name()].Cause == nil }
	newestScreened := slices.IndexFunc(policies, isScreened)
	if newestScreened <= 0 {
		t.Fatalf("the first screened policy is at %d, so all or none fit", newestScreened)
	}
	for i, p := range policies {
		cause, isStored := outcome.Screenings[p.Name()].Cause, strings.Contains(stored.String(), p.Name()+"xxx")
		if want := i >= newestScreened; isScreened(p) != want || isStored != want ||
			!want && cause.Reason != screen.NoRoom {
			t.Errorf("%s has the cause %v, and its screen is stored: %t", p.Name(), cause, isStored)
		}
	}
}

func TestAScreenThatCannotBeReplacedIsRemoved(t *testing.T) {
	before := forbidding(t, "widgets", "crimson", 0)
	if _, stored := register(t, entriesOf(before), before); !strings.Contains(stored.String(), "crimson") {
		t.Fatalf("the first screen is not stored: %v", stored.Webhooks)
	}
	after := forbidding(t, "widgets", "fatal", 0)
	outcome, stored, err := tryToRegister(t, entriesOf(after), after)
	if cause := outcome.Screenings["widgets"].Cause; err == nil || cause == nil ||
		cause.Reason != screen.NotRegistered || len(outcome.Unregistered) > 0 {
		t.Errorf("the error is %v, the cause %v, and unregistered: %v", err, cause, outcome.Unregistered)
	}
	if len(stored.Webhooks) != 1 || strings.Contains(stored.String(), "colour") {
		t.Errorf("want one entry with no screen, got %v", stored.Webhooks)
	}
}
