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

func TestOfflineGivesTheAPIServersVerdictOnEveryConformanceCase(t *testing.T) {
	t.Parallel()
	folders, _ := filepath.Glob(filepath.Join(e2e.Root(), "..", "shared", "conformance", "C-*"))
	if len(folders) == 0 {
		t.Skip("the conformance cases are not beside the checkout")
	}
	count := 0
	for _, folder := range folders {
		var cases []struct {
			Name, Expect string
			Object       map[string]any
		}
		text, err := os.ReadFile(filepath.Join(folder, "cases.yaml"))
		e2e.Must(t, err)
		e2e.Must(t, yaml.Unmarshal(text, &cases))
		// One bundle may not name an object twice, but may generate any number of names.
		var objects []map[string]any
		for _, c := range cases {
			metadata := jsonvalue.At[map[string]any](c.Object, "metadata")
			objects = append(objects,
				jsonvalue.With(c.Object, jsonvalue.With(jsonvalue.Without(metadata, "name"), metadata["name"],
					"generateName"), "metadata"))
		}
		text, err = json.Marshal(objects)
		e2e.Must(t, err)
		native := filepath.Join(folder, "policy.yaml")
		dir := files{"cases.json": string(text)}.write(t)
		count += len(cases)

		results := check(t, dir, 1, "-f", "cases.json", "--policy", native)
		for i, c := range cases {
			if want := map[string]bundle.Outcome{
				"allow": bundle.Created, "deny": bundle.Denied,
			}[c.Expect]; results[i].Outcome != want {
				t.Errorf("%s, %s: got %s, want %s: %s",
					filepath.Base(folder), c.Name, results[i].Outcome, want, results[i].Message)
			}
		}
	}
	if count != 305 {
		t.Errorf("ran %d cases, want 305", count)
	}
}
