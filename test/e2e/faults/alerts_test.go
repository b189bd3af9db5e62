package faults

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/belay-k8s/belay/test/e2e"
)

var (
	metricName = regexp.MustCompile(`belay_\w+`)
	// A label is matched beside a metric, grouped by, or put in the summary.
	labelNames = regexp.MustCompile(`belay_\w+\{(\w+)|by \(([^)]+)\)|\$labels\.(\w+)`)
)

// An alert on a metric or label that does not exist never fires, and nothing says so.
func TestAlertsReadOnlyMetricsAndLabelsThatAReplicaServes(t *testing.T) {
	text, err := os.ReadFile(filepath.Join(e2e.Overlay("components"), "monitoring", "alerts.yaml"))
	e2e.Must(t, err)
	var alerts struct {
		Spec struct {
			Groups []struct {
				Rules []struct {
					Expr        string
					Annotations struct{ Summary string }
				}
			}
		}
	}
	e2e.Must(t, yaml.Unmarshal(text, &alerts))
	var samples []string
	for _, group := range alerts.Spec.Groups {
		for _, rule := range group.Rules {
			for _, metric := range metricName.FindAllString(rule.Expr, -1) {
				samples = append(samples, metric+`\b`)
				for _, found := range labelNames.FindAllStringSubmatch(rule.Expr+rule.Annotations.Summary, -1) {
					for label := range strings.SplitSeq(strings.Join(found[1:], ""), ",") {
						samples = append(samples, metric+`\{(.*,)?`+strings.TrimSpace(label)+"=")
					}
				}
			}
		}
	}
	if len(samples) == 0 {
		t.Fatal("no alert reads a metric of Belay's")
	}

	replica := twoReplicas(t)[0]
	s := newFixture(t, `validations: [{expression: "true"}]`)
	cluster.Kubectl(t.Context(),
		fmt.Sprintf(`{"apiVersion": "belay.dev/v1alpha1", "kind": "PolicyException", "metadata": {"name": %q},
		"spec": {"policies": [%[1]q], "reason": "a test", "expires": %q}}`,
			s.name, time.Now().Add(time.Hour).Format(time.RFC3339)),
		"create", "-f", "-").Succeeds(t)
	cluster.Kubectl(t.Context(), "", "patch", "bpol", s.name, "--type=json", "-p",
		`[{"op": "add", "path": "/spec/matchConstraints/resourceRules/0/resources/-", "value": "unserved"}]`).
		Succeeds(t)
	e2e.Eventually(t, "the replica serves all that the alerts read", func() error {
		served, err := replica.Metrics()
		for _, sample := range samples {
			if !regexp.MustCompile(`(?m)^` + sample).MatchString(served) {
				err = errors.Join(err, fmt.Errorf("no sample matches %s", sample))
			}
		}
		return err
	})
}
