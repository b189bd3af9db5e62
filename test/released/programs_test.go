package released

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay-k8s/belay/test/e2e"
)

// runBoth runs the released and the new program in testdata/, with no cluster configured.
func runBoth(t *testing.T, name string, args ...string) (released, current e2e.Output) {
	t.Helper()
	return run(t, Program(t, Source(t), name), args), run(t, Program(t, e2e.Checkout(), name), args)
}

func run(t *testing.T, program string, args []string) e2e.Output {
	t.Helper()
	// The same for both programs, since a default in the help has it.
	home := filepath.Join(e2e.Root(), "bin", "empty-home")
	var stdout, stderr strings.Builder
	command := exec.CommandContext(t.Context(), program, args...)
	command.Dir, command.Stdout, command.Stderr = "testdata", &stdout, &stderr
	command.Env = []string{"HOME=" + home, "PATH=" + os.Getenv("PATH")}
	if err := command.Run(); command.ProcessState == nil {
		t.Fatal(err)
	}
	return e2e.Output{
		Command: command.String(), ExitCode: command.ProcessState.ExitCode(),
		Stdout: stdout.String(), Stderr: stderr.String(),
	}
}
