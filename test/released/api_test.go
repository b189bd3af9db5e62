package released

import (
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/exp/apidiff"

	"github.com/belay-k8s/belay/test/e2e"
)

const module = "github.com/belay-k8s/belay"

func TestTheGoAPIHasNoIncompatibleChange(t *testing.T) {
	released, current := publicPackages(t, Source(t)), publicPackages(t, e2e.Checkout())
	for _, name := range []string{"api/v1alpha1", "pkg/bundle", "pkg/webhooks"} {
		if pkg := released[module+"/"+name]; pkg == nil || pkg.Scope().Len() == 0 {
			t.Fatalf("the release shows nothing of %s", name)
		}
	}
	for path, old := range released {
		if current[path] == nil {
			t.Errorf("%s: removed", path)
			continue
		}
		for _, change := range incompatibleChanges(old, current[path]) {
			t.Errorf("%s: %s", path, change)
		}
	}
}

func incompatibleChanges(old, current *types.Package) []string {
	var messages []string
	for _, change := range apidiff.Changes(inlineInternalTypes(old), inlineInternalTypes(current)).Changes {
		if !change.Compatible {
			messages = append(messages, change.Message)
		}
	}
	return messages
}

// publicPackages reads api/ and pkg/ from the compiler's export data, which the build cache has after any build.
func publicPackages(t *testing.T, source e2e.Source) map[string]*types.Package {
	t.Helper()
	list := exec.CommandContext(t.Context(), "go", "list", "-C", source.Dir, "-export",
		"-f", "{{.ImportPath}} {{.Export}}", "./api/...", "./pkg/...")
	list.Stderr = os.Stderr
	lines, err := list.Output()
	e2e.Must(t, err)
	packages := map[string]*types.Package{}
	for line := range strings.Lines(string(lines)) {
		path, exportFile, _ := strings.Cut(strings.TrimSpace(line), " ")
		if strings.Contains(path+"/", "/internal/") {
			continue
		}
		open := func(string) (io.ReadCloser, error) { return os.Open(exportFile) }
		packages[path], err = importer.ForCompiler(token.NewFileSet(), "gc", open).Import(path)
		e2e.Must(t, err)
	}
	return packages
}
