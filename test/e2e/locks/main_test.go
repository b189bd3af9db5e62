// Package locks tests create-only locks on a real control plane, through real clients.
package locks

import (
	"fmt"
	"strings"
	"testing"

	"github.com/belay-k8s/belay/test/e2e"
)

var cluster *e2e.Cluster

func TestMain(m *testing.M) { e2e.Main(m, &cluster, e2e.StartWithBelay, e2e.Options{}) }

// Annotations, as entries of a YAML flow mapping.
const (
	locked        = `belay.dev/create-only: "true", `
	lifecycle     = `client.lifecycle.config.k8s.io/mutation: ignore, `
	ignoring      = locked + `belay.dev/on-update: ignore, `
	preventDelete = locked + `belay.dev/prevent-delete: "true", `
)

// A fixture is a test's own namespace.
type fixture struct {
	t    *testing.T
	name string
}

// newFixture also lets the test run beside the others. Tests that stop the server or count its requests use
// newSerialFixture, and so run before them.
func newFixture(t *testing.T) fixture {
	t.Parallel()
	return newSerialFixture(t)
}

func newSerialFixture(t *testing.T) fixture { return fixture{t, cluster.NewNamespace(t, nil)} }

// kubectl splits the command at spaces, and adds the other arguments as they are.
func (s fixture) kubectl(command string, args ...string) e2e.Output {
	return s.send("", command, args...)
}

func (s fixture) send(manifest, command string, args ...string) e2e.Output {
	if manifest != "" {
		args = append(args, "-f", "-")
	}
	return cluster.Kubectl(s.t.Context(), manifest, append(strings.Fields("-n "+s.name+" "+command), args...)...)
}

func (s fixture) create(manifests ...string) {
	s.t.Helper()
	s.send(strings.Join(manifests, "\n---\n"), "apply").Succeeds(s.t)
}

func (s fixture) patch(object, mergePatch string, args ...string) e2e.Output {
	return s.kubectl("patch --type=merge "+object, append(args, "-p", mergePatch)...)
}

func (s fixture) get(object, path string) string {
	s.t.Helper()
	return s.kubectl("get "+object, "-o", "jsonpath={"+path+"}").Succeeds(s.t).Stdout
}

func (s fixture) has(object, path, want string) {
	s.t.Helper()
	if got := s.get(object, path); got != want {
		s.t.Fatalf("%s has %s = %q, want %q", object, path, got, want)
	}
}

func (s fixture) await(object, path, want string) {
	s.t.Helper()
	e2e.Eventually(s.t, object+" has "+path+" = "+want, func() error {
		if got := s.kubectl("get "+object, "-o", "jsonpath={"+path+"}"); got.Stdout != want {
			return fmt.Errorf("got %q", got)
		}
		return nil
	})
}

func (s fixture) awaitGone(object string) {
	s.t.Helper()
	s.kubectl("wait --for=delete --timeout=2m " + object).Succeeds(s.t)
}

// grant gives a user a built-in role here, and returns the flag that acts as them.
func (s fixture) grant(user, role string) string {
	s.t.Helper()
	cluster.Need(s.t, e2e.ControllerManager) // It fills in the built-in roles.
	s.kubectl("create rolebinding " + user + " --user=" + user + " --clusterrole=" + role).Succeeds(s.t)
	verb := map[string]string{"admin": "unlock", "edit": "update"}[role]
	e2e.Eventually(s.t, "the role holds", func() error {
		return s.kubectl("auth can-i --as=" + user + " " + verb + " configmaps").Err()
	})
	return "--as=" + user
}

// refused checks that a command got a lock's refusal, in a form on which no applier recreates the object.
func (s fixture) refused(output e2e.Output, texts ...string) {
	s.t.Helper()
	output.Fails(s.t, append(texts, "locks.belay.dev", "denied the request")...)
	for _, dangerous := range []string{"is immutable", "immutable field", "(Invalid)", "(Conflict)"} {
		if strings.Contains(output.Stderr, dangerous) {
			s.t.Fatalf("the refusal has %q:\n%s", dangerous, output)
		}
	}
}

func configMap(name, annotations, data string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s, annotations: {%s}}\ndata: {%s}",
		name, annotations, data)
}

func workload(kind, name, annotations, image string) string {
	extra := map[string]string{"Deployment": "replicas: 1", "StatefulSet": "serviceName: " + name}[kind]
	return fmt.Sprintf(`apiVersion: apps/v1
kind: %s
metadata: {name: %s, labels: {team: a}, annotations: {%s}}
spec:
  %s
  selector: {matchLabels: {app: %[2]s}}
  template:
    metadata: {labels: {app: %[2]s}}
    spec: {containers: [{name: app, image: %[5]q}, {name: log, image: "log:1"}]}`,
		kind, name, annotations, extra, image)
}

func pod(name, annotations string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: Pod\nmetadata: {name: %s, annotations: {%s}}\n"+
		"spec: {containers: [{name: app, image: app, resources: {requests: {cpu: 100m}}}]}",
		name, annotations)
}

// defineKind installs a CRD that takes any fields, and returns a writer of its objects.
func (s fixture) defineKind(kind, subresources string) func(name, annotations, fields string) string {
	s.t.Helper()
	plural, group := strings.ToLower(kind)+"s", s.name+".example.com"
	s.create(fmt.Sprintf(`apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]s.%[2]s}
spec:
  group: %[2]s
  scope: Namespaced
  names: {kind: %[3]s, plural: %[1]s}
  versions:
  - {name: v1, served: true, storage: true, subresources: {%[4]s},
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}`,
		plural, group, kind, subresources))
	e2e.Eventually(s.t, "the kind is served", func() error { return s.kubectl("get " + plural + "." + group).Err() })
	return func(name, annotations, fields string) string {
		return fmt.Sprintf("apiVersion: %s/v1\nkind: %s\nmetadata: {name: %s, annotations: {%s}}\n%s",
			group, kind, name, annotations, fields)
	}
}
