package audit

import (
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay-k8s/belay/api/v1alpha1"
	"github.com/belay-k8s/belay/internal/policy"
	"github.com/belay-k8s/belay/internal/server/catalog"
)

var (
	objectsMetric = prometheus.NewDesc("belay_background_objects",
		"Existing objects that the Policy matches, by outcome: pass, fail, error or excepted.", []string{"policy", "outcome"}, nil)
	lastRunMetric = prometheus.NewDesc("belay_background_last_run_timestamp_seconds",
		"When the Policy's last full background run ended.", []string{"policy"}, nil)
	scannedMetric = prometheus.NewDesc("belay_background_scanned",
		"1 if the Policy's condition Scanned is true, and 0 if it is false.", []string{"policy", "reason"}, nil)
)

// A Collector reads each Policy's stored status at a scrape, so that every replica reports the same.
type Collector struct{ Catalog *catalog.Catalog }

// Describe implements prometheus.Collector.
func (c Collector) Describe(out chan<- *prometheus.Desc) {
	out <- objectsMetric
	out <- lastRunMetric
	out <- scannedMetric
}

// Collect implements prometheus.Collector.
func (c Collector) Collect(out chan<- prometheus.Metric) {
	for _, stored := range c.Catalog.Policies.List("") {
		gauge := func(metric *prometheus.Desc, value int64, labels ...string) {
			out <- prometheus.MustNewConstMetric(metric, prometheus.GaugeValue, float64(value), append([]string{stored.Name}, labels...)...)
		}
		if scanned := meta.FindStatusCondition(stored.Status.Conditions, v1alpha1.ConditionScanned); scanned != nil {
			gauge(scannedMetric, map[metav1.ConditionStatus]int64{metav1.ConditionTrue: 1}[scanned.Status], scanned.Reason)
		}
		if status := stored.Status.Background; status != nil {
			gauge(objectsMetric, status.Pass, string(policy.Pass))
			gauge(objectsMetric, status.Fail, string(policy.Fail))
			gauge(objectsMetric, status.Error, string(policy.Error))
			gauge(objectsMetric, status.Excepted, string(policy.Excepted))
			if status.LastRunTime != nil {
				gauge(lastRunMetric, status.LastRunTime.Unix())
			}
		}
	}
}
