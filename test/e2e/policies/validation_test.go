package policies

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/belay-k8s/belay/test/e2e"
)

func TestAPolicyHoldsFromReadyUntilItIsDeleted(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	policy := s.policy("keys", onConfigMaps+forbidsBad)
	s.create(configMap("good", "a: b")).silent()
	s.create(configMap("wrong", "bad: x")).denied("wrong", policy.GetName(), "no key may be named bad")
	s.dryRun().create(configMap("wrong", "bad: x")).denied("no key may be named bad")

	s.patch(policy, `spec: {validations: [{expression: "!object.?data.?worse.hasValue()", message: nor worse}]}`).
		allowed()
	s.awaitReady(policy)
	s.create(configMap("wrong", "bad: x")).allowed()
	s.create(configMap("worse", "worse: x")).denied("nor worse")

	s.delete(policy).allowed()
	s.eventuallyAllowed(configMap("worse", "worse: x"))
}

func TestADenialListsEveryViolationInOneOrderWhicheverEntryAnswers(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	s.policy("b", onConfigMaps+`
failurePolicy: Ignore
validations: [{expression: "!has(object.data.bad)", message: third}]`)
	s.policy("a", onConfigMaps+`
validations:
- {expression: "!object.?data.?bad.hasValue()", message: first}
- {expression: "true", message: never}
- {expression: "!object.?data.?bad.hasValue()", messageExpression: "'sec' + 'ond'"}`)
	var previous string
	for range 10 {
		_, text, _ := strings.Cut(s.create(configMap("wrong", "bad: x")).denied("first", "second", "third").err.Error(),
			"denied the request")
		first, second, third :=
			strings.Index(text, "first"), strings.Index(text, "second"), strings.Index(text, "third")
		if first > second || second > third || strings.Contains(text, "never") || (previous != "" && text != previous) {
			t.Fatalf("got %s\nafter %s", text, previous)
		}
		previous = text
	}
}

func TestWarnAndAuditAllow(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	s.policy("warn", onConfigMaps+forbidsBad+`validationActions: [Warn]`)
	s.policy("audit", onConfigMaps+`
validationActions: [Audit]
validations: [{expression: "!object.?data.?odd.hasValue()", message: an odd key}]
auditAnnotations: [{key: seen, valueExpression: "'saw ' + object.metadata.name"}]`)
	s.create(configMap("warned", "bad: x")).warned("no key may be named bad")
	s.create(configMap("audited", "odd: x")).silent()

	e2e.Eventually(t, "the audit log has the violation and the annotation", func() error {
		events, err := cluster.AuditEvents()
		for _, event := range events {
			if event.ObjectRef != nil && event.ObjectRef.Namespace == s.namespace && event.ObjectRef.Name == "audited" {
				return containsAll(fmt.Sprint(event.Annotations), "an odd key", "saw audited")
			}
		}
		return errors.Join(err, errors.New("no such event"))
	})
}

func TestAReasonThatMakesAppliersDeleteIsHonouredWithAWarning(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	const spec = onConfigMaps + `validations: [{expression: "!object.?data.?bad.hasValue()", reason: Invalid}]`
	s.dryRun().submit(s.draft("invalid", spec)).warned("spec.validations[0]")
	s.policy("invalid", spec)
	if err := s.create(configMap("wrong", "bad: x")).err; !apierrors.IsInvalid(err) {
		t.Fatalf("want a 422, got %v", err)
	}
}

func TestTheFirstOverrideThatMatchesWins(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	s.policy("size", onConfigMaps+`
params: {limit: 1}
validations: [{expression: "object.?data.orValue({}).size() <= params.limit",
    messageExpression: "'at most ' + string(params.limit) + ' keys'"}]
overrides:
- {namespaceSelector: {matchLabels: {tier: dev}}, validationActions: [Warn]}
- {namespaceSelector: {matchLabels: {size: large}}, params: {limit: 2}}`)
	two, three := configMap("two", "a: x, b: x"), configMap("three", "a: x, b: x, c: x")
	s.create(two).denied("at most 1 keys")

	large := s.inNewNamespace(map[string]string{"size": "large"})
	large.create(two).silent()
	large.create(three).denied("at most 2 keys")
	s.inNewNamespace(map[string]string{"size": "large", "tier": "dev"}).create(two).warned("at most 1 keys")
}

