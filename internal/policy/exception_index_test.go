package policy_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/belay-k8s/belay/internal/jsonvalue"
	"github.com/belay-k8s/belay/internal/policy"
)

var indexedConditions = []string{
	"object.metadata.name == 'web'", "'other' == request.namespace", "object.metadata.labels.a in ['b', 'z']",
	"'a' in object.metadata.labels", "request.name.startsWith('ot') || request.name == 'web'",
	"object.spec.containers.exists(c, c.image.startsWith('bad/') && c.name != '')",
	"object.spec.containers.exists(c, c.name == 'c1' ? true : c.gone == 1) && request.operation == 'CREATE'",
	// The first container errs, and the second decides.
	"object.spec.containers.exists(c, {'c1': 'found'}[c.name] == 'found')",
}

func (d dice) exception() string {
	condition := pick(d, append([]string{"true", "true", "request.name != 'web'",
		"request.name == 'web' || request.namespace == 'web'"}, indexedConditions...)...)
	return fmt.Sprintf("policies: %s\nreason: r\nmatchResources: %s\nmatchConditions: [{name: c, expression: %q}]\n%s",
		pick(d, "[a]", "[b]", "[a, b]"), d.match(pick(d, "", "", d.rule())), condition,
		pick(d, "", "", "", "images: ['bad/*']", "images: [i, bad/a]", "images: ['*']"))
}

func TestTheIndexOfExceptionsLosesNoneOfThem(t *testing.T) {
	d, cluster, excepted := dice{rand.New(rand.NewPCG(13, 14))}, newAPIServer(t).cluster, 0
	const everything = `matchConstraints: {resourceRules: [{apiGroups: ["*"], apiVersions: ["*"], operations: ["*"],
  resources: ["*"]}]}` + "\n"
	policies := setOf(t, everything+refuseAll, on("pods")+refuseAll+"podTemplates: true").Policies()
	for range 30 {
		var specs []string
		var indexed, unindexed []*policy.Exception
		for i := range 12 {
			specs = append(specs, d.exception())
			e, errs := policy.CompileException(exceptionSource(fmt.Sprint("x", i), specs[i]))
			if len(errs) > 0 {
				t.Fatal(errs)
			}
			indexed, unindexed = append(indexed, e), append(unindexed, e.Unindexed())
		}
		withIndex, without := policy.NewSet(policies, indexed), policy.NewSet(policies, unindexed)
		for range 40 {
			w := d.write()
			if object := must(jsonvalue.Decode(w.Object.Raw)); w.Kind.Kind == "Pod" && object != nil {
				w.Object.Raw = must(json.Marshal(jsonvalue.With(object, pod("", "i", "bad/a")["spec"], "spec")))
			}
			got := allText(must(withIndex.Validate(t.Context(), w.request(), cluster)))
			want := allText(must(without.Validate(t.Context(), w.request(), cluster)))
			if got != want {
				t.Fatalf("%s\n%s\ngot %s\nwant %s", strings.Join(specs, "\n---\n"), must(json.Marshal(w)), got, want)
			}
			if strings.Contains(got, "ExceptedBy:[x") {
				excepted++
			}
		}
	}
	if excepted < 200 {
		t.Errorf("only %d requests were excepted", excepted)
	}
}

func TestTheUsualExceptionsAreIndexed(t *testing.T) {
	specs := []string{
		"matchResources: {namespaceSelector: {matchLabels: {a: b}}}", "images: ['a/*']",
		"matchResources: {objectSelector: {matchExpressions: [{key: a, operator: Exists}]}}",
		"matchResources: {resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: ['*'], " +
			"resources: [pods], resourceNames: [a]}]}",
	}
	for _, condition := range indexedConditions {
		specs = append(specs, fmt.Sprintf("matchConditions: [{name: c, expression: %q}]", condition))
	}
	for _, spec := range specs {
		if e, _ := policy.CompileException(exceptionSource("x", "policies: [a]\nreason: r\n"+spec)); !e.IsIndexed() {
			t.Errorf("not indexed: %s", spec)
		}
	}
}
