package policy_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apiserver/pkg/admission"
	plugincel "k8s.io/apiserver/pkg/admission/plugin/cel"
	"k8s.io/apiserver/pkg/admission/plugin/policy/matching"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/matchconditions"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/cel/environment"
	listers "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/belay-k8s/belay/internal/jsonvalue"
	"github.com/belay-k8s/belay/internal/policy"
	"github.com/belay-k8s/belay/internal/policy/entries"
)

type dice struct{ *rand.Rand }

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

func (d dice) rule() string {
	return fmt.Sprintf("{apiGroups: %s, apiVersions: %s, operations: %s, resources: %s%s}",
		pick(d, "['*']", "['*']", "['']", "[apps, '']"), pick(d, "['*']", "[v1]", "[v1]", "[v2]"),
		pick(d, "['*']", "['*']", "[CREATE]", "[UPDATE, DELETE]"),
		pick(d, "['*']", "['*/*']", "[pods]", "['pods/*', deployments]", "['*/status']",
			"[namespaces, nodes, pods/status]"),
		pick(d, "", "", "", "", ", scope: Cluster", ", scope: Namespaced", ", resourceNames: [web]"))
}

func (d dice) selector() string {
	return pick(d, "{}", "{}", "{}", "{matchLabels: {a: b}}",
		"{matchExpressions: [{key: a, operator: NotIn, values: [b]}]}",
		"{matchExpressions: [{key: a, operator: Exists}]}", "{matchExpressions: [{key: a, operator: DoesNotExist}]}")
}

func (d dice) match(rules ...string) string {
	return fmt.Sprintf("{resourceRules: [%s], excludeResourceRules: [%s], namespaceSelector: %s, objectSelector: %s, "+
		"matchPolicy: %s}",
		strings.Join(rules, ", "), pick(d, "", "", d.rule()), d.selector(), d.selector(),
		pick(d, "Exact", "Equivalent"))
}

func (d dice) scope() string {
	return "matchConstraints: " + d.match(d.rule(), d.rule()) + "\nmatchResources: " +
		d.match(pick(d, "", "", d.rule())) + "\n"
}

var namespaceLabels = map[string]string{"web": "a: b", "other": "a: c"}

func (d dice) write() write {
	kind := pick(d, "Pod", "Pod", "Deployment", "Namespace", "Node")
	name, namespace := pick(d, "web", "other"), pick(d, "web", "other")
	build := func(labels string) map[string]any {
		built := deployment(1, pick(d, "", "a: b", "a: c"), "i")
		built["metadata"] = parse(fmt.Sprintf("{name: %s, namespace: %s, labels: {%s}}", name, namespace, labels))
		if built["kind"] = kind; kind != "Deployment" {
			built["apiVersion"] = "v1"
		}
		if kind == "Namespace" || kind == "Node" {
			delete(built["metadata"].(map[string]any), "namespace")
		}
		return built
	}
	old, object := build(pick(d, "", "a: b")), build(pick(d, "", "a: b", "a: c"))
	if kind == "Namespace" {
		old = build(namespaceLabels[name])
	}
	return pick(d, create(object), update(old, object), update(old, object).via("status"), remove(old))
}

// An apiServer matches requests with the API server's own code.
type apiServer struct {
	matcher    *matching.Matcher
	compiler   plugincel.ConditionCompiler
	conditions map[string]matchconditions.Matcher
	cluster    *policy.Cluster
}

func newAPIServer(t *testing.T) *apiServer {
	store := cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil)
	var objects []map[string]any
	for name, text := range namespaceLabels {
		objects = append(objects, documents(t, namespace(name, text))...)
		typed := &corev1.Namespace{}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(objects[len(objects)-1], typed); err != nil ||
			store.Add(typed) != nil {
			t.Fatal(err)
		}
	}
	cluster := clusterOf(objects...)
	cluster.Serves = func(_ context.Context, resource schema.GroupVersionResource) bool {
		return resource.Version == "v1"
	}
	return &apiServer{
		matcher: matching.NewMatcher(listers.NewNamespaceLister(store), nil), cluster: cluster,
		compiler:   plugincel.NewConditionCompiler(environment.MustBaseEnvSet(version.MajorMinor(1, 29))),
		conditions: map[string]matchconditions.Matcher{},
	}
}

