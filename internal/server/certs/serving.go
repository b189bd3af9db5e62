// Package certs supplies the webhook server's certificate, and keeps it current without a restart.
package certs

import (
	"crypto/tls"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

// A vector with no labels, so that there is no sample, and no alert, before the first certificate.
var expirySeconds = promauto.With(metrics.Registry).NewGaugeVec(prometheus.GaugeOpts{
	Name: "belay_certificate_expiry_timestamp_seconds",
	Help: "When the certificate that this replica serves expires, in Unix time.",
}, nil)

// Serving holds the certificate in use. Its zero value has none yet.
type Serving struct {
	current atomic.Pointer[tls.Certificate]
}

// GetCertificate is for tls.Config.
func (s *Serving) GetCertificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	if certificate := s.current.Load(); certificate != nil {
		return certificate, nil
	}
	return nil, errors.New("there is no certificate yet")
}

// Ready is a readiness check: it fails while there is no certificate that a caller could accept.
func (s *Serving) Ready(*http.Request) error {
	certificate, err := s.GetCertificate(nil)
	if err == nil && time.Now().After(certificate.Leaf.NotAfter) {
		return errors.New("the certificate has expired")
	}
	return err
}

func (s *Serving) use(certificate *tls.Certificate, log logr.Logger) {
	before := s.current.Swap(certificate)
	if before == nil || !before.Leaf.Equal(certificate.Leaf) {
		log.Info("serving a new certificate", "expires", certificate.Leaf.NotAfter)
	}
	expirySeconds.WithLabelValues().Set(float64(certificate.Leaf.NotAfter.Unix()))
}
