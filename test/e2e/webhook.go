package e2e

import (
	"crypto/x509"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
)

// ServeWebhook serves an admission webhook of someone else's until the test ends, and returns its URL and its
// certificate.
func ServeWebhook(
	t testing.TB, answer func(*admissionv1.AdmissionRequest) admissionv1.AdmissionResponse,
) (url string, certificate *x509.Certificate) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		response := answer(review.Request)
		response.UID = review.Request.UID
		review.Response = &response
		_ = json.NewEncoder(w).Encode(review)
	}))
	t.Cleanup(server.Close)
	return server.URL, server.Certificate()
}
