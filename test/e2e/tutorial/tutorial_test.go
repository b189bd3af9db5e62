// Package tutorial holds the docs to the product: it runs the commands of docs/tutorial.md, and follows every link.
//
// It reads the tutorial's code blocks as follows.
//   - In a console block, a line that starts with "$ " is a command, and the lines below it are all that it prints.
//     Those may be wrapped, and "..." stands for the part of one word that differs from run to run.
//   - A command must exit with 0, unless "$ echo $?" follows it and shows another status.
//   - A yaml block starts with a comment that names a file, and must have that file's content.
//   - Other blocks are not run, so they may not call kubectl.
package tutorial

import (
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay-k8s/belay/test/e2e"
)

const tutorialPath = "docs/tutorial.md"

func TestTheCommandsPrintWhatTheTutorialShows(t *testing.T) {
	t.Chdir(e2e.Root())
	steps := readSteps(t)
	cluster := startCluster(t)
	// No command is retried: where one depends on a controller, the page itself must wait, as a reader has to.
	for _, step := range steps {
		// One stream for both, so that warnings and results come in the order of a terminal.
		output := cluster.Run(t.Context(), "", "sh", "-c", "exec 2>&1\n"+step.command)
		if output.ExitCode != step.exitCode || !matches(step.output, output.String()) {
			t.Fatalf("%s:%d: %s\nThe page shows exit status %d and:\n%s\nIt gave exit status %d and:\n%s",
				tutorialPath, step.line, step.command, step.exitCode, step.output, output.ExitCode, output)
		}
	}
}

func TestTheFilesAreAsTheTutorialShows(t *testing.T) {
	t.Chdir(e2e.Root())
	for _, block := range readPage(t, tutorialPath).blocks {
		if block.language != "yaml" {
			continue
		}
		comment := block.lines[0]
		content, err := os.ReadFile(strings.TrimPrefix(comment.text, "# "))
		if err != nil {
			t.Errorf("%s:%d: want a comment that names a file: %v", tutorialPath, comment.number, err)
		} else if joinLines(block.lines[1:]) != string(content) {
			t.Errorf("%s:%d: the page differs from the file, which has:\n%s", tutorialPath, comment.number, content)
		}
	}
}

// startCluster sets up what "make run" does.
func startCluster(t *testing.T) *e2e.Cluster {
	t.Helper()
	_, err := e2e.Build("kubectl-belay")
	e2e.Must(t, err)
	cluster, err := e2e.StartWithBelay(t.Context(), e2e.Options{})
	e2e.Must(t, err)
	t.Cleanup(cluster.Stop)
	if cluster.Program(e2e.ControllerManager) != "" {
		// A dry run of a Pod needs this account, and a test can be faster than the controller that creates it.
		e2e.Eventually(t, "the default namespace has its service account", func() error {
			accounts := cluster.Clientset.CoreV1().ServiceAccounts(metav1.NamespaceDefault)
			_, err := accounts.Get(t.Context(), "default", metav1.GetOptions{})
			return err
		})
	}
	return cluster
}

// A step is a command of the tutorial, with the output and the exit status that the page shows for it.
type step struct {
	line            int
	command, output string
	exitCode        int
}

func readSteps(t *testing.T) []step {
	t.Helper()
	var steps []step
	for _, block := range readPage(t, tutorialPath).blocks {
		if block.language == "console" {
			steps = append(steps, parseConsole(t, block.lines)...)
		} else if strings.Contains(joinLines(block.lines), "kubectl ") {
			t.Fatalf("%s:%d: only console blocks are run, so use one", tutorialPath, block.lines[0].number)
		}
	}
	if len(steps) == 0 {
		t.Fatalf("%s has no commands", tutorialPath)
	}
	return steps
}

func parseConsole(t *testing.T, lines []line) []step {
	t.Helper()
	var steps []step
	for i := 0; i < len(lines); i++ {
		current := lines[i]
		command, isCommand := strings.CutPrefix(current.text, "$ ")
		if isCommand && command != "echo $?" {
			steps = append(steps, step{line: current.number, command: command})
			continue
		}
		if len(steps) == 0 {
			t.Fatalf("%s:%d: a console block must start with a command", tutorialPath, current.number)
		}
		last := &steps[len(steps)-1]
		switch {
		case isCommand:
			// The status is on the next line.
			i = min(i+1, len(lines)-1)
			exitCode, err := strconv.Atoi(lines[i].text)
			if err != nil {
				t.Fatalf("%s:%d: want an exit status: %v", tutorialPath, lines[i].number, err)
			}
			last.exitCode = exitCode
		case strings.HasSuffix(last.command, `\`):
			last.command += "\n" + current.text
		default:
			last.output += current.text + "\n"
		}
	}
	return steps
}

// matches reports whether a command printed the words that the page shows, and no others.
func matches(shown, printed string) bool {
	words := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	pattern := strings.ReplaceAll(regexp.QuoteMeta(words(shown)), regexp.QuoteMeta("..."), `\S+`)
	return regexp.MustCompile("^" + pattern + "$").MatchString(words(printed))
}