func (w write) versioned() *admission.VersionedAttributes {
	decode := func(raw runtime.RawExtension) runtime.Object {
		if object := must(jsonvalue.Decode(raw.Raw)); object != nil {
			return &unstructured.Unstructured{Object: object}
		}
		return nil
	}
	object, old := decode(w.Object), decode(w.OldObject)
	return &admission.VersionedAttributes{
		Attributes: admission.NewAttributesRecord(object, old, schema.GroupVersionKind(w.Kind), w.Namespace, w.Name,
			schema.GroupVersionResource(w.Resource),
			w.SubResource, admission.Operation(w.Operation), nil, false,
			&user.DefaultInfo{Name: w.UserInfo.Username, Groups: w.UserInfo.Groups}),
		VersionedKind: schema.GroupVersionKind(w.Kind), VersionedObject: admission.NewLazyObject(object),
		VersionedOldObject: admission.NewLazyObject(old),
	}
}

type criteria admissionregistrationv1.MatchResources

func (c criteria) GetMatchResources() admissionregistrationv1.MatchResources {
	return admissionregistrationv1.MatchResources(c)
}

func (c criteria) GetParsedNamespaceSelector() (labels.Selector, error) {
	return metav1.LabelSelectorAsSelector(c.NamespaceSelector)
}

func (c criteria) GetParsedObjectSelector() (labels.Selector, error) {
	return metav1.LabelSelectorAsSelector(c.ObjectSelector)
}

var noOtherVersions = admission.NewObjectInterfacesFromScheme(runtime.NewScheme())

func (a *apiServer) matches(t *testing.T, match admissionregistrationv1.MatchResources, w write) bool {
	matches, _, _, err := a.matcher.Matches(w.versioned(), noOtherVersions, criteria(match))
	if err != nil {
		t.Fatal(err)
	}
	return matches
}

// sends reports whether Kubernetes 1.30 would call one of the policy's validating entries.
func (a *apiServer) sends(t *testing.T, p *policy.Policy, w write) bool {
	return slices.ContainsFunc(p.Webhooks(), func(hook entries.Webhook) bool {
		return !hook.Mutating && a.calls(t, hook, w)
	})
}

// calls reports whether Kubernetes 1.30 would call an entry, whose conditions must not err.
func (a *apiServer) calls(t *testing.T, hook entries.Webhook, w write) bool {
	calls, err := a.callsOrErrs(t, hook, w)
	if err != nil {
		t.Fatal(err)
	}
	return calls
}

func (a *apiServer) callsOrErrs(t *testing.T, hook entries.Webhook, w write) (bool, error) {
	match := admissionregistrationv1.MatchResources{
		NamespaceSelector: hook.NamespaceSelector, ObjectSelector: hook.ObjectSelector,
	}
	for _, rule := range hook.Rules {
		match.ResourceRules = append(match.ResourceRules, admissionregistrationv1.NamedRuleWithOperations{
			RuleWithOperations: rule,
		})
	}
	if !a.matches(t, match, w) {
		return false, nil
	}
	var err error
	for _, c := range hook.MatchConditions {
		if a.conditions[c.Expression] == nil {
			compiled := a.compiler.CompileCondition(
				[]plugincel.ExpressionAccessor{(*matchconditions.MatchCondition)(&c)},
				plugincel.OptionalVariableDeclarations{}, environment.NewExpressions)
			if errs := compiled.CompilationErrors(); len(errs) > 0 {
				return false, notAcceptedError{errs[0]}
			}
			a.conditions[c.Expression] = matchconditions.NewMatcher(compiled, nil, "", "", "")
		}
		result := a.conditions[c.Expression].Match(t.Context(), w.versioned(), nil, nil)
		if result.Error == nil && !result.Matches {
			return false, nil
		}
		err = cmp.Or(err, result.Error)
	}
	return err == nil, err
}

