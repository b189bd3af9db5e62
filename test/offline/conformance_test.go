package offline_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/belay-k8s/belay/internal/jsonvalue"
	"github.com/belay-k8s/belay/pkg/bundle"
	"github.com/belay-k8s/belay/test/e2e"
)

type conformanceCase struct {
	Name, Expect string
	Object       map[string]any
}

func TestOfflineGivesTheAPIServersVerdictOnEveryConformanceCase(t *testing.T) {
	t.Parallel()
	folders, _ := filepath.Glob(filepath.Join(e2e.Root(), "..", "shared", "conformance", "C-*"))
	if len(folders) == 0 {
		t.Skip("the conformance cases are not beside the checkout")
	}
	count := 0
	for _, folder := range folders {
		var cases []conformanceCase
		text, err := os.ReadFile(filepath.Join(folder, "cases.yaml"))
		e2e.Must(t, err)
		e2e.Must(t, yaml.Unmarshal(text, &cases))
		count += len(cases)
		// Services would collide on their node ports, so each is a bundle of its own.
		var others []conformanceCase
		for _, c := range cases {
			if c.Object["kind"] == "Service" {
				checkCases(t, folder, []conformanceCase{c})
			} else {
				others = append(others, c)
			}
		}
		if len(others) > 0 {
			checkCases(t, folder, others)
		}
	}
	if count != 305 {
		t.Errorf("ran %d cases, want 305", count)
	}
}

func checkCases(t *testing.T, folder string, cases []conformanceCase) {
	// One bundle may not name an object twice, but may generate any number of names.
	var objects []map[string]any
	exitCode := 0
	for _, c := range cases {
		metadata := jsonvalue.At[map[string]any](c.Object, "metadata")
		objects = append(objects,
			jsonvalue.With(c.Object, jsonvalue.With(jsonvalue.Without(metadata, "name"), metadata["name"],
				"generateName"), "metadata"))
		if c.Expect == "deny" {
			exitCode = 1
		}
	}
	text, err := json.Marshal(objects)
	e2e.Must(t, err)
	dir := files{"cases.json": string(text)}.write(t)
	results := check(t, dir, exitCode, "-f", "cases.json", "--policy", filepath.Join(folder, "policy.yaml"))
	for i, c := range cases {
		want := map[string]bundle.Outcome{"allow": bundle.Created, "deny": bundle.Denied}[c.Expect]
		if results[i].Outcome != want {
			t.Errorf("%s, %s: got %s, want %s: %s",
				filepath.Base(folder), c.Name, results[i].Outcome, want, results[i].Message)
		}
	}
}
