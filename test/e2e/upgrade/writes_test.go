package upgrade

import (
	"context"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/belay-k8s/belay/test/e2e"
)

// writes meet each kind of lock, policy and exception in testdata/. Those that a lock must stop are not dry runs, so a
// wrong verdict also shows in the stored objects.
func (c cluster) writes(t *testing.T) []e2e.Write {
	in := func(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: "shop", Name: name} }
	const change = `{"data": {"key": "second"}}`
	return inTurn(
		c.create(t, pod("shop", "nginx:1.29", false), ""), // It complies only once it is mutated.
		c.create(t, pod("shop", "nginx:1.29", true), "pod-security-baseline"),
		c.create(t, pod("legacy", "nginx:1.29", true), ""),
		c.create(t, pod("legacy", "nginx:latest", true), "no-floating-tags"),
		c.create(t, pod("shop", "vendor.example/app:1", false), ""),
		c.create(t, pod("shop", "other.example/app:1", false), "trusted-registries"),
		c.create(t, ingress("legacy.example"), ""),
		c.create(t, ingress("shop.example"), "unique-ingress-hosts"),
		c.patch(&corev1.Secret{ObjectMeta: in("db")}, `{"stringData": {"password": "second"}}`, "create-only-secrets"),
		c.patch(&corev1.ConfigMap{ObjectMeta: in("locked")}, change, "data.key"),
		c.patch(&corev1.ConfigMap{ObjectMeta: in("lifecycle")}, change, "data.key"),
		c.patch(&corev1.ConfigMap{ObjectMeta: in("ignoring")}, change, ""),
		e2e.Write{Refusal: "prevent-delete", Send: func(ctx context.Context) error {
			return c.Client.Delete(ctx, &corev1.ConfigMap{ObjectMeta: in("locked")})
		}},
		e2e.Write{Refusal: "spec.replicas", Send: func(ctx context.Context) error {
			_, err := c.Clientset.AppsV1().Deployments("shop").Patch(ctx, "web", types.MergePatchType,
				[]byte(`{"spec": {"replicas": 1}}`), metav1.PatchOptions{}, "scale")
			return err
		}},
	)
}

// inTurn lets only two of the writes be in flight, so that starting replicas still get the processor.
func inTurn(writes ...e2e.Write) []e2e.Write {
	inFlight := make(chan struct{}, 2)
	for i, write := range writes {
		writes[i].Send = func(ctx context.Context) error {
			inFlight <- struct{}{}
			defer func() { <-inFlight }()
			return write.Send(ctx)
		}
	}
	return writes
}

// create is a dry run.
func (c cluster) create(t *testing.T, manifest, refusal string) e2e.Write {
	t.Helper()
	object := &unstructured.Unstructured{}
	e2e.Must(t, yaml.Unmarshal([]byte(manifest), object))
	return e2e.Write{Refusal: refusal, Send: func(ctx context.Context) error {
		return c.Client.Create(ctx, object.DeepCopy(), client.DryRunAll)
	}}
}

func (c cluster) patch(object client.Object, mergePatch, refusal string) e2e.Write {
	return e2e.Write{Refusal: refusal, Send: func(ctx context.Context) error {
		return c.Client.Patch(ctx, object, client.RawPatch(types.MergePatchType, []byte(mergePatch)))
	}}
}

func pod(namespace, image string, hostPID bool) string {
	return fmt.Sprintf(`apiVersion: v1
kind: Pod
metadata: {name: new, namespace: %s}
spec:
  hostPID: %t
  securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
  containers:
  - {name: app, image: %q, securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}`,
		namespace, hostPID, image)
}

func ingress(host string) string {
	return fmt.Sprintf(`apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: new, namespace: legacy}
spec: {rules: [{host: %s}]}`, host)
}
