package offline_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
	psaapi "k8s.io/pod-security-admission/api"
	psa "k8s.io/pod-security-admission/policy"
	"sigs.k8s.io/yaml"

	"github.com/belay-k8s/belay/internal/plugin/suite"
	"github.com/belay-k8s/belay/pkg/bundle"
	"github.com/belay-k8s/belay/test/e2e"
)

func TestEveryLibraryPolicyHasParametersAndExamplesThatHold(t *testing.T) {
	t.Parallel()
	out := belay(t, library(""), 0, "test")
	if out.Stderr != "" {
		t.Errorf("the library draws warnings:\n%s", out.Stderr)
	}
	enforced, err := bundle.Load(bundle.Input{Kustomization: library("enforce")})
	e2e.Must(t, err)
	policies, _ := filepath.Glob(library("*/policy.yaml"))
	if len(policies) == 0 {
		t.Fatal("the library is empty")
	}
	for _, path := range policies {
		name := filepath.Base(filepath.Dir(path))
		if !slices.ContainsFunc(enforced, func(o bundle.Object) bool { return o.GetName() == name }) {
			t.Errorf("%s is not in the enforce mode", name)
		}
		suites, err := suite.Load([]string{filepath.Dir(path)})
		e2e.Must(t, err)
		var passes, acts, varies bool
		for _, s := range suites {
			varies = varies || s.Params[name] != nil
			for _, c := range s.Cases {
				passes = passes || c.Expect == suite.Allow
				acts = acts || c.Expect == suite.Deny || c.Mutated != nil
			}
		}
		if !passes || !acts || !varies {
			t.Errorf("%s: has an example that passes: %t, that is refused or changed: %t, with other parameters: %t",
				name, passes, acts, varies)
		}
	}
}

func TestAuditModeWarnsOfWhatEnforceModeRefuses(t *testing.T) {
	t.Parallel()
	dir := files{
		"pod.yaml": "{apiVersion: v1, kind: Pod, metadata: {name: web}, " +
			"spec: {containers: [{name: app, image: nginx}]}}",
	}.write(t)
	contains(t, check(t, dir, 1, "-f", "pod.yaml", "--policy", library("enforce"))[0].Message, "no-floating-tags",
		"pod-security-restricted")
	// In enforce mode, default-resources would have fixed the violation of requests-and-limits.
	contains(t, strings.Join(check(t, dir, 0, "-f", "pod.yaml", "--policy", library("audit"))[0].Warnings, "\n"),
		"no-floating-tags", "pod-security-restricted", "requests-and-limits")
}

// The fixtures of one level are judged at both, so that the baseline is also seen to allow what it should.
func TestPodSecurityPoliciesAgreeWithTheModuleOnAllOfItsLatestFixtures(t *testing.T) {
	t.Parallel()
	module, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "k8s.io/pod-security-admission").Output()
	e2e.Must(t, err)
	testdata := filepath.Join(strings.TrimSpace(string(module)), "test", "testdata")
	versions, _ := filepath.Glob(filepath.Join(testdata, "restricted", "v1.*"))
	latest := filepath.Base(slices.MaxFunc(versions, func(a, b string) int {
		return int(version.MustParseGeneric(filepath.Base(a)).Minor()) -
			int(version.MustParseGeneric(filepath.Base(b)).Minor())
	}))
	fixtures, _ := filepath.Glob(filepath.Join(testdata, "*", latest, "*", "*.yaml"))
	if len(fixtures) < 100 {
		t.Fatalf("found only %d fixtures for %s", len(fixtures), latest)
	}
	pods := make([]corev1.Pod, len(fixtures))
	for i, path := range fixtures {
		text, err := os.ReadFile(path)
		e2e.Must(t, err)
		e2e.Must(t, yaml.UnmarshalStrict(text, &pods[i]))
		pods[i].Name = fmt.Sprint("fixture-", i)
		for n, volume := range pods[i].Spec.Volumes {
			if volume.VolumeSource == (corev1.VolumeSource{}) { // The module counts on the API server's default.
				pods[i].Spec.Volumes[n].EmptyDir = &corev1.EmptyDirVolumeSource{}
			}
		}
	}
	text, err := json.Marshal(pods)
	e2e.Must(t, err)
	dir := files{"pods.json": string(text)}.write(t)
	evaluator, err := psa.NewEvaluator(psa.DefaultChecks(), nil)
	e2e.Must(t, err)

	for _, level := range []psaapi.Level{psaapi.LevelBaseline, psaapi.LevelRestricted} {
		results := check(t, dir, 1, "-f", "pods.json", "--policy", library("pod-security-"+string(level)))
		for i, pod := range pods {
			upstream := psa.AggregateCheckResults(evaluator.EvaluatePod(
				psaapi.LevelVersion{Level: level, Version: psaapi.LatestVersion()}, &pod.ObjectMeta, &pod.Spec))
			if folder := filepath.Dir(fixtures[i]); folder == filepath.Join(testdata, string(level), latest,
				map[bool]string{true: "fail", false: "pass"}[upstream.Allowed]) {
				t.Errorf("%s: the module's evaluator disagrees with its own folder", fixtures[i])
			}
			want := map[bool]bundle.Outcome{true: bundle.Created, false: bundle.Denied}[upstream.Allowed]
			if got := results[i]; got.Outcome != want || strings.Contains(got.Message, "could not be evaluated") {
				t.Errorf("%s at %s: got %s (%s), want %s (%s)",
					fixtures[i], level, got.Outcome, got.Message, want, upstream.ForbiddenDetail())
			}
		}
	}
	t.Logf("%d fixtures of %s", len(fixtures), latest)
}