// A notAcceptedError is why an API server would not store an entry.
type notAcceptedError struct{ error }

func (a *apiServer) denies(t *testing.T, p *policy.Policy, w write) bool {
	return must(policy.NewSet([]*policy.Policy{p}, nil).Validate(t.Context(), w.request(), a.cluster)).Denied()
}

func TestMatchingAgreesWithTheAPIServer(t *testing.T) {
	d, server, matched := dice{rand.New(rand.NewPCG(3, 4))}, newAPIServer(t), 0
	for range 300 {
		spec := d.scope() + refuseAll
		p := compile(t, "a", spec)
		for range 20 {
			w := d.write()
			want := server.matches(t, *p.Source().Spec.MatchConstraints, w) &&
				server.matches(t, *p.Source().Spec.MatchResources, w)
			if got := server.denies(t, p, w); got != want {
				t.Fatalf("%s\nmatches %v, want %v:\n%s", spec, got, want, must(json.Marshal(w)))
			}
			if want {
				matched++
			}
		}
	}
	if matched < 300 {
		t.Errorf("only %d requests matched", matched)
	}
}

// Examine does not use the index.
func TestTheIndexOfManyPoliciesLosesNoneOfThem(t *testing.T) {
	d, cluster, matched := dice{rand.New(rand.NewPCG(11, 12))}, newAPIServer(t).cluster, 0
	for range 40 {
		var specs []string
		for range 8 {
			specs = append(specs, "matchConstraints: {resourceRules: ["+d.rule()+"]}\n"+refuseAll+
				pick(d, "", "podTemplates: true"))
		}
		set := setOf(t, specs...)
		for range 30 {
			w := d.write()
			var got, want []string
			for _, result := range must(set.Validate(t.Context(), w.request(), cluster)).Results {
				got = append(got, result.Policy)
			}
			for _, p := range set.Policies() {
				if _, matches, err := set.JudgeStored(t.Context(), p, w.request(), cluster); err != nil {
					t.Fatal(err)
				} else if matches {
					want = append(want, p.Name())
				}
			}
			if matched += len(want); !slices.Equal(got, want) {
				t.Fatalf("%s\nran %v, want %v:\n%s", strings.Join(specs, "\n---\n"), got, want, must(json.Marshal(w)))
			}
		}
	}
	if matched < 500 {
		t.Errorf("only %d policies matched", matched)
	}
}

func TestHooksLetThroughAllThatAPolicyDenies(t *testing.T) {
	d, server := dice{rand.New(rand.NewPCG(5, 6))}, newAPIServer(t)
	for _, body := range []string{refuseAll, refuseAll + "podTemplates: true", "lock: {preventDelete: true}"} {
		denied, sent := 0, 0
		for range 120 {
			spec := d.scope() + body
			p := compile(t, "a", spec)
			for range 20 {
				w := d.write()
				denies, sends := server.denies(t, p, w), server.sends(t, p, w)
				if denies && !sends {
					t.Fatalf("%s\ndenies what its hooks do not send:\n%s", spec, must(json.Marshal(w)))
				}
				if sends {
					sent++
				}
				if denies {
					denied++
				}
			}
		}
		if denied < 100 || sent > 2*denied {
			t.Errorf("%s: %d requests were denied, of %d sent", body, denied, sent)
		}
	}
}

