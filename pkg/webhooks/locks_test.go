package webhooks

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

func lockedUpdate(annotations, stored, proposed string) string {
	const object = `{"metadata": {"annotations": {"belay.dev/create-only": "true"%s}}, "spec": %s}`
	return reviewWith(`"uid": "u", "name": "a", "operation": "UPDATE", "oldObject": ` +
		fmt.Sprintf(object, annotations, stored) + `, "object": ` + fmt.Sprintf(object, annotations, proposed))
}

func TestBytesThatDifferAreNoChangeIfTheirValuesDoNot(t *testing.T) {
	endpoint := newEndpoint("test", new(locks).validate, newLimiter(), logr.Discard())
	review := lockedUpdate("", `{"a": "<", "b": 1}`, `{ "b":1.0,"a":"\u003c" }`)
	wantHTTP(t, postReview(endpoint, strings.NewReader(review)), http.StatusOK, `"allowed":true`)
}

// BenchmarkLockAgainstStockHandler reports the cost of the lock's whole handler, with its metrics and its
// log line, as a share of what controller-runtime's takes only to decode both objects.
func BenchmarkLockAgainstStockHandler(b *testing.B) {
	// Development mode does not sample.
	log := zap.New(zap.WriteTo(io.Discard), zap.UseDevMode(true), zap.JSONEncoder())
	belay := newEndpoint("test", new(locks).validate, newLimiter(), log)
	decoder := admission.NewDecoder(runtime.NewScheme())
	stock := &admission.Webhook{
		LogConstructor: func(logr.Logger, *admission.Request) logr.Logger { return logr.Discard() },
		Handler: admission.HandlerFunc(func(_ context.Context, req admission.Request) admission.Response {
			for _, raw := range []runtime.RawExtension{req.Object, req.OldObject} {
				if err := decoder.DecodeRaw(raw, &unstructured.Unstructured{}); err != nil {
					return admission.Errored(http.StatusBadRequest, err)
				}
			}
			return admission.Allowed("")
		}),
	}
	stored, err := os.ReadFile("testdata/deployment.json") // As a 1.34.3 API server holds it.
	if err != nil {
		b.Fatal(err)
	}
	for verdict, proposed := range map[bool][]byte{
		true: stored, false: bytes.Replace(stored, []byte("web:1."), []byte("web:2."), 1),
	} {
		review := []byte(reviewWith(
			fmt.Sprintf(`"uid": "u", "kind": {"group": "apps", "version": "v1", "kind": "Deployment"},
			"resource": {"group": "apps", "version": "v1", "resource": "deployments"},
			"name": "store", "namespace": "default", "operation": "UPDATE",
			"userInfo": {"username": "deployer", "groups": ["system:authenticated"]}, "object": %s, "oldObject": %s`,
				proposed, stored)))
		b.Run(fmt.Sprint("allowed=", verdict), func(b *testing.B) {
			var ours, theirs time.Duration
			for b.Loop() {
				ours += timeReview(b, belay, review, verdict)
				theirs += timeReview(b, stock, review, true)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(ours.Microseconds())/float64(b.N), "µs/review")
			b.ReportMetric(float64(ours)/float64(theirs), "x-stock")
		})
	}
}

// BenchmarkLockOnTenTimesTheInput reports how much longer a refusal takes at a limit than at a tenth of it.
func BenchmarkLockOnTenTimesTheInput(b *testing.B) {
	endpoint := newEndpoint("test", new(locks).validate, newLimiter(), logr.Discard())
	for name, spec := range map[string]func(tenths int, last string) string{
		"1.5MiB": func(tenths int, last string) string {
			return `"` + strings.Repeat("x", tenths*150<<10) + last + `"`
		},
		"5000items": func(tenths int, last string) string {
			var items strings.Builder
			for i := range tenths * 500 {
				fmt.Fprintf(&items, `{"name": "n%d", "image": "%s"},`, i, last)
			}
			return `[` + items.String() + `{"name": "` + last + `"}]`
		},
		"9000deep": func(tenths int, last string) string {
			return strings.Repeat(`{"a":`, tenths*900) + `"` + last + `"` + strings.Repeat("}", tenths*900)
		},
	} {
		b.Run(name, func(b *testing.B) {
			review := func(tenths int) []byte {
				return []byte(lockedUpdate(`, "belay.dev/unlocked-fields": "spec[*].image"`, spec(tenths, "a"),
					spec(tenths, "b")))
			}
			small, large := review(1), review(10)
			var smallTime, largeTime time.Duration
			for b.Loop() {
				smallTime += timeReview(b, endpoint, small, false)
				largeTime += timeReview(b, endpoint, large, false)
			}
			b.ReportMetric(float64(largeTime)/float64(smallTime), "x-a-tenth")
		})
	}
}

func timeReview(b *testing.B, handler http.Handler, review []byte, allowed bool) time.Duration {
	start := time.Now()
	response := postReview(handler, bytes.NewReader(review))
	took := time.Since(start)
	if !strings.Contains(response.Body.String(), fmt.Sprint(`"allowed":`, allowed)) {
		b.Fatalf("want allowed=%v, got %s", allowed, response.Body)
	}
	return took
}
