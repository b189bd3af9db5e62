package certs

import (
	"context"
	"crypto/tls"
	"path/filepath"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
)

// Files serves tls.crt and tls.key from a folder. It reads them every second, which works however they are
// replaced, and before they exist. controller-runtime's certwatcher needs them at the start.
type Files struct {
	Dir     string
	Serving *Serving
	Log     logr.Logger
}

// NeedLeaderElection is false: every replica serves.
func (*Files) NeedLeaderElection() bool { return false }

// Start runs until the context ends. The last good pair stays in use while the files are missing or do not match.
func (f *Files) Start(ctx context.Context) error {
	var lastError string
	wait.UntilWithContext(ctx, func(context.Context) {
		certificate, err := tls.LoadX509KeyPair(filepath.Join(f.Dir, corev1.TLSCertKey),
			filepath.Join(f.Dir, corev1.TLSPrivateKeyKey))
		if err != nil {
			if err.Error() != lastError {
				f.Log.Info("waiting for a usable certificate", "cause", err.Error())
			}
			lastError = err.Error()
			return
		}
		lastError = ""
		f.Serving.use(&certificate, f.Log)
	}, time.Second)
	return nil
}
