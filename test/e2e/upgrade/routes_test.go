package upgrade

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/belay-k8s/belay/test/e2e"
	"github.com/belay-k8s/belay/test/released"
)

const review = `{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
	"uid": "u", "operation": "CREATE", "dryRun": true, "namespace": "shop", "name": "new",
	"kind": {"version": "v1", "kind": "ConfigMap"}, "resource": {"version": "v1", "resource": "configmaps"},
	"object": {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "new"}}}}`

// webhookPaths returns the path of each webhook entry, those that the leader writes too.
func (c cluster) webhookPaths(t *testing.T) []string {
	t.Helper()
	paths := c.kubectl(t, "get validatingwebhookconfigurations,mutatingwebhookconfigurations",
		"-o=jsonpath={.items[*].webhooks[*].clientConfig.service.path}")
	for _, want := range []string{"/validate-locks", "/mutate-locks", "/validate-policies/", "/mutate-policies/"} {
		if !strings.Contains(paths, want) {
			t.Fatalf("no webhook entry has %s, but only %s", want, paths)
		}
	}
	return strings.Fields(paths)
}

// routes returns how each replica answers a review at the paths, and its probes. The harness reads /metrics.
func (c cluster) routes(t *testing.T, paths []string) released.Features {
	t.Helper()
	roots, _, err := c.TrustedCAs(t.Context())
	e2e.Must(t, err)
	client := &http.Client{Timeout: time.Minute, Transport: &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: roots, ServerName: "belay-webhook." + e2e.Namespace + ".svc"},
	}}
	defer client.CloseIdleConnections()
	routes := released.Features{}
	for _, replica := range c.Replicas() {
		e2e.Must(t, replica.Probe("/healthz"))
		e2e.Must(t, replica.Probe("/readyz"))
		for _, path := range paths {
			url := "https://" + replica.WebhookAddress + path
			response, err := client.Post(url, "application/json", strings.NewReader(review))
			e2e.Must(t, err)
			response.Body.Close()
			if response.StatusCode == http.StatusNotFound {
				t.Errorf("%s is not served", path)
			}
			routes.Insert(fmt.Sprintf("%s answers %d", path, response.StatusCode))
		}
	}
	return routes
}
