package main

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/belay-k8s/belay/api/v1alpha1"
	"github.com/belay-k8s/belay/test/e2e"
)

//go:embed deployment.yaml
var ownDeployment []byte

// inputs are reviews as an API server sent them, and the policies that tell the two Pods apart.
type inputs struct {
	lockAllow, lockDeny, podAllow, podDeny []byte
	policies                               []v1alpha1.Policy
	captured                               bool
}

func loadInputs(ctx context.Context, folder string, cluster *e2e.Cluster) (*inputs, error) {
	text, err := os.ReadFile(filepath.Join(folder, "policies.yaml"))
	if errors.Is(err, fs.ErrNotExist) {
		return captureInputs(ctx, cluster)
	} else if err != nil {
		return nil, err
	}
	loaded := &inputs{}
	for decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(text)); ; {
		var policy v1alpha1.Policy
		if err := decoder.Decode(&policy); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w", folder, err)
		}
		loaded.policies = append(loaded.policies, policy)
	}
	for name, review := range map[string]*[]byte{
		"lock-allow.json": &loaded.lockAllow,
		"lock-deny.json":  &loaded.lockDeny,
		"pod-allow.json":  &loaded.podAllow,
		"pod-deny.json":   &loaded.podDeny,
	} {
		if *review, err = os.ReadFile(filepath.Join(folder, name)); err != nil {
			return nil, err
		}
	}
	return loaded, nil
}

// captureInputs makes dry runs, which a webhook of its own records.
func captureInputs(ctx context.Context, cluster *e2e.Cluster) (*inputs, error) {
	var deployment appsv1.Deployment
	if err := yaml.Unmarshal(ownDeployment, &deployment); err != nil {
		return nil, err
	}
	if err := cluster.Client.Create(ctx, &deployment); err != nil {
		return nil, err
	}
	changed := deployment.DeepCopy()
	changed.Spec.Template.Spec.Containers[1].Image = "images.example/payments/worker:latest"
	podOf := func(d *appsv1.Deployment) *corev1.Pod {
		return &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: d.Name, Namespace: d.Namespace, Labels: d.Spec.Template.Labels},
			Spec:       *d.Spec.Template.Spec.DeepCopy(),
		}
	}

	var last atomic.Pointer[[]byte]
	server, certificate, err := serveTLS(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		review, _ := io.ReadAll(r.Body) // If the read fails, floor refuses the truncated review.
		last.Store(&review)
		r.Body = io.NopCloser(bytes.NewReader(review))
		floor(w, r)
	}))
	if err != nil {
		return nil, err
	}
	defer server.Close()
	recorder := recorderAt(strings.Replace(server.URL, "127.0.0.1", "localhost", 1), certificate)
	if err := cluster.Client.Create(ctx, recorder); err != nil {
		return nil, err
	}

	captured := &inputs{policies: podPolicies(), captured: true}
	for review, write := range map[*[]byte]func() error{
		&captured.lockAllow: func() error {
			return cluster.Client.Update(ctx, deployment.DeepCopy(), client.DryRunAll)
		},
		&captured.lockDeny: func() error { return cluster.Client.Update(ctx, changed.DeepCopy(), client.DryRunAll) },
		&captured.podAllow: func() error { return cluster.Client.Create(ctx, podOf(&deployment), client.DryRunAll) },
		&captured.podDeny:  func() error { return cluster.Client.Create(ctx, podOf(changed), client.DryRunAll) },
	} {
		last.Store(nil)
		if err := e2e.Poll(ctx, func() error {
			// Belay refuses one of these, which the recorder sees all the same.
			if err := write(); last.Load() == nil {
				return errors.Join(errors.New("no review was recorded"), err)
			}
			return nil
		}); err != nil {
			return nil, err
		}
		*review = *last.Load()
		uid := uidIn(*review)
		copy(uid[len(uid)-len(serial):], serial)
	}
	return captured, cluster.Client.Delete(ctx, recorder)
}

func recorderAt(url string, certificate []byte) *admissionregistrationv1.ValidatingWebhookConfiguration {
	return &admissionregistrationv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: "recorder"},
		Webhooks: []admissionregistrationv1.ValidatingWebhook{{
			Name:                    "recorder.bench.belay.dev",
			ClientConfig:            admissionregistrationv1.WebhookClientConfig{URL: &url, CABundle: certificate},
			SideEffects:             new(admissionregistrationv1.SideEffectClassNone),
			AdmissionReviewVersions: []string{"v1"},
			Rules: []admissionregistrationv1.RuleWithOperations{{
				Operations: []admissionregistrationv1.OperationType{admissionregistrationv1.OperationAll},
				Rule: admissionregistrationv1.Rule{
					APIGroups:   []string{"", "apps"},
					APIVersions: []string{"v1"},
					Resources:   []string{"pods", "deployments"},
				},
			}},
		}},
	}
}
