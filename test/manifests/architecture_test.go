package manifests

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/belay-k8s/belay/test/e2e"
)

func TestTheArchitecturePageNamesEveryPackageAndNoFolderThatIsGone(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(e2e.Root(), "docs", "architecture.md"))
	e2e.Must(t, err)
	named := map[string]bool{}
	folders := regexp.MustCompile("`((?:api|cmd|config|hack|internal|pkg|test)/[a-z0-9/-]+)`")
	for _, found := range folders.FindAllStringSubmatch(string(page), -1) {
		named[filepath.Join(e2e.Root(), found[1])] = true
		if _, err := os.Stat(filepath.Join(e2e.Root(), found[1])); err != nil {
			t.Error(err)
		}
	}
	packages, err := exec.CommandContext(t.Context(), "go", "list", "-C", e2e.Root(), "-f", "{{.Dir}}",
		"./...").Output()
	e2e.Must(t, err)
	for folder := range strings.Lines(string(packages)) {
		if folder = strings.TrimSpace(folder); !named[folder] {
			t.Errorf("docs/architecture.md does not name %s", folder)
		}
	}
}
