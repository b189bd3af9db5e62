package faults

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/belay-k8s/belay/test/e2e"
)

// buildWithBugs builds the server with a statement put at the start of functions, given by file and name.
// No input makes the real server panic, and it should not ship with a switch that does.
func buildWithBugs(t *testing.T, bugs map[[2]string]string) string {
	dir, replace := t.TempDir(), map[string]string{}
	for place, statement := range bugs {
		path := filepath.Join(e2e.Root(), place[0])
		source, err := os.ReadFile(path)
		e2e.Must(t, err)
		signature := regexp.MustCompile(`(?m)^func \(.*\) ` + place[1] + `\(.*\{$`)
		if !signature.Match(source) {
			t.Fatalf("%s has no method %s", place[0], place[1])
		}
		replace[path] = filepath.Join(dir, filepath.Base(path))
		e2e.Must(t, os.WriteFile(replace[path], signature.ReplaceAll(source, []byte("$0\n"+statement)), 0o600))
	}
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": replace})
	e2e.Must(t, err)
	server := filepath.Join(dir, "webhook")
	e2e.Must(t, os.WriteFile(server+".json", overlay, 0o600))
	cluster.Run(t.Context(), "", "go", "build", "-C", e2e.Root(), "-overlay", server+".json", "-ldflags=-s -w",
		"-o", server, "./cmd/webhook").Succeeds(t)
	return server
}

func TestAfterAPanicFailurePolicyDecidesAndTheServerGoesOn(t *testing.T) {
	cluster.ServerProgram = buildWithBugs(t, map[[2]string]string{
		{"internal/server/clusterdata/objects.go", "Find"}: `if query.Name == "kube-public" { panic("a bug") }`,
		{"pkg/webhooks/locks.go", "validateValues"}:        `if req.Name == "panics" { panic("a bug") }`,
	})
	defer func() { cluster.ServerProgram = "" }()
	replicas := twoReplicas(t)

	// Reading this policy's parameter panics. Without the panic, the policy would refuse with a different message.
	const policy = `paramKind: {apiVersion: v1, kind: Namespace}
  paramRef: {name: kube-public, parameterNotFoundAction: Deny}
  validations: [{expression: "false", message: it ran}]
  failurePolicy: `
	closed, open := newFixture(t, policy+"Fail"), newFixture(t, policy+"Ignore")
	closed.awaitRefusal("a", "internal error")
	traffic := startTraffic(t, closed.create("a", "internal error"), open.create("a", ""))

	// This entry fails open, so the bad value that it would have refused gets through.
	create := func(object, name string) e2e.Output {
		return cluster.Kubectl(t.Context(), fmt.Sprintf(object, name), "create", "--dry-run=server", "-f", "-")
	}
	const badValue = `{"apiVersion": "v1", "kind": "ConfigMap",
		"metadata": {"name": %q, "annotations": {"belay.dev/create-only": "maybe"}}}`
	create(badValue, "panics").Succeeds(t)
	create(badValue, "other").Fails(t, "bad lock value")
	traffic.StopWithNoFailedCall(t)
	for _, replica := range replicas {
		e2e.Must(t, replica.Probe("/readyz"))
	}
}
