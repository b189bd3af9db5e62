package released

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestTheServerKeepsItsExitCodes(t *testing.T) {
	compareCommands(t, "webhook", []Command{
		{Args: "--version", Exit: 0},
		{Args: "--kubeconfig=absent", Exit: 1},
		{Args: "--no-such-flag", Exit: 2},
		{Args: "--certs=other", Exit: 2},
	})
}

// The verbs that need a cluster are in test/e2e/upgrade.
func TestThePluginKeepsItsJSONFieldsAndExitCodes(t *testing.T) {
	const offline = "check --offline --policy policy.yaml "
	compareCommands(t, "kubectl-belay", []Command{
		{Args: "version", Exit: 0},
		{Args: offline + "-f good.yaml -o json", Exit: 0, Shows: []string{".results[].outcome = created"}},
		{Args: offline + "-f bad.yaml -o json", Exit: 1, Shows: []string{
			".results[].outcome = denied", ".results[].outcome = invalid", ".results[].source.line: float64",
		}},
		{Args: offline + "-f bad.yaml -o sarif", Exit: 1, Shows: []string{".runs[].results[].ruleId: string"}},
		{Args: "test passing.yaml -o json", Exit: 0, Shows: []string{".results[].verdict = deny"}},
		{Args: "test failing.yaml -o json", Exit: 1, Shows: []string{".results[].failures[]: string"}},
		{Args: "convert -f native.yaml -o json", Exit: 0, Shows: []string{
			".items[].spec.validations[].expression: string",
		}},
		{Args: "no-such-verb", Exit: 2},
		{Args: "check --no-such-flag", Exit: 2},
		{Args: "check -f good.yaml", Exit: 2},
		{Args: offline + "-f absent.yaml", Exit: 2},
		{Args: "test absent.yaml", Exit: 2},
		{Args: "convert -f absent.yaml", Exit: 2},
	})
}

func TestThePluginKeepsItsExitCodeForAClusterThatGivesNoAnswer(t *testing.T) {
	broken := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "broken", http.StatusNotImplemented)
	}))
	defer broken.Close()
	var commands []Command
	for _, verb := range []string{
		"check -f good.yaml", "capture -f good.yaml", "apply -f good.yaml", "scan -f policy.yaml", "locks", "doctor",
	} {
		commands = append(commands, Command{Args: verb + " --cache-dir= --server=" + broken.URL, Exit: 3})
	}
	compareCommands(t, "kubectl-belay", commands)
}

func compareCommands(t *testing.T, program string, commands []Command) {
	for _, command := range commands {
		t.Run(command.Args, func(t *testing.T) {
			released, current := runBoth(t, program, strings.Fields(command.Args)...)
			command.RequireShown(t, released)
			command.RequireKept(t, released, current)
		})
	}
}
