package cli

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	"github.com/belay-k8s/belay/test/e2e"
)

// webhookConfiguration registers hook.$ID.example for the objects labelled fixture=$ID.
func webhookConfiguration(kind, fields string) string {
	return object("admissionregistration.k8s.io/v1", kind+"WebhookConfiguration", "$ID", `webhooks:
- name: hook.$ID.example
  admissionReviewVersions: [v1]
  sideEffects: None
  timeoutSeconds: 30
  objectSelector: {matchLabels: {fixture: $ID}}
  rules: [{apiGroups: ["*"], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: ["*"], scope: Namespaced}]
  `+fields)
}

// reply is a test webhook's answer. Its zero value allows.
type reply struct {
	denial, patch string
	warnings      []string
}

// givenWebhook serves and registers a Validating or Mutating webhook of someone else's.
func (s fixture) givenWebhook(kind string, answer func(*admissionv1.AdmissionRequest) reply) {
	s.Helper()
	var probed atomic.Bool
	url, ca := e2e.ServeWebhook(s, func(request *admissionv1.AdmissionRequest) admissionv1.AdmissionResponse {
		var said reply
		if request.Name == "probe" {
			probed.Store(true)
		} else {
			said = answer(request)
		}
		response := admissionv1.AdmissionResponse{
			Allowed: said.denial == "", Result: &metav1.Status{Message: said.denial}, Warnings: said.warnings,
		}
		if said.patch != "" {
			response.Patch, response.PatchType = []byte(said.patch), ptr.To(admissionv1.PatchTypeJSONPatch)
		}
		return response
	})
	s.given(webhookConfiguration(kind,
		fmt.Sprintf("clientConfig: {url: %q, caBundle: %s}", url, e2e.CABundle(ca))))
	s.eventually("the webhook is called", func() error {
		output := s.run("kubectl", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: probe"+selectedLabel+"}",
			"create", "--dry-run=server", "--validate=false", "-f", "-")
		if !probed.Load() {
			return errors.New(output.String())
		}
		return nil
	})
}

// proxy starts a proxy to the API server that acts as the admin, and returns the flag that makes the CLI use it.
// intercept either answers a request itself or passes it on.
func (s fixture) proxy(intercept func(w http.ResponseWriter, r *http.Request, pass http.Handler)) string {
	target, err := url.Parse(cluster.Config.Host)
	e2e.Must(s, err)
	pass := httputil.NewSingleHostReverseProxy(target)
	pass.Transport, err = rest.TransportFor(cluster.Config)
	e2e.Must(s, err)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		intercept(w, r, pass)
	}))
	s.Cleanup(server.Close)
	return "--server=" + server.URL
}

// isWrite is true of a request that stores something.
func isWrite(r *http.Request) bool {
	return r.Method != http.MethodGet && !r.URL.Query().Has("dryRun") && r.URL.Query().Has("fieldManager")
}
