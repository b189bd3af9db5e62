// Package verbs_test drives the built CLI's verbs that read a cluster, and the policy library, on a real
// control plane. Tests that change the whole cluster are not parallel, and leave it working.
package verbs_test

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/belay-k8s/belay/test/e2e"
)

var cluster *e2e.Cluster

func TestMain(m *testing.M) { e2e.Main(m, &cluster, e2e.StartWithBelay, e2e.Options{}) }

// kubectl splits the command at spaces. Without the marker, kubectl 1.30 takes YAML in braces for JSON.
func kubectl(t *testing.T, stdin, command string, more ...string) e2e.Output {
	t.Helper()
	return cluster.Kubectl(t.Context(), "---\n"+stdin, append(strings.Fields(command), more...)...)
}

func belay(t *testing.T, stdin, command string, more ...string) e2e.Output {
	t.Helper()
	program, err := e2e.Build("kubectl-belay")
	e2e.Must(t, err)
	return cluster.Run(t.Context(), stdin, program, append(strings.Fields(command), more...)...)
}

func exits(t *testing.T, code int, out e2e.Output, texts ...string) e2e.Output {
	t.Helper()
	if out.ExitCode != code {
		t.Fatalf("%s: exit %d, want %d:\n%s", out.Command, out.ExitCode, code, out)
	}
	if code == 0 {
		return out.Succeeds(t, texts...)
	}
	return out.Fails(t, texts...)
}

func results[T any](t *testing.T, out e2e.Output) []T {
	t.Helper()
	var report struct{ Results []T }
	if err := json.Unmarshal([]byte(out.Stdout), &report); err != nil {
		t.Fatalf("%s: %v:\n%s", out.Command, err, out)
	}
	return report.Results
}

// policyIn returns a Policy on one resource in one namespace.
func policyIn(namespace, name, resource, spec string) string {
	return `apiVersion: belay.dev/v1alpha1
kind: Policy
metadata: {name: ` + namespace + "-" + name + `}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: ` + namespace + `}}
    resourceRules: [{apiGroups: ["*"], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [` + resource + `]}]
  ` + spec + "\n---\n"
}

// enforce installs Policies for the length of a test.
func enforce(t *testing.T, policies string) {
	t.Helper()
	kubectl(t, policies, "apply -f -").Succeeds(t)
	t.Cleanup(func() { cluster.Kubectl(context.Background(), policies, "delete", "-f", "-").Succeeds(t) })
	kubectl(t, policies, "wait --for=condition=Ready --timeout=2m -f -").Succeeds(t)
}

func configMap(name, rest string) string {
	return "{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + "}, " + rest + "}\n---\n"
}

func deployment(name, annotations, podSpec string) string {
	return `apiVersion: apps/v1
kind: Deployment
metadata: {name: ` + name + `, annotations: {` + annotations + `}}
spec:
  replicas: 0
  selector: {matchLabels: {app: ` + name + `}}
  template:
    metadata: {labels: {app: ` + name + `}}
    spec: {` + podSpec + "}\n---\n"
}

const (
	nginx      = `containers: [{name: app, image: "nginx:1.29"}]`
	createOnly = `belay.dev/create-only: "true"`
)

// viewer binds a user to the built-in role view and to reading Policies, and returns the flag to act as them.
func viewer(t *testing.T, name string) string {
	t.Helper()
	cluster.Need(t, e2e.ControllerManager) // It fills the built-in roles.
	kubectl(t, "",
		"create clusterrole "+name+" --verb=get,list --resource=policies.belay.dev,policyexceptions.belay.dev").
		Succeeds(t)
	for _, role := range []string{"view", name} {
		kubectl(t, "", "create clusterrolebinding "+name+"-"+role+" --clusterrole="+role+" --user="+name).Succeeds(t)
	}
	for _, resource := range []string{"configmaps", "policies.belay.dev"} {
		e2e.Eventually(t, "the roles are bound", func() error {
			return kubectl(t, "", "auth can-i list -A "+resource+" --as="+name).Err()
		})
	}
	return "--as=" + name
}
