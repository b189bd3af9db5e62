// Package cli tests check, capture and apply through the built binary, on a real control plane.
package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/belay-k8s/belay/pkg/bundle"
	"github.com/belay-k8s/belay/test/e2e"
)

var (
	cluster *e2e.Cluster
	binary  string
)

func TestMain(m *testing.M) {
	e2e.Main(m, &cluster, func(ctx context.Context, options e2e.Options) (_ *e2e.Cluster, err error) {
		if binary, err = e2e.Build("kubectl-belay"); err != nil {
			return nil, err
		}
		return e2e.StartWithBelay(ctx, options)
	}, e2e.Options{})
}

// A fixture is one parallel test's part of the cluster. In its manifests, arguments and expectations, $ID is a unique
// name. That is also the name of its namespace, which the test or its bundle creates.
type fixture struct {
	*testing.T
	id string
}

func newFixture(t *testing.T) fixture {
	t.Parallel()
	return fixture{t, "t" + rand.String(7)}
}

// withNamespace creates the namespace $ID.
func (s fixture) withNamespace(labels string) fixture {
	s.Helper()
	s.given(namespace(labels))
	if cluster.Program(e2e.ControllerManager) != "" {
		s.eventually("the namespace has its service account", func() error {
			return s.kubectl("get", "serviceaccount/default").Err()
		})
	}
	return s
}

func (s fixture) expand(text string) string { return strings.ReplaceAll(text, "$ID", s.id) }

func (s fixture) run(program, stdin string, args ...string) e2e.Output {
	expanded := make([]string, len(args))
	for i, arg := range args {
		expanded[i] = s.expand(arg)
	}
	return cluster.Run(s.Context(), s.expand(stdin), program, expanded...)
}

func (s fixture) kubectl(args ...string) e2e.Output {
	return s.run("kubectl", "", append(args, "-n", "$ID")...)
}

// given stores objects, as the manager kubectl.
func (s fixture) given(manifests ...string) {
	s.Helper()
	s.run("kubectl", join(manifests...), "apply", "--server-side", "--validate=false", "-f", "-").Succeeds(s)
}

func (s fixture) get(object, path string) string {
	s.Helper()
	return s.kubectl("get", object, "-o", "jsonpath={"+path+"}").Succeeds(s).Stdout
}

func (s fixture) assertAbsent(objects ...string) {
	s.Helper()
	found := s.kubectl(append([]string{"get", "--ignore-not-found", "-o", "name"}, objects...)...).Succeeds(s).Stdout
	if found != "" {
		s.Errorf("these were written:\n%s", found)
	}
}

func (s fixture) eventually(what string, check func() error) {
	s.Helper()
	e2e.Eventually(s, what, check)
}

// file writes a file, and returns its path.
func (s fixture) file(name, text string) string {
	path := filepath.Join(s.TempDir(), name)
	e2e.Must(s, os.WriteFile(path, []byte(s.expand(text)), 0o600))
	return path
}

// report is what a verb printed with -o json.
type report struct {
	fixture
	e2e.Output
	Results []bundle.Captured
}

func (s fixture) belay(verb, manifests string, args ...string) report {
	s.Helper()
	return s.parse(s.run(binary, manifests, append([]string{verb, "-f", "-", "-o", "json"}, args...)...))
}

func (s fixture) parse(output e2e.Output) report {
	s.Helper()
	var printed struct{ Results []bundle.Captured }
	if err := json.Unmarshal([]byte(output.Stdout), &printed); err != nil {
		s.Fatalf("%s: exit %d, and no JSON: %v\n%s", output.Command, output.ExitCode, err, output)
	}
	return report{s, output, printed.Results}
}

// expect takes one line for each object, in order: "NAME OUTCOME CHECKEDBY", then after
// each " | " a text that its message or warnings hold. With no text, it has neither.
func (r report) expect(exitCode int, lines ...string) report {
	r.Helper()
	e2e.Must(r.T, r.differs(exitCode, lines...))
	return r
}

func (r report) differs(exitCode int, lines ...string) error {
	if len(r.Results) != len(lines) {
		return fmt.Errorf("got %d results, want %d:\n%s", len(r.Results), len(lines), r.Output)
	}
	var faults []string
	for i, result := range r.Results {
		want := strings.Split(r.expand(lines[i]), " | ")
		said := strings.Join(append([]string{result.Message}, result.Warnings...), "\n")
		got := fmt.Sprintf("%s %s %s", result.Name, result.Outcome, result.CheckedBy)
		matches := got == want[0] && (len(want) > 1 || said == "")
		for _, text := range want[1:] {
			matches = matches && strings.Contains(said, text)
		}
		if !matches {
			faults = append(faults, fmt.Sprintf("got  %s | %s\nwant %s", got, said, r.expand(lines[i])))
		}
	}
	if r.ExitCode != exitCode {
		faults = append(faults, fmt.Sprintf("exit code %d, want %d", r.ExitCode, exitCode))
	}
	if faults != nil {
		return fmt.Errorf("%s:\n%s", r.Command, strings.Join(faults, "\n"))
	}
	return nil
}

// eventuallyExpect retries expect, for a cluster whose caches may not have seen the test's setup yet.
func (s fixture) eventuallyExpect(run func() report, exitCode int, lines ...string) {
	s.Helper()
	s.eventually("the results are as expected", func() error { return run().differs(exitCode, lines...) })
}
