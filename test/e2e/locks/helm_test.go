package locks

import (
	"encoding/base64"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/belay-k8s/belay/test/e2e"
)

// helmRelease returns a runner of Helm on a chart with a generated password, a ConfigMap and a Deployment.
func helmRelease(s fixture, secretAnnotations string) func(command string) e2e.Output {
	cluster.Need(s.t, "helm")
	chart := s.t.TempDir()
	e2e.Must(s.t, os.CopyFS(chart, fstest.MapFS{
		"Chart.yaml":  {Data: []byte("apiVersion: v2\nname: shop\nversion: 1.0.0\n")},
		"values.yaml": {Data: []byte("release: one\n")},
		"templates/secret.yaml": {Data: []byte(`apiVersion: v1
kind: Secret
metadata: {name: db, labels: {helm.sh/chart: "{{ .Values.release }}"}, annotations: {` + secretAnnotations + `}}
data: {password: "{{ .Values.password | default (randAlphaNum 16) | b64enc }}"}`)},
		"templates/settings.yaml":   {Data: []byte(configMap("settings", "", `release: "{{ .Values.release }}"`))},
		"templates/deployment.yaml": {Data: []byte(workload("Deployment", "web", locked, "app:1"))},
	}))
	return func(command string) e2e.Output {
		return cluster.Run(s.t.Context(), "", "helm",
			strings.Fields("-n "+s.name+" "+strings.Replace(command, "CHART", chart, 1))...)
	}
}

func TestHelmKeepsAGeneratedSecretThroughUpgradeAndRollback(t *testing.T) {
	for _, mode := range []string{"--server-side=true", "--server-side=false"} {
		t.Run(mode, func(t *testing.T) {
			s := newFixture(t)
			helm := helmRelease(s, ignoring+"belay.dev/locked-fields: data")
			helm("install shop CHART " + mode).Succeeds(t)
			password := s.get("secret/db", ".data.password")
			steps := [][2]string{
				{"upgrade shop CHART --set release=two", "two"},
				{"upgrade shop CHART --set release=three", "three"}, {"rollback shop 2", "two"},
			}
			if mode == "--server-side=false" {
				steps = append(steps, [2]string{"upgrade shop CHART --set release=four --force-replace", "four"})
			}
			for _, step := range steps {
				helm(step[0] + " " + mode).Succeeds(t)
				s.has("secret/db", ".data.password", password)
				s.has("secret/db", `.metadata.labels.helm\.sh/chart`, step[1])
			}
			helm("uninstall shop").Succeeds(t)
		})
	}
}

func TestARefusalLeavesAHelmUpgradeHalfDoneUntilItIsRolledBack(t *testing.T) {
	s := newFixture(t)
	helm := helmRelease(s, locked+"belay.dev/locked-fields: data")
	helm("install shop CHART --set password=first").Succeeds(t)
	const upgrade = "upgrade shop CHART --set password=second --set release=two"
	helm(upgrade + " --dry-run=server").Succeeds(t) // It sends nothing through admission.
	s.refused(helm(upgrade), "data.password")
	s.has("configmap/settings", ".data.release", "two")
	helm("rollback shop 1").Succeeds(t)
	s.has("configmap/settings", ".data.release", "one")
}

func TestAnIgnoredEditStillConflictsWithHelm(t *testing.T) {
	s := newFixture(t)
	helm := helmRelease(s, ignoring)
	helm("install shop CHART --set password=first").Succeeds(t)
	s.patch("secret/db", `{"stringData": {"password": "mine"}}`).Succeeds(t, "was ignored")
	helm("upgrade shop CHART --set password=second").Fails(t, `conflict with "kubectl-patch"`)
	helm("upgrade shop CHART --set password=second --force-conflicts").Succeeds(t)
}

func TestALockedSecretIsRotatedWithHelmByTheCommandInTheRefusal(t *testing.T) {
	plugin, err := e2e.Build("kubectl-belay")
	e2e.Must(t, err)
	for name, annotations := range map[string]string{"reject": locked, "ignore": ignoring, "lifecycle": lifecycle} {
		for _, mode := range []string{" --server-side=true", " --server-side=false"} {
			t.Run(name+mode, func(t *testing.T) {
				s := newFixture(t)
				helm := helmRelease(s, annotations)
				helm("install shop CHART --set password=first" + mode).Succeeds(t)
				said := s.patch("secret/db", `{"stringData": {"password": "second"}}`, "--dry-run=server").Stderr
				_, advice, found := strings.Cut(said, ": kubectl belay ")
				if !found {
					t.Fatalf("no command is in: %s", said)
				}
				cluster.Run(t.Context(), "", plugin, strings.Fields(advice)...).Succeeds(t)
				helm("upgrade shop CHART --set password=second" + mode).Succeeds(t)
				helm("upgrade shop CHART --set password=third" + mode) // It is refused or ignored.
				s.has("secret/db", ".data.password", base64.StdEncoding.EncodeToString([]byte("second")))
			})
		}
	}
}
