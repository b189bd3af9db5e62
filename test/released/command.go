package released

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/belay-k8s/belay/test/e2e"
)

// enumFields are the JSON fields whose values scripts branch on, so that their values are compared too.
var enumFields = []string{"outcome", "checkedBy", "verdict", "passed", "check", "status", "forbidden"}

// A Command is a command line that both the released and the new program are given.
type Command struct {
	// Args are split at spaces.
	Args string
	// Exit and Shows are what the released program must give, for the command to cover what it is meant to.
	Exit  int
	Shows []string
}

// RequireShown fails the test unless the released program's output covers what the command is meant to.
func (c Command) RequireShown(t testing.TB, released e2e.Output) {
	t.Helper()
	if released.ExitCode != c.Exit {
		t.Fatalf("%s: the release exits with %d, want %d:\n%s", c.Args, released.ExitCode, c.Exit, released)
	}
	RequireShown(t, c.features(t, released), c.Shows...)
}

// RequireKept fails the test unless the second output has the exit code and all JSON fields of the first.
func (c Command) RequireKept(t testing.TB, released, current e2e.Output) {
	t.Helper()
	RequireKept(t, c.features(t, released), c.features(t, current))
	if t.Failed() {
		t.Logf("it now exits with %d, and prints:\n%.3000s", current.ExitCode, current)
	}
}

func (c Command) features(t testing.TB, output e2e.Output) Features {
	t.Helper()
	features := Features{}
	features.Insert(fmt.Sprintf("exit code %d", output.ExitCode))
	if strings.Contains(c.Args, "-o json") || strings.Contains(c.Args, "-o sarif") {
		var document any
		if err := json.Unmarshal([]byte(output.Stdout), &document); err != nil {
			t.Fatalf("%s printed no JSON: %v:\n%s", output.Command, err, output)
		}
		addJSONFields(features, "", document)
	}
	return features
}

// addJSONFields adds the path and the type of each value, as in ".results[].name: string".
func addJSONFields(features Features, path string, value any) {
	switch value := value.(type) {
	case map[string]any:
		features.Insert(path + ": object")
		for name, field := range value {
			addJSONFields(features, path+"."+name, field)
		}
	case []any:
		features.Insert(path + ": array")
		for _, item := range value {
			addJSONFields(features, path+"[]", item)
		}
	case nil:
		features.Insert(path + ": null")
	default:
		features.Insert(fmt.Sprintf("%s: %T", path, value))
		if slices.Contains(enumFields, path[strings.LastIndex(path, ".")+1:]) {
			features.Insert(fmt.Sprintf("%s = %v", path, value))
		}
	}
}
