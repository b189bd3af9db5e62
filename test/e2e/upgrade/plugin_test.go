package upgrade

import (
	"strings"
	"testing"

	"github.com/belay-k8s/belay/test/e2e"
	"github.com/belay-k8s/belay/test/released"
)

// pluginCommands run in this order. The user "nobody" has no role, which fills the fields that report a failure.
var pluginCommands = []released.Command{
	{Args: "check -f testdata/mutated.yaml -o json", Exit: 0, Shows: []string{".results[].checkedBy = server"}},
	{Args: "check -f testdata/refused.yaml -o json", Exit: 1, Shows: []string{
		".results[].outcome = denied", ".results[].outcome = invalid", ".results[].outcome = unknown-kind",
		".results[].warnings[]: string",
	}},
	{Args: "check -f testdata/mutated.yaml -o json --as=nobody", Exit: 1, Shows: []string{
		".results[].outcome = forbidden",
	}},
	{Args: "check -f testdata/refused.yaml -o json --read-only", Exit: 1, Shows: []string{
		".results[].outcome = denied", ".results[].checkedBy = local",
	}},
	{Args: "capture -f testdata/mutated.yaml -o json", Exit: 0, Shows: []string{".results[].changes[].path: string"}},
	{Args: "apply -f testdata/refused.yaml -o json", Exit: 1, Shows: []string{".results[].outcome = denied"}},
	{Args: "apply -f testdata/accepted.yaml -o json", Exit: 0, Shows: []string{
		".results[].outcome = created", ".results[].outcome = skipped",
	}},
	{Args: "lock configmap/applied -n shop --prevent-delete", Exit: 0},
	{Args: "unlock configmap/applied -n shop", Exit: 0},
	{Args: "unlock secret/db -n shop", Exit: 1},
	{Args: "locks configmaps,secrets,deployments -n shop -o json", Exit: 0, Shows: []string{
		".results[].policies[]: string", ".results[].options: object",
	}},
	{Args: "locks configmaps -n shop -o json --as=nobody", Exit: 1, Shows: []string{".unseen[].forbidden = true"}},
	{Args: "scan -n shop -o json", Exit: 1, Shows: []string{
		".results[].outcome = fail", ".results[].messages[]: string", ".results[].actions[]: string",
	}},
	{Args: "scan -n legacy -o json", Exit: 0, Shows: []string{".scanned: float64"}},
	{Args: "doctor -o json", Exit: 0, Shows: []string{".results[].check = webhook", ".results[].status = ok"}},
	{Args: "doctor -o json --as=nobody", Exit: 1, Shows: []string{".results[].status = unknown"}},
}

// runPlugin returns the output of each of pluginCommands, and leaves the cluster as it was.
func (c cluster) runPlugin(t *testing.T, source e2e.Source) []e2e.Output {
	t.Helper()
	program := released.Program(t, source, "kubectl-belay")
	var outputs []e2e.Output
	for _, command := range pluginCommands {
		outputs = append(outputs, c.Run(t.Context(), "", program, strings.Fields(command.Args)...))
	}
	// This fails unless apply has created it, and unlock has removed the lock.
	if err := c.Kubectl(t.Context(), "", "delete", "configmap/applied", "-n", "shop").Err(); err != nil {
		t.Error(err)
	}
	return outputs
}

// requirePlugin compares the source's plugin with what the released plugin printed on the released server.
func (c cluster) requirePlugin(t *testing.T, source e2e.Source, before []e2e.Output) {
	for i, output := range c.runPlugin(t, source) {
		t.Run(pluginCommands[i].Args, func(t *testing.T) { pluginCommands[i].RequireKept(t, before[i], output) })
	}
}
