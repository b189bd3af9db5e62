package background

import (
	"bytes"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/belay-k8s/belay/test/e2e"
)

const (
	podsPerNamespace = 200
	// One Pod in this many breaks the first of the rules.
	badEvery = 10
)

// rules are what 20 policies ask of a Pod.
var rules = []string{
	"object.spec.containers.all(c, c.image.startsWith('registry.example/'))",
	"object.spec.containers.all(c, !c.image.endsWith(':latest'))",
	"object.spec.containers.all(c, c.image.matches(':[0-9]+[.][0-9]+[.][0-9]+$'))",
	"object.spec.containers.all(c, c.?resources.?limits.?memory.hasValue())",
	"object.spec.containers.all(c, c.?resources.?requests.?cpu.hasValue())",
	"object.spec.containers.all(c, quantity(c.resources.limits.memory).isLessThan(quantity('8Gi')))",
	"object.spec.containers.all(c, has(c.readinessProbe))",
	"object.spec.containers.all(c, c.?securityContext.?privileged.orValue(false) == false)",
	"object.spec.containers.all(c, c.?securityContext.?allowPrivilegeEscalation.orValue(true) == false)",
	"object.spec.containers.all(c, c.?securityContext.?readOnlyRootFilesystem.orValue(false) == true)",
	"object.spec.containers.all(c, 'ALL' in c.?securityContext.?capabilities.?drop.orValue([]))",
	"object.spec.containers.all(c, c.?ports.orValue([]).all(p, !has(p.hostPort)))",
	"object.spec.containers.all(c, c.?env.orValue([]).all(e, !e.name.contains('PASSWORD')))",
	"object.spec.?volumes.orValue([]).all(v, !has(v.hostPath))",
	"object.spec.?hostNetwork.orValue(false) == false",
	"object.spec.?hostPID.orValue(false) == false",
	"object.spec.?securityContext.?runAsNonRoot.orValue(false) == true",
	"object.spec.?securityContext.?seccompProfile.?type.orValue('') == 'RuntimeDefault'",
	"['app', 'team'].all(key, key in object.metadata.labels)",
	"namespaceObject.metadata.name != 'default'",
}

const benchPod = `{metadata: {name: model, labels: {app: web, team: shop}}, spec: {
  securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}},
  volumes: [{name: settings, configMap: {name: settings}}],
  containers: [{name: app, image: "registry.example/web:1.2.3", ports: [{name: http, containerPort: 8080}],
    env: [{name: LOG_LEVEL, value: info}, {name: REGION, value: north}],
      volumeMounts: [{name: settings, mountPath: /etc/web}],
    resources: {requests: {cpu: 100m, memory: 128Mi}, limits: {memory: 256Mi}},
      readinessProbe: {httpGet: {path: /ready, port: http}},
    securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}}]}}`

func newBenchPod(b *testing.B, namespace string) *corev1.Pod {
	pod := &corev1.Pod{}
	e2e.Must(b, yaml.Unmarshal([]byte(benchPod), pod))
	pod.Namespace = namespace
	return pod
}

func benchNamespace(pod int) string { return fmt.Sprintf("bench-%03d", pod/podsPerNamespace) }

func loadPods(b *testing.B, from, to int) {
	for i := from; i < to; i += podsPerNamespace {
		e2e.Must(b, client.IgnoreAlreadyExists(cluster.Client.Create(b.Context(), &corev1.Namespace{
			ObjectMeta: metav1.ObjectMeta{Name: benchNamespace(i)},
		})))
	}
	pod := newBenchPod(b, benchNamespace(0))
	good := pod.Spec.Containers[0].Image
	store(b, "Pod", "pods", pod, from, to, func(i int) {
		pod.Namespace, pod.Spec.Containers[0].Image = benchNamespace(i), good
		if i%badEvery == 0 {
			pod.Spec.Containers[0].Image = "elsewhere.example/web:1.2.3"
		}
	})
}

func loadSecrets(b *testing.B, count int) {
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: benchNamespace(0), Name: "model"},
		Data:       map[string][]byte{"token": bytes.Repeat([]byte("x"), 256)},
	}
	store(b, "Secret", "secrets", secret, 0, count, func(int) {})
}

// store puts copies of what the API server makes of a model straight into etcd, defaults and managedFields
// included. The API server serves them like any others, and loading is several times faster.
func store(b *testing.B, kind, resource string, model client.Object, from, to int, vary func(int)) {
	e2e.Must(b, cluster.Client.Create(b.Context(), model, client.DryRunAll))
	model.GetObjectKind().SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind(kind))
	encoder := protobuf.NewSerializer(scheme.Scheme, scheme.Scheme)
	for i := from; i < to; i++ {
		vary(i)
		model.SetName(fmt.Sprintf("web-%06d", i))
		model.SetUID(uuid.NewUUID())
		value, err := runtime.Encode(encoder, model)
		e2e.Must(b, err)
		key := fmt.Appendf(nil, "/registry/%s/%s/%s", resource, model.GetNamespace(), model.GetName())
		// One revision each, as the API server writes them: a watch resumes after a revision, never within one.
		callEtcd(b, "put", map[string][]byte{"key": key, "value": value})
	}
}