func TestExistingViolationsAreAllowedOnlyWhereThePolicySaysSo(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	old, clean := s.given(configMap("old", "bad: x")), s.given(configMap("clean", "a: b"))
	policy := s.policy("keys", onConfigMaps+`
allowExistingViolations: true
validations:
- {expression: "!object.?data.?bad.hasValue()", message: no bad key}
- {expression: "!object.?data.?worse.hasValue()", message: no worse key}`)
	s.patch(old, `data: {a: b}`).allowed()
	s.patch(old, `data: {worse: x}`).denied("no worse key")
	s.patch(clean, `data: {bad: x}`).denied("no bad key")

	s.patch(policy, `spec: {allowExistingViolations: false}`).allowed()
	s.awaitReady(policy)
	s.patch(old, `data: {a: c}`).denied("no bad key")
}

func TestAPodFromBeforeAPolicyCanLoseItsFinalizer(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	old := s.patch(s.given(pod("old", "other/app")), `metadata: {finalizers: [example.com/hold]}`).allowed().object
	s.policy("images", onPods+trustsImages+addsLabel)
	s.patch(old, `metadata: {labels: {a: b}}`).denied("images must be trusted")
	s.delete(old).allowed()
	s.patch(old, `metadata: {finalizers: null}`).has(nil, "metadata", "labels", "added")
}

func TestAnErrorFollowsItsOwnPolicyAndAffectsNoOther(t *testing.T) {
	t.Parallel()
	for name, expression := range map[string]string{
		"a missing field": `!has(object.data.trip) || object.data.absent == 'x'`,
		"the cost limit": `!has(object.data.trip) || ` +
			`[object.data.trip.split('')].all(l, l.all(a, l.all(b, l.all(c, l.all(d, a + b != c + d + 'x')))))`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newFixture(t)
			trip := "trip: " + strings.Repeat("a", 200)
			// With a screen, the API server would refuse the request in its own words.
			erring := s.policy("a-erring", onConfigMaps+
				fmt.Sprintf("screening: Never\nfailurePolicy: Ignore\nvalidations: [{expression: %q}]", expression))
			sound := s.policy("b-sound", onConfigMaps+forbidsBad)
			s.create(configMap("ignored", trip)).allowed()
			err := s.create(configMap("wrong", "bad: x, "+trip)).denied(sound.GetName()).err
			if strings.Contains(err.Error(), erring.GetName()) {
				t.Fatalf("the ignored error is in the denial: %v", err)
			}

			s.patch(erring, `spec: {failurePolicy: Fail}`).allowed()
			s.awaitReady(erring)
			err = s.create(configMap("failed", trip)).denied(erring.GetName()).err
			if strings.Contains(err.Error(), sound.GetName()) {
				t.Fatalf("the sound policy is in the denial: %v", err)
			}
			s.create(configMap("plain", "a: b")).allowed()
		})
	}
}

func TestNoValueOfASecretIsLoggedOrQuotedByAnError(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	s.policy("erring", `
matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [secrets]}]}
validations: [{expression: "{'a': true}[object.data.password]"}]`)
	const encoded = "aHVudGVyMmh1bnRlcjI="
	denial := s.create(`{apiVersion: v1, kind: Secret, metadata: {name: db}, data: {password: ` + encoded + `}}`).
		denied().err.Error()
	if text := denial + cluster.Replicas()[0].Log(); strings.Contains(text, encoded) {
		t.Fatalf("the value is in the denial or the log. The denial: %s", denial)
	}
}
