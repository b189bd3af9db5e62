package upgrade

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/belay-k8s/belay/test/e2e"
	"github.com/belay-k8s/belay/test/released"
)

// comparedLabels have values that the same objects and writes always give. Of other labels, only names are compared.
var comparedLabels = []string{"webhook", "outcome", "policy", "exception", "dry_run"}

// releasedMetrics waits until the running release shows each metric that its docs name, and returns all that it shows.
func (c cluster) releasedMetrics(t *testing.T) released.Features {
	t.Helper()
	pages, err := filepath.Glob(released.Source(t).Path("docs/*.md"))
	e2e.Must(t, err)
	want := released.Features{}
	for _, page := range pages {
		text, err := os.ReadFile(page)
		e2e.Must(t, err)
		want.Insert(regexp.MustCompile(`\bbelay_[a-z_]+[a-z]\b`).FindAllString(string(text), -1)...)
	}
	released.RequireShown(t, want, "belay_admission_requests_total", "belay_background_objects")
	return c.awaitMetrics(t, want)
}

// awaitMetrics gives series the time to appear: some come with the first request or background run.
func (c cluster) awaitMetrics(t *testing.T, want released.Features) released.Features {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var shown released.Features
	e2e.Must(t, e2e.Poll(ctx, func() error {
		shown = c.metrics(t)
		if missing := want.Difference(shown); len(missing) > 0 {
			return fmt.Errorf("the replicas' metrics lack %q", sets.List(missing))
		}
		return nil
	}))
	return shown
}

// metrics returns the names, types and labels of all replicas' metrics.
func (c cluster) metrics(t *testing.T) released.Features {
	t.Helper()
	features := released.Features{}
	for _, replica := range c.Replicas() {
		text, err := replica.Metrics()
		e2e.Must(t, err)
		parser := expfmt.NewTextParser(model.UTF8Validation)
		families, err := parser.TextToMetricFamilies(strings.NewReader(text))
		e2e.Must(t, err)
		// It appears only if a request to the API server happened to be retried.
		delete(families, "rest_client_request_retries_total")
		for name, family := range families {
			features.Insert(name, fmt.Sprintf("%s: type %s", name, family.GetType()))
			for _, series := range family.GetMetric() {
				for _, label := range series.GetLabel() {
					features.Insert(fmt.Sprintf("%s: label %s", name, label.GetName()))
					if slices.Contains(comparedLabels, label.GetName()) {
						features.Insert(fmt.Sprintf("%s: label %s=%s", name, label.GetName(), label.GetValue()))
					}
				}
			}
		}
	}
	return features
}
