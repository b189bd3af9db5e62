package policy_test

import (
	"fmt"
	"strings"
	"testing"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/belay-k8s/belay/internal/jsonvalue"
	"github.com/belay-k8s/belay/internal/policy"
)

const storedConfigMaps = `
{apiVersion: v1, kind: ConfigMap, metadata: {name: web, namespace: shop}, data: {hosts: "a,b,a", team: one}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: api, namespace: blog}, data: {hosts: "b,c"}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: empty, namespace: blog}}
`

// shows is a policy that says the value of an expression, beside a lookup named found.
func shows(kind, options, expression string) string {
	return on("configmaps") + fmt.Sprintf(`lookups: [{name: found, apiVersion: v1, kind: %s, %s}]
validations: [{expression: "false", message: withheld, messageExpression: %q}]`,
		kind, options, "'<%s>'.format([dyn("+expression+")])")
}

const byHost = `index: "object.data.hosts.split(',')"`

func TestIndexesAndFields(t *testing.T) {
	var scenarios []scenario
	for _, c := range []struct{ name, options, expression, want string }{
		{"a key has each object that gave it, once", byHost, "indexes.found.b.map(o, o.metadata.name)",
			`["api", "web"]`},
		{"a key that none gave is absent", byHost, "['z' in indexes.found, indexes.found[?'z'].hasValue()]",
			"[false, false]"},
		{"an object for which the index errs is only in the list", byHost,
			"[size(lookups.found), size(indexes.found)]", "[3, 3]"},
		{"the keys can be walked", byHost, "indexes.found.map(k, k).sort()", `["a", "b", "c"]`},
		{"one key needs no list, and may be optional", `index: "object.?data.?team"`, "indexes.found.map(k, k)",
			`["one"]`},
		{"a key may be a number", `index: "size(object.metadata.name)"`, "size(indexes.found[3])", "2"},
		{"fields keep their paths and the names", "fields: [data.team]", "lookups.found[2]",
			`{"data":{"team":"one"}, "metadata":{"name":"web", "namespace":"shop"}}`},
		{"the index sees what fields drop", byHost + ", fields: [data.team]", "indexes.found.c[0].data", "{}"},
	} {
		scenarios = append(scenarios, scenario{
			name: c.name, specs: specs(shows("ConfigMap", c.options, c.expression)), objects: storedConfigMaps,
			write: create(configMap("name: new", "")), want: "a:fail[Deny]", says: "<" + c.want + ">",
		})
	}
	runScenarios(t, scenarios)
}

func TestAnIndexShowsNoSecretsValue(t *testing.T) {
	const secret = `{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: n}, data: {k: aHVudGVyMg==}}`
	with := func(index, expression, want string) scenario {
		return scenario{
			name: index, specs: specs(shows("Secret", "index: "+index, expression)), objects: secret,
			write: create(configMap("", "")), want: "a:fail[Deny]", says: want,
		}
	}
	runScenarios(t, []scenario{
		with("object.data.k", "indexes.found.map(k, k)", "): withheld"),
		with("object.metadata.name", "indexes.found.s[0].data.k", "<[redacted]>"),
	})
}

func TestAnIndexShowsTheClusterAsItWasBeforeTheRequest(t *testing.T) {
	stored := documents(t, storedConfigMaps)
	set := setOf(t, shows("ConfigMap", byHost, "[size(indexes.found), size(indexes.found.b)] + "+
		"dyn(indexes.found.map(k, k).sort())"))
	resource := corev1.SchemeGroupVersion.WithResource("configmaps")
	old := jsonvalue.With(stored[0], "z", "data", "hosts")
	applied := policy.NewObjectRequest(policy.Attributes(resource, stored[0], old, authenticationv1.UserInfo{}),
		stored[0], old)
	applied.InReader = policy.AlreadyApplied
	for want, request := range map[string]*policy.Request{
		`<[2, 1, "b", "c"]>`: policy.NewStoredRequest(resource, stored[0], admissionregistrationv1.Create,
			authenticationv1.UserInfo{}),
		`<[3, 1, "b", "c", "z"]>`: applied,
	} {
		if got := allText(
			must(set.Validate(t.Context(), request, clusterOf(stored...))),
		); !strings.Contains(
			got,
			want,
		) {
			t.Errorf("want %s in %s", want, got)
		}
	}
}

func TestAMutationCopiesFromALookup(t *testing.T) {
	model := pod("name: model", "sidecar")
	set := setOf(t, on("pods")+"lookups: [{name: pods, apiVersion: v1, kind: Pod}]\n"+patches(
		"Object{spec: Object.spec{initContainers: lookups.pods[0].spec.containers}}",
		"[JSONPatch{op: 'add', path: '/spec/ephemeralContainers', value: lookups.pods[0].spec.containers}]"))
	mutation := must(set.Mutate(t.Context(), create(pod("", "app")).request(), clusterOf(model)))
	for _, list := range []string{"initContainers", "ephemeralContainers"} {
		if !jsonvalue.Equal(jsonvalue.At[any](mutation.Object, "spec", list),
			jsonvalue.At[any](model, "spec", "containers")) {
			t.Errorf("%s were not copied: %s %s", list, mutation.Patch, allText(mutation.Verdict))
		}
	}
}

func TestABadIndexOrFieldIsRefusedWithItsCause(t *testing.T) {
	for options, want := range map[string]string{
		"index: request.name":     "spec.lookups[0].index: Invalid value: 1:1: request cannot be read in an index",
		"index: variables.a":      "spec.lookups[0].index",
		`index: "{'a': 1}"`:       "must evaluate to a key or a list of keys",
		"fields: ['spec.rules[']": "spec.lookups[0].fields[0]",
		"fields: [spec]":          "undefined field 'found'",
	} {
		_, errs := policy.Compile(source("a", shows("ConfigMap", options, "indexes.found")))
		if !strings.Contains(fmt.Sprint(errs.ToAggregate()), want) {
			t.Errorf("%s: got %v, want %q", options, errs, want)
		}
	}
}
