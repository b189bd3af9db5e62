package policy_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/belay-k8s/belay/internal/policy"
	"github.com/belay-k8s/belay/internal/policy/entries"
)

// similarPolicies differ from one another in one or two things, as those that a template makes do.
func (d dice) similarPolicies(t *testing.T, count int, body string) *policy.Set {
	value := func(i int) string { return pick(d, "b", "c", fmt.Sprint("v", i), fmt.Sprint("v", i)) }
	varying := []func(i int) string{
		func(i int) string { return "matchResources: {namespaceSelector: {matchLabels: {a: " + value(i) + "}}}" },
		func(i int) string { return "matchResources: {objectSelector: {matchLabels: {a: " + value(i) + "}}}" },
		func(i int) string {
			return fmt.Sprintf("matchResources: {namespaceSelector: {matchExpressions: [{key: %s, operator: %s}]}}",
				pick(d, "a", fmt.Sprint("k", i)), pick(d, "Exists", "DoesNotExist", "NotIn, values: [b, "+value(i)+"]"))
		},
		func(i int) string {
			return fmt.Sprintf("matchConditions: [{name: c, expression: \"request.name.startsWith('%s') // %d\"}]",
				pick(d, "we", "ot", "x", "x", "x"), i)
		},
	}
	varying = []func(int) string{pick(d, varying...), pick(d, varying...)}
	rules := []func(int) string{
		func(int) string { return on("pods") }, func(int) string { return on("namespaces") },
		func(i int) string {
			return on(pick(d, "pods", "apps:deployments", fmt.Sprintf("g%d.example:things", i)))
		},
	}
	rule := pick(d, rules...)
	var policies []*policy.Policy
	for i := range count {
		spec := rule(i) + body + pick(d, varying...)(i) + pick(d, "", "", "", "\nfailurePolicy: Ignore")
		policies = append(policies, compile(t, fmt.Sprintf("p%03d", i), spec))
	}
	return policy.NewSet(policies, nil)
}

// run returns the policies that the API server would have Belay run on a write, in order.
func (a *apiServer) run(t *testing.T, layout []entries.Entry, w write) (names []string, calls int) {
	for _, entry := range layout {
		if a.calls(t, entry.Webhook, w) {
			names, calls = append(names, entry.Policies...), calls+1
		}
	}
	return names, calls
}

func TestEveryLayoutRunsThePoliciesThatMatchOnceAndInOrder(t *testing.T) {
	d, server := dice{rand.New(rand.NewPCG(15, 16))}, newAPIServer(t)
	var merged, widened, ran int
	for round := range 16 {
		mutating := round%2 == 1
		set := d.similarPolicies(t, 80, map[bool]string{false: refuseAll, true: patches("Object{}")}[mutating])
		layouts := entries.Layouts(set.Entries())
		for range 12 {
			w := d.write()
			want, wantCalls := server.run(t, set.Entries(), w)
			ran += len(want)
			for i, layout := range layouts {
				got, calls := server.run(t, layout, w)
				got = slices.DeleteFunc(got, func(name string) bool { return !slices.Contains(want, name) })
				if !mutating {
					slices.Sort(got)
					slices.Sort(want)
				}
				isWidened := slices.ContainsFunc(layout, func(e entries.Entry) bool { return e.Widened })
				if !slices.Equal(got, want) || !isWidened && calls > wantCalls {
					t.Fatalf("round %d, layout %d: %d calls ran %v, want at most %d and %v:\n%s", round, i, calls, got,
						wantCalls, want, must(json.Marshal(w)))
				}
				if isWidened {
					widened++
				} else if len(layout) < len(set.Entries()) {
					merged++
				}
			}
		}
	}
	if merged < 50 || widened < 20 || ran < 300 {
		t.Errorf("%d checks were of merged layouts, %d of widened ones, and %d policies ran", merged, widened, ran)
	}
}

func TestManyPoliciesNeedFewEntries(t *testing.T) {
	const count = 200
	for _, c := range []struct {
		name, spec string
		// exact is the most entries of the smallest layout that is not widened, and smallest those of the last.
		exact, smallest int
	}{
		{"each for a namespace", trustedImages +
			"podTemplates: true\nmatchResources: {namespaceSelector: {matchLabels: {team: t#, env: prod}}}", 2, 2},
		{"each mutating a namespace, some failing open", on("pods") + patches("Object{}") +
			"matchResources: {namespaceSelector: {matchLabels: {team: t#}}}\nfailurePolicy: ?", 2, 2},
		{"each with a condition", trustedImages + `matchConditions: [{name: c,
  expression: "object.spec.containers.exists(c, c.image.startsWith('r#/'))"}]`, 4, 4},
		{"each for its own kind", on("g#.example:things") + refuseAll, 1, 1},
		{"each for a label of its own", trustedImages +
			"matchResources: {namespaceSelector: {matchLabels: {t#: 'yes'}}}", count, 1},
	} {
		var policies []*policy.Policy
		for i := range count {
			spec := strings.NewReplacer("#", fmt.Sprint(i), "?", []string{"Fail", "Ignore"}[i%2]).Replace(c.spec)
			policies = append(policies, compile(t, fmt.Sprintf("p%03d", i), spec))
		}
		layouts := entries.Layouts(policy.NewSet(policies, nil).Entries())
		smallest := len(layouts[len(layouts)-1])
		layouts = slices.DeleteFunc(layouts, func(layout []entries.Entry) bool { return layout[0].Widened })
		if exact := len(layouts[len(layouts)-1]); exact > c.exact || smallest > c.smallest {
			t.Errorf("%s: %d exact entries and %d at the least, want %d and %d", c.name, exact, smallest, c.exact,
				c.smallest)
		}
	}
}

// A false condition hides another's error, so neither a guard nor the budget may take it away alone. calls fails the
// test on an error.
func TestAnEntryErrsOnlyWhereItsPolicyWould(t *testing.T) {
	server := newAPIServer(t)
	const errs = "object.metadata.annotations['role'] != 'none'"
	manyContainers := create(pod("namespace: web", slices.Repeat([]string{"app"}, 200)...))
	for _, condition := range []string{
		"object.spec.containers.exists(c, object.spec.containers.exists(d, c.image.matches('^x#') && c != d))",
		"object.spec.containers.exists_one(c, c.image.contains('x#') || c.name == 'x')",
		"object.metadata.name.replace('x#', object.kind).contains('x')",
		"size(object.spec.containers.filter(c, c.gone == 1 && object.spec.containers.exists(d, false))) > # + 1",
	} {
		var policies []*policy.Policy
		for i := range 20 {
			policies = append(policies, compile(t, fmt.Sprint("p", i), trustedImages+fmt.Sprintf(
				"matchConditions: [{name: first, expression: %q}, {name: second, expression: %q}]",
				strings.ReplaceAll(condition, "#", fmt.Sprint(i)), errs)))
		}
		for _, count := range []int{1, len(policies)} {
			layout := entries.Layouts(policy.NewSet(policies[:count], nil).Entries())[0]
			server.run(t, layout, create(pod("namespace: web", "app")))
			server.run(t, layout, manyContainers)
		}
	}
}
