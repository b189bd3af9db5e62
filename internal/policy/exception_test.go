package policy_test

import (
	"strings"
	"testing"
	"time"
)

func TestExceptions(t *testing.T) {
	bad := create(pod("labels: {legacy: 'yes'}", "bad/a"))
	with := func(exception string) []string {
		return specs(trustedImages, trustedImages, "policies: [a]\n"+exception)
	}
	const lifted, kept = "a:excepted b:fail[Deny]", "a:fail[Deny] b:fail[Deny]"
	byLabel := with("matchResources: {objectSelector: {matchLabels: {legacy: 'yes'}}}")
	runScenarios(t, []scenario{
		{name: "lift only the policies that they name", specs: byLabel, write: bad, want: lifted},
		{name: "and only from what they select", specs: byLabel, write: create(pod("", "bad/a")), want: kept},
		{
			name: "end with the label", specs: byLabel,
			write: update(pod("labels: {legacy: 'yes'}", "bad/a"), pod("", "bad/a")), want: kept,
		},
		{
			name:  "select by namespace",
			specs: with("matchResources: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: shop}}}"),
			write: bad, want: lifted,
		},
		{name: "for a namespace do not reach cluster-scoped objects",
			write: create(object("v1", "Node", "namespace: ''", "")), want: "a:fail[Deny]",
			specs: specs(on("nodes")+refuseAll,
				"policies: [a]\nmatchResources: {namespaceSelector: {matchLabels: {a: b}}}")},
		{
			name:  "select by condition",
			specs: with(`matchConditions: [{name: c, expression: "request.userInfo.username == 'alice'"}]`), write: bad,
			want: lifted,
		},
		{
			name:  "do not hold when a condition errs",
			specs: with(`matchConditions: [{name: c, expression: "object.nope == 1"}]`), write: bad, want: kept,
		},
		{name: "lift a policy's errors", write: bad, want: "a:excepted",
			specs: specs(trustedImages+"paramKind: {apiVersion: v1, kind: ConfigMap}\nparamRef: {name: gone}",
				"policies: [a]")},
		{name: "count nothing that the policy does not match", write: bad,
			specs: specs(trustedImages+"matchConditions: [{name: c, expression: 'false'}]", "policies: [a]")},
		{
			name: "hide containers by image", specs: with("images: ['bad/*']"),
			write: create(pod("", "good/a", "bad/a")), want: lifted,
		},
		{
			name: "leave the other containers to the policy", specs: with("images: [bad/a]"),
			write: create(pod("", "bad/a", "bad/ab")), want: kept,
		},
	})
}

func TestAnExceptionWarnsInItsLastWeekAndThenEnds(t *testing.T) {
	set := setOf(t, trustedImages, "policies: [a]\nexpires: '2030-01-31T00:00:00Z'")
	for now, want := range map[string]string{
		"2030-01-23T23:59:59Z": "a:excepted ",
		"2030-01-24T00:00:00Z": "a:excepted Policy a: PolicyException x0 expires at 2030-01-31T00:00:00Z",
		"2030-01-31T00:00:00Z": "a:fail[Deny] ",
	} {
		cluster := clusterOf()
		cluster.Now = func() time.Time { return must(time.Parse(time.RFC3339, now)) }
		verdict := must(set.Validate(t.Context(), create(pod("", "bad/a")).request(), cluster))
		if got := summary(verdict) + " " + strings.Join(verdict.Warnings(), ""); got != want {
			t.Errorf("at %s: got %q, want %q", now, got, want)
		}
	}
}
