package webhooks

import (
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	admissionv1 "k8s.io/api/admission/v1"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

// A result is how a request ended.
type result string

const (
	resultAllowed   result = "allowed"
	resultWarned    result = "warned"
	resultPatched   result = "patched"
	resultRefused   result = "refused"
	resultError     result = "error"
	resultMalformed result = "malformed"
	resultShed      result = "shed"

	// unreadOperation labels a request that was turned away before its review was read.
	unreadOperation = "UNKNOWN"
)

// Every label comes from a closed set, so that no client can grow the series.
var (
	requestsTotal = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
		Name: "belay_admission_requests_total",
		Help: "Admission requests, by how they ended.",
	}, []string{"webhook", "operation", "result", "dry_run"})
	requestSeconds = promauto.With(metrics.Registry).NewHistogramVec(prometheus.HistogramOpts{
		Name:    "belay_admission_duration_seconds",
		Help:    "Time from the start of an admission request to its answer.",
		Buckets: []float64{.00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10},
	}, []string{"webhook"})
)

// initMetrics creates the series that alerts take a rate of. A rate misses the first event of a new series.
func initMetrics(webhook string) {
	requestSeconds.WithLabelValues(webhook)
	requestsTotal.WithLabelValues(webhook, unreadOperation, string(resultShed), "false")
}

func observe(webhook string, req *admissionv1.AdmissionRequest, outcome result, took time.Duration) {
	operation, dryRun := unreadOperation, false
	if req != nil {
		operation, dryRun = string(req.Operation), isDryRun(req)
	}
	requestsTotal.WithLabelValues(webhook, operation, string(outcome), strconv.FormatBool(dryRun)).Inc()
	requestSeconds.WithLabelValues(webhook).Observe(took.Seconds())
}
