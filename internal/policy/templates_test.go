package policy_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/belay-k8s/belay/internal/policy/workload"
)

func TestPodTemplates(t *testing.T) {
	templates := trustedImages + "podTemplates: true\n"
	bad, denied := deployment(1, "app: web", "bad/a"), "a:fail[Deny]"
	scenarios := []scenario{
		{name: "are not judged by default", specs: specs(trustedImages), write: create(bad)},
		{
			name: "stop a Deployment", specs: specs(templates), write: create(bad), want: denied,
			says: "Deployment shop/web is refused by Policy a (spec.validations[0], on the Pod template)",
		},
		{name: "stop a CronJob", specs: specs(templates), want: denied,
			write: create(object("batch/v1", "CronJob", "",
				"spec: {jobTemplate: {spec: {template: {"+podSpec("bad/a")+"}}}}"))},
		{
			name: "let an unchanged template scale", specs: specs(templates),
			write: update(bad, deployment(2, "app: web", "bad/a")),
		},
		{
			name: "judge a changed one", specs: specs(templates),
			write: update(bad, deployment(1, "app: web", "bad/b")), want: denied,
		},
		{
			name: "let the fix in", specs: specs(templates), write: update(bad, deployment(1, "app: web", "good/a")),
			want: "a:pass",
		},
		{name: "allow existing violations when asked", specs: specs(templates + "allowExistingViolations: true"),
			write: update(bad, deployment(1, "app: web", "bad/b")), want: "a:fail[Warn]"},
		{
			name: "never bind the control plane", specs: specs(templates),
			write: create(bad).by("system:serviceaccount:kube-system:deployment-controller"),
		},
		{
			name:  "are selected by their own labels",
			specs: specs(templates + "matchResources: {objectSelector: {matchLabels: {app: web}}}"), write: create(bad),
			want: denied,
		},
		{
			name:  "and not otherwise",
			specs: specs(templates + "matchResources: {objectSelector: {matchLabels: {app: db}}}"), write: create(bad),
		},
		{name: "are judged after Pod mutations", write: create(bad), want: "a:pass",
			specs: specs(templates,
				on("pods")+patches(`[JSONPatch{op: 'replace', path: '/spec/containers/0/image', value: 'good/a'}]`))},
		{name: "are covered by an exception for Pods", write: create(bad), want: "a:excepted",
			specs: specs(templates, "policies: [a]\nmatchResources: {resourceRules: [{apiGroups: [''], apiVersions: "+
				"[v1], operations: [CREATE], resources: [pods]}]}")},
		{
			name: "or for their images", write: create(bad), want: "a:excepted",
			specs: specs(templates, "policies: [a]\nimages: [bad/a]"),
		},
		{name: "look like a Pod's create", write: update(bad, deployment(1, "", "b")), want: "a:pass",
			specs: specs(on("pods") + "podTemplates: true\n" +
				requires("request.operation == 'CREATE' && oldObject == null && object.kind == 'Pod' && "+
					"object.metadata.name.startsWith('web-')"))},
	}
	for _, kind := range [][2]string{
		{"v1", "ReplicationController"}, {"apps/v1", "ReplicaSet"}, {"apps/v1", "DaemonSet"},
		{"apps/v1", "StatefulSet"}, {"batch/v1", "Job"},
	} {
		scenarios = append(scenarios, scenario{name: "stop a " + kind[1], specs: specs(templates), want: denied,
			write: create(object(kind[0], kind[1], "", "spec: {template: {"+podSpec("bad/a")+"}}"))})
	}
	runScenarios(t, scenarios)
}

func TestPodForHasWhatTheControllerAndTheAPIServerAdd(t *testing.T) {
	const manifest = `spec: {
  volumeClaimTemplates: [{metadata: {name: data}}],
  template: {metadata: {labels: {a: b}}, spec: {
    hostNetwork: true,
    volumes: [{name: data, emptyDir: {}}, {name: tmp, emptyDir: {}}],
    containers: [{name: c, ports: [{containerPort: 80}],
      resources: {limits: {cpu: "2", memory: 1Gi}, requests: {cpu: "1"}}}]}}}`
	set := object("apps/v1", "StatefulSet", "uid: u", manifest)
	got, _ := workload.PodFor(set)
	want := parse(`
apiVersion: v1
kind: Pod
metadata:
  generateName: web-
  namespace: shop
  labels: {a: b}
  ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: web, uid: u, controller: true}]
spec:
  hostNetwork: true
  enableServiceLinks: true
  serviceAccountName: default
  volumes: [{name: data, persistentVolumeClaim: {claimName: data-web-0}}, {name: tmp, emptyDir: {}}]
  containers: [{name: c, ports: [{containerPort: 80, hostPort: 80}],
    resources: {limits: {cpu: "2", memory: 1Gi}, requests: {cpu: "1", memory: 1Gi}}}]`)
	if diff := cmp.Diff(want, got) + cmp.Diff(object("apps/v1", "StatefulSet", "uid: u", manifest), set); diff != "" {
		t.Error(diff)
	}
	if _, ok := workload.PodFor(object("example.com/v1", "Deployment", "", manifest)); ok {
		t.Error("a custom resource is taken for a workload")
	}
}
