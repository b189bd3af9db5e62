package main

import (
	"bufio"
	"bytes"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

// serverName is in every server's certificate.
const serverName = "belay-webhook.belay-system.svc"

// floor does the least that a webhook can: it reads the review, and allows it under its uid.
func floor(w http.ResponseWriter, r *http.Request) {
	body := make([]byte, r.ContentLength)
	if _, err := io.ReadFull(r.Body, body); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w,
		`{"kind":"AdmissionReview","apiVersion":"admission.k8s.io/v1","response":{"uid":"%s","allowed":true}}`,
		uidIn(body))
}

// uidIn returns the first uid in a review, which is the request's.
func uidIn(review []byte) []byte {
	_, rest, _ := bytes.Cut(review, []byte(`"uid":"`))
	uid, _, _ := bytes.Cut(rest, []byte(`"`))
	return uid
}

// stock is a webhook as controller-runtime has one written, up to where it would start to judge.
func stock() http.Handler {
	ctrllog.SetLogger(logr.Discard())
	decoder := admission.NewDecoder(runtime.NewScheme())
	return &admission.Webhook{
		Handler: admission.HandlerFunc(func(_ context.Context, req admission.Request) admission.Response {
			for _, raw := range []runtime.RawExtension{req.Object, req.OldObject} {
				if len(raw.Raw) == 0 {
					continue
				}
				if err := decoder.DecodeRaw(raw, &unstructured.Unstructured{}); err != nil {
					return admission.Errored(http.StatusBadRequest, err)
				}
			}
			return admission.Allowed("")
		}),
	}
}

// serveTLS serves on loopback, and returns the certificate to trust.
func serveTLS(handler http.Handler) (*httptest.Server, []byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	template := &x509.Certificate{DNSNames: []string{serverName, "localhost"}, NotAfter: time.Now().Add(24 * time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, nil, err
	}
	server := httptest.NewUnstartedServer(handler)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}}}
	server.StartTLS()
	return server, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), nil
}

// serveBaseline prints its address and certificate, and serves until its input closes.
func serveBaseline(name string) error {
	handler, ok := map[string]http.Handler{"floor": http.HandlerFunc(floor), "stock": stock()}[name]
	if !ok {
		return fmt.Errorf("there is no baseline %q", name)
	}
	server, certificate, err := serveTLS(handler)
	if err != nil {
		return err
	}
	fmt.Printf("%s\n%s", server.Listener.Addr(), certificate)
	os.Stdout.Close()
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}

// startBaseline runs a baseline in a process of its own, so that its CPU can be told apart.
func startBaseline(ctx context.Context, name string) (started target, stop func(), err error) {
	self, err := os.Executable()
	if err != nil {
		return started, nil, err
	}
	command := exec.CommandContext(ctx, self, "-baseline", name)
	command.Stderr = os.Stderr
	input, err := command.StdinPipe()
	if err != nil {
		return started, nil, err
	}
	output, err := command.StdoutPipe()
	if err != nil {
		return started, nil, err
	}
	if err := command.Start(); err != nil {
		return started, nil, err
	}
	stop = func() {
		input.Close()
		_ = command.Wait() // A baseline that failed has failed a replay already.
	}
	lines := bufio.NewReader(output)
	address, err := lines.ReadString('\n')
	if err == nil {
		started = target{pid: command.Process.Pid, address: strings.TrimSpace(address), path: "/"}
		started.authority, err = io.ReadAll(lines)
	}
	if err != nil {
		stop()
		return started, nil, fmt.Errorf("starting the baseline %s: %w", name, err)
	}
	return started, stop, nil
}
