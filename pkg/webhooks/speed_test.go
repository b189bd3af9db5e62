package webhooks

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"go.uber.org/zap/zapcore"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
)

// BenchmarkLockedUpdate is the handler's share of what "make bench" measures, for profiling.
func BenchmarkLockedUpdate(b *testing.B) {
	// At this level controller-runtime adds no sampler, so each line is encoded, as in the server.
	log := zap.New(zap.WriteTo(io.Discard), zap.Level(zapcore.Level(-2)))
	endpoint := newEndpoint("validate-locks", new(locks).validate, newLimiter(), log)
	for _, verdict := range []string{"allow", "deny"} {
		review, err := os.ReadFile("../../../shared/bench/lock-" + verdict + ".json")
		if err != nil {
			b.Skip("the reference reviews are not beside the checkout")
		}
		b.Run(verdict, func(b *testing.B) {
			body := bytes.NewReader(review)
			request := httptest.NewRequest(http.MethodPost, "/?timeout=10s", body)
			request.Header.Set("Content-Type", "application/json")
			b.ReportAllocs()
			for b.Loop() {
				body.Reset(review)
				response := &httptest.ResponseRecorder{}
				endpoint.ServeHTTP(response, request)
				if response.Code != http.StatusOK {
					b.Fatalf("got the status %d", response.Code)
				}
			}
		})
	}
}
