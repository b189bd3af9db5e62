package cli

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	admissionv1 "k8s.io/api/admission/v1"

	"github.com/belay-k8s/belay/test/e2e"
)

// markup means something to a terminal, to XML, to SARIF or to a CI runner.
const markup = "\x1b[2J\u009b\u202e]]></failure>&[link](1){0}\r\n::error::##[error]second line"

func TestEachFormatHasFileAndLineAndKeepsTextAsText(t *testing.T) {
	s := newFixture(t).withNamespace("")
	s.givenWebhook("Validating", func(*admissionv1.AdmissionRequest) reply { return reply{denial: markup} })
	file := s.file("my app.yaml", join(configMap("good", ""), configMap("bad"+selectedLabel, "")))
	printed := map[string]string{}
	for format := range strings.FieldsSeq("table json junit sarif") {
		output := s.run(binary, "", "check", "-f", file, "-o", format)
		if printed[format] = output.Stdout; output.ExitCode != 1 ||
			strings.ContainsAny(output.String(), "\x1b\u009b\u202e\r") || strings.Contains(output.String(), "\n::") {
			t.Errorf("-o %s gave exit code %d and:\n%q", format, output.ExitCode, output)
		}
	}

	for _, text := range []string{
		"OUTCOME  KIND       NAME", "denied   ConfigMap  " + s.id + "/bad   server      " + file + ":6\n",
		`\x1b[2J`, `##\[error]`, "2 objects: 1 created, 1 denied",
	} {
		if !strings.Contains(printed["table"], text) {
			t.Errorf("the table lacks %q:\n%s", text, printed["table"])
		}
	}

	var plain struct{ Results []map[string]any }
	e2e.Must(t, json.Unmarshal([]byte(printed["json"]), &plain))
	want := fmt.Sprintf("map[apiVersion:v1 checkedBy:server kind:ConfigMap message: "+
		"name:good namespace:%s outcome:created source:map[file:%s line:1] warnings:[]]",
		s.id, file)
	if got := fmt.Sprint(plain.Results[0]); got != want ||
		!strings.HasSuffix(plain.Results[1]["message"].(string), markup) {
		t.Errorf("got %v, want %s and the whole message", plain, want)
	}

	var junit struct {
		Tests    int `xml:"tests,attr"`
		Failures int `xml:"failures,attr"`
		Cases    []struct {
			File    string `xml:"file,attr"`
			Line    int    `xml:"line,attr"`
			Failure string `xml:"failure"`
		} `xml:"testsuite>testcase"`
	}
	e2e.Must(t, xml.Unmarshal([]byte(printed["junit"]), &junit))
	if bad := junit.Cases[1]; junit.Tests != 2 || junit.Failures != 1 || bad.File != file || bad.Line != 6 ||
		!strings.Contains(bad.Failure, "]]></failure>&") {
		t.Errorf("got %+v", junit)
	}

	var sarif struct {
		Version string
		Runs    []struct {
			Results []struct {
				RuleID, Level string
				Message       struct{ Text string }
				Locations     []any
			}
		}
	}
	e2e.Must(t, json.Unmarshal([]byte(printed["sarif"]), &sarif))
	findings := sarif.Runs[0].Results
	if sarif.Version != "2.1.0" || len(findings) != 1 || findings[0].RuleID != "denied" ||
		!strings.Contains(findings[0].Message.Text, `\[link\](1){{0}}`) ||
		!strings.HasSuffix(fmt.Sprint(findings[0].Locations), "my%20app.yaml] region:map[startLine:6]]]]") {
		t.Errorf("got %+v", sarif)
	}
}

