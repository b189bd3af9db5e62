package access

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	authorizationclient "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"k8s.io/client-go/rest"
)

// A real API server cannot be made to fail on cue. The policies' suite has the answers that one gives.
func TestOnlyATransientErrorIsRetried(t *testing.T) {
	for name, c := range map[string]struct {
		code            int
		failures, calls int32
		want            authorizer.Decision
	}{
		"a transient error": {http.StatusInternalServerError, 2, 3, authorizer.DecisionAllow},
		"a lasting error":   {http.StatusInternalServerError, 9, 3, authorizer.DecisionNoOpinion},
		"a refusal":         {http.StatusForbidden, 9, 1, authorizer.DecisionNoOpinion},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var calls atomic.Int32
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				if calls.Add(1) <= c.failures {
					http.Error(w, "not now", c.code)
					return
				}
				w.Header().Set("Content-Type", "application/json")
				_, _ = w.Write([]byte(`{"status": {"allowed": true}}`))
			}))
			defer server.Close()
			reviews := authorizationclient.NewForConfigOrDie(&rest.Config{Host: server.URL}).SubjectAccessReviews()
			got, _, err := Authorizer{reviews}.Authorize(t.Context(), authorizer.AttributesRecord{
				User: &user.DefaultInfo{Name: "someone"},
			})
			if got != c.want || (err == nil) != (c.want == authorizer.DecisionAllow) || calls.Load() != c.calls {
				t.Errorf("got %v and %v after %d calls, want %v after %d", got, err, calls.Load(), c.want, c.calls)
			}
		})
	}
}
