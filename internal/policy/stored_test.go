package policy_test

import (
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/belay-k8s/belay/internal/jsonvalue"
	"github.com/belay-k8s/belay/internal/policy"
	"github.com/belay-k8s/belay/internal/policy/match"
)

var configMaps = schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}

func judgeStored(t *testing.T, spec string, request *policy.Request, cluster *policy.Cluster) policy.Outcome {
	t.Helper()
	set := setOf(t, spec)
	result, matched, err := set.JudgeStored(t.Context(), set.Policy("a"), request, cluster)
	if err != nil || !matched {
		t.Fatalf("matched is %v, with the error %v", matched, err)
	}
	return result.Outcome()
}

func storedCreate(resource schema.GroupVersionResource, object map[string]any) *policy.Request {
	return policy.NewStoredRequest(resource, object, "CREATE", authenticationv1.UserInfo{})
}

func TestALookupSeesTheRequestsOwnObjectAsItWasBeforeTheRequest(t *testing.T) {
	old, current := configMap("", "v: old"), configMap("", "v: new")
	sameNameElsewhere := jsonvalue.With(configMap("", "v: other"), "elsewhere", "metadata", "namespace")
	request := func(state policy.InReader, old map[string]any) *policy.Request {
		attributes := policy.Attributes(configMaps, current, old, authenticationv1.UserInfo{})
		built := policy.NewObjectRequest(attributes, current, old)
		built.InReader = state
		return built
	}
	for name, test := range map[string]struct {
		request *policy.Request
		want    string
	}{
		"at admission, as it is read":       {request(policy.AsBeforeRequest, nil), "['new', 'other']"},
		"a stored object, not at all":       {storedCreate(configMaps, current), "['other']"},
		"a bundle's new object, not at all": {request(policy.AlreadyApplied, nil), "['other']"},
		"a bundle's update, as it was":      {request(policy.AlreadyApplied, old), "['old', 'other']"},
	} {
		spec := on("configmaps") + "lookups: [{name: all, apiVersion: v1, kind: ConfigMap}]\n" +
			requires("lookups.all.map(m, string(m.data.v)).sort() == "+test.want)
		if got := judgeStored(t, spec, test.request, clusterOf(current, sameNameElsewhere)); got != policy.Pass {
			t.Errorf("%s: got %s, so the lookup did not find %s", name, got, test.want)
		}
	}
}

func TestAStoredObjectMayBeItsOwnPolicysParameters(t *testing.T) {
	stored := configMap("labels: {a: b}", "v: limit")
	for _, reference := range []string{
		"name: " + jsonvalue.At[string](stored, "metadata", "name"), "selector: {matchLabels: {a: b}}",
	} {
		spec := on("configmaps") + "paramKind: {apiVersion: v1, kind: ConfigMap}\nparamRef: {" + reference + "}\n" +
			"lookups: [{name: all, apiVersion: v1, kind: ConfigMap}]\n" +
			requires("params.data.v == 'limit' && size(lookups.all) == 0")
		if got := judgeStored(t, spec, storedCreate(configMaps, stored), clusterOf(stored)); got != policy.Pass {
			t.Errorf("with %s: got %s", reference, got)
		}
	}
}

func TestATemplateIsReportedOnItsDeploymentAndNotOnItsReplicaSets(t *testing.T) {
	replicaSets := schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "replicasets"}
	for owner, want := range map[string]policy.Outcome{
		"apiVersion: apps/v1, kind: Deployment, controller: true":        policy.Pass,
		"apiVersion: apps/v1, kind: Deployment":                          policy.Fail,
		"apiVersion: example.com/v1, kind: Deployment, controller: true": policy.Fail,
		"apiVersion: apps/v1, kind: DaemonSet, controller: true":         policy.Fail,
	} {
		stored := jsonvalue.With(deployment(1, "", "nginx"), "ReplicaSet", "kind")
		stored = jsonvalue.With(stored, []any{parse("{name: web, uid: u, " + owner + "}")}, "metadata",
			"ownerReferences")
		spec := on("pods") + refuseAll + "podTemplates: true"
		if got := judgeStored(t, spec, storedCreate(replicaSets, stored), clusterOf()); got != want {
			t.Errorf("owned by {%s}: got %s, want %s", owner, got, want)
		}
	}
}

func TestStoredRulesSelectOnlyResourcesThatThePolicyCouldMatch(t *testing.T) {
	p := compile(t, "a", refuseAll+`matchConstraints:
  resourceRules: [{apiGroups: ["*"], apiVersions: ["*"], operations: [CREATE], resources: ["*"], scope: Namespaced}]
  excludeResourceRules:
  - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [secrets]}
  - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods], resourceNames: [web]}`)
	if rules := p.StoredRules("UPDATE"); len(rules) > 0 {
		t.Errorf("got the rules %v for UPDATE", rules)
	}
	rule := p.StoredRules("CREATE")[0]
	for name, want := range map[string]bool{
		"configmaps.v1.": true, "pods.v1.": true,
		"secrets.v1.": false, "nodes.v1.": false, "events.v1.": false, "policies.v1alpha1.belay.dev": false,
	} {
		resource, _ := schema.ParseResourceArg(name)
		got := rule.Selects(match.Resource{GroupVersionResource: *resource, Namespaced: resource.Resource != "nodes"})
		if got != want {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}
