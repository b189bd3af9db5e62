package released

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"strings"
	"testing"

	"github.com/belay-k8s/belay/test/e2e"
)

const (
	sampleTypes = `package sample
		type Outcome string
		const Denied Outcome = "denied"
		type Result struct { Name string; Outcome Outcome; Causes []*Result }
		func (r *Result) OK() bool { return true }
		func Check() []Result { return nil }`
	sampleAliases = `package sample
		import moved "` + module + `/internal/sample"
		type Outcome = moved.Outcome
		const Denied = moved.Denied
		type Result = moved.Result
		func Check() []Result { return moved.Check() }`
)

func TestATypeMayMoveBehindAnAliasButLoseNothing(t *testing.T) {
	old := typeCheck(t, "pkg/sample", sampleTypes, nil)
	for _, test := range []struct{ from, to, want string }{
		{"", "", ""},
		{"Name string;", "Name, Kind string;", ""},
		{"Name string;", "", "Result.Name: removed"},
		{"Name string;", "Name int;", "Result.Name: changed from string to int"},
		{"OK()", "Passed()", "(*Result).OK: removed"},
		{`"denied"`, `"refused"`, `Denied: value changed from "denied" to "refused"`},
	} {
		moved := typeCheck(t, "internal/sample", strings.Replace(sampleTypes, test.from, test.to, 1), nil)
		current := typeCheck(t, "pkg/sample", sampleAliases, moved)
		if got := strings.Join(incompatibleChanges(old, current), "; "); got != test.want {
			t.Errorf("%q becomes %q: got %q, want %q", test.from, test.to, got, test.want)
		}
	}
}

func typeCheck(t *testing.T, folder, code string, imported *types.Package) *types.Package {
	t.Helper()
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "sample.go", code, 0)
	e2e.Must(t, err)
	config := types.Config{Importer: fixedImporter{imported}}
	pkg, err := config.Check(module+"/"+folder, files, []*ast.File{file}, nil)
	e2e.Must(t, err)
	return pkg
}

type fixedImporter struct{ pkg *types.Package }

func (i fixedImporter) Import(string) (*types.Package, error) { return i.pkg, nil }
