package background

import (
	"fmt"
	"math"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/belay-k8s/belay/test/e2e"
)

func metric(b *testing.B, name string, labels ...string) float64 {
	value, err := cluster.Replicas()[0].Metric(name, labels...)
	e2e.Must(b, err)
	return value
}

// peakResident is the most that the server has held since it started, in MiB.
func peakResident(b *testing.B) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", cluster.Replicas()[0].PID()))
	e2e.Must(b, err)
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes float64
	_, err = fmt.Sscan(rest, &kibibytes)
	e2e.Must(b, err)
	return kibibytes / 1024
}

// liveHeap returns the smallest live heap that a garbage collection finds during a run, in MiB.
// It needs a run because an idle server does not collect. The collector's next goal is the live heap plus GOGC percent.
func liveHeap(b *testing.B) float64 {
	time.Sleep(settleTime)
	least, collections := math.Inf(1), metric(b, "go_gc_duration_seconds_count")
	finish := startRun(b)
	await(b, "the server has collected five times", func() bool {
		since := metric(b, "go_gc_duration_seconds_count") - collections
		if since > 0 {
			least = min(least, metric(b, "go_memstats_next_gc_bytes")/(1+metric(b, "go_gc_gogc_percent")/100)/mebibyte)
		}
		return since >= 5
	})
	finish()
	return least
}

func secretRequests(b *testing.B) (count float64) {
	events, err := cluster.AuditEvents()
	e2e.Must(b, err)
	for _, event := range events {
		if on := event.ObjectRef; event.User.Username == e2e.ServiceAccount && on != nil && on.Resource == "secrets" &&
			on.Namespace != e2e.Namespace {
			count++
		}
	}
	return count
}
