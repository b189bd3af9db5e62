package expr

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// Evaluating an expression would prove nothing: Go prefers the machine's zone files, and its own installation has some.
func TestBothProgramsEmbedTheTimeZones(t *testing.T) {
	for _, program := range []string{"webhook", "kubectl-belay"} {
		linked, err := exec.Command("go", "list", "-deps", "../../../cmd/"+program).CombinedOutput()
		if err != nil {
			t.Fatalf("go list: %v\n%s", err, linked)
		}
		if !slices.Contains(strings.Fields(string(linked)), "time/tzdata") {
			t.Errorf("%s does not link time/tzdata", program)
		}
	}
}