func TestHooksKeepAwayWhatMustSurviveAnOutage(t *testing.T) {
	server := newAPIServer(t)
	everything := compile(t, "a",
		`matchConstraints: {
  resourceRules: [{apiGroups: ["*"], apiVersions: ["*"], operations: ["*"], resources: ["*/*"]}],
  excludeResourceRules: [{apiGroups: [""], apiVersions: [v1], operations: ["*"], resources: [secrets]}]}
matchConditions: [{name: portable, expression: "request.name != 'skip'"}, {name: other, expression: "params.x == 1"}]
params: {x: 1}
`+refuseAll)
	templates := compile(t, "a",
		trustedImages+"podTemplates: true\nmatchResources: {objectSelector: {matchLabels: {a: b}}}")
	named := compile(t, "a", strings.Replace(trustedImages, "resources:", "resourceNames: [web], resources:", 1))
	lock := compile(t, "a", locks(""))
	conditional := compile(t, "a",
		locks("")+`matchConditions: [{name: c, expression: "object.data.a == 'x' // stored"}]`)
	selected := deployment(1, "a: b", "i")
	for _, test := range []struct {
		name   string
		policy *policy.Policy
		write  write
		want   bool
	}{
		{"a ConfigMap under a wildcard", everything, create(configMap("", "")), true},
		{"an excluded Secret", everything, create(object("v1", "Secret", "", "")), false},
		{"what a portable condition leaves out", everything, create(configMap("name: skip", "")), false},
		{"a Lease", everything, create(object("coordination.k8s.io/v1", "Lease", "", "")), false},
		{
			"a Node that joins", everything, create(object("v1", "Node", "", "")).by("system:node:a", "system:nodes"),
			false,
		},
		{"a Policy", everything, create(object("belay.dev/v1alpha1", "Policy", "", "")), false},
		{
			"Belay's CRD", everything,
			create(object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "name: policies.belay.dev", "")),
			false,
		},
		{"a named Pod", named, create(pod("")), true},
		{"another Pod", named, create(pod("name: other")), false},
		{"a selected template", templates, create(selected), true},
		{"another template", templates, create(deployment(1, "", "i")), false},
		{"an unchanged template", templates, update(selected, selected), false},
		{"a locked object", lock, update(configMap(frozen, ""), configMap(frozen, "a: b")), true},
		{"an update of it that changes nothing", lock, update(configMap(frozen, ""), configMap(frozen, "")), false},
		{"its status", lock, update(configMap(frozen, ""), configMap(frozen, "")).via("status"), false},
		{
			"an update that would leave a lock's condition", conditional,
			update(configMap(frozen, "a: x"), configMap(frozen, "a: z")), true,
		},
		{"one that would enter it", conditional, update(configMap(frozen, "a: z"), configMap(frozen, "a: x")), false},
		{"a new owner through its status, under preventDelete", compile(t, "a", locks("preventDelete: true")),
			update(configMap(frozen, ""), configMap(frozen+", ownerReferences: [{uid: u}]", "")).via("status"), true},
		{"its delete", lock, newWrite(admissionv1.Delete, nil, configMap(frozen, "")), false},
	} {
		if got := server.sends(t, test.policy, test.write); got != test.want {
			t.Errorf("%s: sent = %v", test.name, got)
		}
	}
}

func TestPoliciesThatAgreeShareAnEntry(t *testing.T) {
	var got []string
	for _, entry := range setOf(t,
		trustedImages,
		on("pods", "UPDATE", "CREATE")+refuseAll+
			"validationActions: [Warn]\noverrides: [{namespaceSelector: {}, validationActions: [Deny]}]",
		trustedImages+"validationActions: [Audit]",
		trustedImages+"failurePolicy: Ignore\n"+patches("Object{}"),
		locks("onUpdate: warn"),
		on("apps:deployments")+"lock: {onUpdate: ignore}",
	).Entries() {
		got = append(got, fmt.Sprintf("%v %s mutating=%v closed=%v", entry.Policies, entry.Rules[0].Resources[0],
			entry.Mutating, entry.FailClosed))
	}
	want := []string{
		"[a b] pods mutating=false closed=true",
		"[c d] pods mutating=false closed=false",
		"[d] pods mutating=true closed=false",
		"[e] configmaps/* mutating=false closed=false",
		"[f] deployments/* mutating=false closed=true",
		"[f] deployments/scale mutating=false closed=false",
		"[f] deployments/* mutating=true closed=true",
		"[f] deployments/scale mutating=true closed=false",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s", strings.Join(got, "\n"))
	}
}
