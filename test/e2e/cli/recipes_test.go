package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	"sigs.k8s.io/yaml"

	"github.com/belay-k8s/belay/test/e2e"
)

// recipes returns the commands of each recipe in docs/ci.md as a shell script, but for the install of the plugin.
func recipes(t *testing.T) map[string]string {
	page, err := os.ReadFile(filepath.Join(e2e.Root(), "docs", "ci.md"))
	e2e.Must(t, err)
	var all struct {
		Jobs struct {
			Admission struct{ Steps []struct{ Run string } }
		}
		Admission struct{ Script []string }
		Repos     []struct{ Hooks []struct{ Entry string } }
	}
	for _, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllSubmatch(page, -1) {
		e2e.Must(t, yaml.Unmarshal(block[1], &all))
	}
	scripts := map[string]string{
		"GitLab": strings.Join(all.Admission.Script, "\n"), "pre-commit": all.Repos[0].Hooks[0].Entry,
	}
	for _, step := range all.Jobs.Admission.Steps {
		if !strings.HasPrefix(step.Run, "go install ") {
			scripts["GitHub"] += step.Run
		}
	}
	return scripts
}

func TestTheRecipesForPipelinesPassAndFail(t *testing.T) {
	cluster.Need(t, "helm")
	s := newFixture(t).withNamespace("")
	s.given(replaceOnce(namespace(""), "$ID", "shop"))
	rule := policy("configmaps", "objectSelector", needsOwner)
	s.givenPolicy(rule)
	s.eventuallyExpect(func() report { return s.belay("check", configMap("a"+selectedLabel, "")) }, 1,
		"a denied server | name an owner")
	reports := map[string]string{"GitHub": "belay.sarif", "GitLab": "belay.xml"}
	for name, script := range recipes(t) {
		for data, exitCode := range map[string]int{"owner: me": 0, "": 1} {
			settings := &fstest.MapFile{Data: []byte(s.expand(configMap("settings"+selectedLabel, data)))}
			repository := t.TempDir()
			e2e.Must(t, os.CopyFS(repository, fstest.MapFS{
				"overlays/production/kustomization.yaml": {Data: []byte("resources: [settings.yaml]")},
				"overlays/production/settings.yaml":      settings,
				"chart/Chart.yaml": {
					Data: []byte("{apiVersion: v2, name: shop, version: 1.0.0}"),
				},
				"chart/templates/settings.yaml": settings,
				"policies/owner.yaml":           {Data: []byte(s.expand(rule))},
			}))
			output := s.run("/bin/sh", `cd "$1"; export RUNNER_TEMP="$1" CLUSTER="$(cat "$KUBECONFIG")"`+"\n"+script,
				"-es", repository)
			said := output.Stdout
			if reports[name] != "" {
				text, err := os.ReadFile(filepath.Join(repository, reports[name]))
				e2e.Must(t, err)
				said = string(text)
			}
			if output.ExitCode != exitCode || strings.Contains(said, "name an owner") != (exitCode == 1) {
				t.Errorf("%s, with the data {%s}: exit %d, and:\n%s\n%s", name, data, output.ExitCode, said, output)
			}
		}
	}
}
