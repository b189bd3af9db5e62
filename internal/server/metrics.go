package server

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/belay-k8s/belay/api/v1alpha1"
	"github.com/belay-k8s/belay/internal/server/catalog"
)

var (
	policyReady = prometheus.NewDesc("belay_policy_ready",
		"1 if the Policy's condition Ready is true, and 0 otherwise.", []string{"policy"}, nil)
	exceptionExpiry = prometheus.NewDesc("belay_policy_exception_expiry_timestamp_seconds",
		"When the PolicyException expires, for those that do.", []string{"exception"}, nil)
	exceptionExpiring = prometheus.NewDesc("belay_policy_exception_expiring",
		"1 in the last week of a PolicyException that expires, and 0 before and after.", []string{"exception"}, nil)
)

// collector reads the stored objects at each scrape, so that every replica reports the same, and a
// series goes with its object.
type collector struct{ catalog *catalog.Catalog }

func (c collector) Describe(out chan<- *prometheus.Desc) {
	out <- policyReady
	out <- exceptionExpiry
	out <- exceptionExpiring
}

func (c collector) Collect(out chan<- prometheus.Metric) {
	for _, stored := range c.catalog.Policies.List("") {
		out <- flag(policyReady, meta.IsStatusConditionTrue(stored.Status.Conditions, v1alpha1.ConditionReady), stored.Name)
	}
	for _, stored := range c.catalog.Exceptions.List("") {
		if expires := stored.Spec.Expires; expires != nil {
			out <- prometheus.MustNewConstMetric(exceptionExpiry, prometheus.GaugeValue, float64(expires.Unix()), stored.Name)
			out <- flag(exceptionExpiring, catalog.ExpiryOf(expires, time.Now()).Phase == catalog.ExpiresSoon, stored.Name)
		}
	}
}

func flag(metric *prometheus.Desc, set bool, name string) prometheus.Metric {
	value := 0.0
	if set {
		value = 1
	}
	return prometheus.MustNewConstMetric(metric, prometheus.GaugeValue, value, name)
}