func TestFoldersKustomizationsAndChartsAreReadAlike(t *testing.T) {
	s := newFixture(t).withNamespace("")
	fromPowerShell, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().
		String(strings.ReplaceAll(s.expand(configMap("b", "a: é")), "\n", "\r\n"))
	e2e.Must(t, err)
	folder := t.TempDir()
	e2e.Must(t, os.Mkdir(filepath.Join(folder, "templates"), 0o700))
	for name, text := range map[string]string{
		"templates/a.yaml":   "\ufeff" + configMap("a", "") + "\n---\n# nothing\n",
		"templates/b.yaml":   configMap("b", "a: é"),
		"kustomization.yaml": "resources: [templates/a.yaml, b.yaml]",
		"b.yaml":             fromPowerShell,
		"Chart.yaml":         "{apiVersion: v2, name: shop, version: 1.0.0}",
	} {
		e2e.Must(t, os.WriteFile(filepath.Join(folder, name), []byte(s.expand(text)), 0o600))
	}
	s.given(configMap("b", "a: é"))
	want := []string{"a created server", "b unchanged server"}
	for _, input := range [][]string{
		{"-f", folder + "/templates"}, {"-f", folder + "/templates/a.yaml", "-f", folder + "/b.yaml"}, {"-k", folder},
	} {
		s.parse(s.run("kubectl", "", append([]string{"belay", "check", "-o", "json"}, input...)...)).expect(0, want...)
	}
	cluster.Need(t, "helm")
	s.belay("check", s.run("helm", "", "template", folder).Succeeds(t).Stdout).expect(0, want...)
}

func TestWrongUsageAndUnreadableInputAreExitTwoBeforeAnyWrite(t *testing.T) {
	s := newFixture(t).withNamespace("")
	good := configMap("good", "")
	for _, tc := range []struct{ args, stdin, want string }{
		{"apply -f -", join(good, "data: a: b"), "<stdin>:6: not valid YAML"},
		{"apply -f -", join(good, good), "<stdin>:6: ConfigMap $ID/good is declared twice: first at <stdin>:1"},
		{
			"apply -f - -n $ID", join(good, replaceOnce(good, "namespace: $ID, ", "")),
			"<stdin>:6: ConfigMap $ID/good is declared twice",
		},
		{"apply -f -", join(good, "a: &a [*a]"), "<stdin>:6: the nesting is over the limit"},
		{"apply -f - -f absent.yaml", good, "absent.yaml: no such file"},
		{"apply -f - -o sarif", good, "choose one of table, json"},
		{"apply -f - --timeout 0s", good, "--timeout must be above zero"},
		{"apply -f - --context absent", good, `context "absent" does not exist`},
		{"apply -f a.yaml b.yaml", "", "needs a flag of its own"},
		{"apply -k a -k b", "", "give -k once"},
		{"apply -k absent", "", "-k takes a folder"},
		{"check", "", "name the manifests"},
		{"chekc", "", "check"},
	} {
		if output := s.run(binary, tc.stdin, strings.Fields(tc.args)...).Fails(
			t, s.expand(tc.want),
		); output.ExitCode != 2 || output.Stdout != "" {
			t.Errorf("%s gave exit code %d and:\n%s", tc.args, output.ExitCode, output)
		}
	}
	s.assertAbsent("configmap/good")
}

func TestHelpVersionAndCompletionWorkAsAKubectlPlugin(t *testing.T) {
	s := newFixture(t)
	for verb := range strings.FieldsSeq("check capture apply") {
		s.run("kubectl", "", "belay", verb, "--help").Succeeds(t, "Examples:", "kubectl belay "+verb)
	}
	s.run(binary, "", "version").Succeeds(t, "kubectl-belay ")
	s.run(binary, "", "completion", "bash").Succeeds(t, "__start_kubectl-belay")

	folder := t.TempDir()
	e2e.Must(t, os.Symlink(binary, filepath.Join(folder, "kubectl_complete-belay")))
	path := "PATH=" + folder + string(os.PathListSeparator) + filepath.Dir(binary)
	s.run("env", "", path, cluster.Program("kubectl"), "__complete", "belay", "check", "-o", "").Succeeds(t,
		"junit\nsarif\n")
}
