package background

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/belay-k8s/belay/test/e2e"
)

// intercept registers a test webhook for Belay's patches of Widgets, except those of their status. decide receives the
// Widget's name and the number of calls for it so far, and returns the HTTP status that Belay gets.
func (s fixture) intercept(decide func(name string, call int) int) {
	s.Helper()
	var mu sync.Mutex
	calls := map[string]int{}
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		mu.Lock()
		calls[review.Request.Name]++
		call := calls[review.Request.Name]
		mu.Unlock()
		code := http.StatusOK
		if !*review.Request.DryRun {
			code = decide(review.Request.Name, call)
		}
		review.Response = &admissionv1.AdmissionResponse{
			UID:     review.Request.UID,
			Allowed: code == http.StatusOK,
			Result:  &metav1.Status{Code: int32(code), Message: "not now"},
		}
		_ = json.NewEncoder(w).Encode(review) // The caller may be gone.
	}))
	s.Cleanup(server.Close)
	s.createWithCleanup(fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1,
		kind: ValidatingWebhookConfiguration, metadata: {name: $ID}, webhooks: [{
		name: hook.$ID.example, clientConfig: {url: %q, caBundle: %s}, sideEffects: None,
		admissionReviewVersions: [v1], timeoutSeconds: 30,
		rules: [{apiGroups: [$ID.example], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [widgets]}],
		matchConditions: [{name: belay, expression: "request.dryRun || request.userInfo.username == '%s'"}]}]}`,
		server.URL, e2e.CABundle(server.Certificate()), e2e.ServiceAccount))
	e2e.Eventually(s, "the webhook is called", func() error {
		err := cluster.Client.Create(s.Context(),
			s.object(`{apiVersion: $ID.example/v1, kind: Widget, metadata: {name: probe}}`), client.DryRunAll)
		mu.Lock()
		defer mu.Unlock()
		if calls["probe"] == 0 {
			return errors.New("it has not been")
		}
		return err
	})
}

// A gate holds one of Belay's patches until the test releases it.
type gate struct {
	fixture           fixture
	reached, released chan struct{}
}

func (s fixture) newGate() gate { return gate{s, make(chan struct{}), make(chan struct{})} }

func (g gate) hold() {
	close(g.reached)
	select {
	case <-g.released:
	case <-g.fixture.Context().Done():
	}
}

func (g gate) await() {
	g.fixture.Helper()
	e2e.Eventually(g.fixture, "the run reaches the patch that is held", func() error {
		select {
		case <-g.reached:
			return nil
		default:
			return errors.New("it has not")
		}
	})
}

func (g gate) release() { close(g.released) }

// holdRunAt stops a run at its first patch of one Widget.
func (s fixture) holdRunAt(widget string) gate {
	s.Helper()
	held := s.newGate()
	s.intercept(func(name string, call int) int {
		if name == widget && call == 1 {
			held.hold()
		}
		return http.StatusOK
	})
	return held
}
