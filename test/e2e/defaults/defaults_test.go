// Package defaults compares the defaults that Belay sets in process with the API server's own.
package defaults

import (
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/belay-k8s/belay/internal/jsonvalue"
	"github.com/belay-k8s/belay/internal/policy/defaults"
	"github.com/belay-k8s/belay/test/e2e"
)

var cluster *e2e.Cluster

func TestMain(m *testing.M) {
	e2e.Main(m, &cluster, e2e.Start, e2e.Options{NoControllers: true, APIServerFlags: []string{
		// Some defaults come with a feature that the next release turns on.
		"--feature-gates=AllBeta=true", "--runtime-config=api/beta=true",
		// These change or refuse an object before a webhook sees it.
		"--disable-admission-plugins=ServiceAccount,Priority,DefaultTolerationSeconds,StorageObjectInUseProtection," +
			"RuntimeClass,LimitRanger",
	}})
}

// examples have the values on which defaults depend, and the kinds that are never sent to a webhook.
const examples = `
{apiVersion: v1, kind: Pod, spec: {hostNetwork: true, terminationGracePeriodSeconds: -5, serviceAccount: web,
  overhead: {cpu: 0.0001}, containers: [{image: "app:latest", ports: [{containerPort: 80}],
    resources: {limits: {cpu: 0.00011, memory: 1024Mi}, requests: {memory: 0.5Gi}}},
    {image: "app@sha256:` + digest + `"}, {image: "registry.example:5000/app"}],
  volumes: [{name: a}, {name: b, image: {reference: app}}, {name: c, image: {reference: "app:1"}}]}}
---
{apiVersion: v1, kind: Pod, spec: {resources: {limits: {cpu: 2, memory: 1Gi}},
  initContainers: [{restartPolicy: Always, resources: {limits: {cpu: 100m}}}, {resources: {requests: {cpu: 250m}}}],
  containers: [{resources: {limits: {cpu: 300m, hugepages-2Mi: 4Mi}}}]}}
---
{apiVersion: v1, kind: Pod, spec: {resources: {requests: {cpu: 1}}, containers: [{resources: {limits: {memory: 1Gi}}}]}}
---
{apiVersion: apps/v1, kind: Deployment, spec: {strategy: {type: Recreate}, template: {spec: {hostNetwork: true,
  resources: {limits: {cpu: 0.0001}}, containers: [{ports: [{containerPort: 80}], resources: {limits: {cpu: 1}}}]}}}}
---
{apiVersion: apps/v1, kind: StatefulSet, spec: {updateStrategy: {type: RollingUpdate},
  volumeClaimTemplates: [{spec: {resources: {requests: {storage: 0.0001}}}}]}}
---
{apiVersion: apps/v1, kind: DaemonSet, spec: {updateStrategy: {type: OnDelete}}}
---
{apiVersion: batch/v1, kind: Job, spec: {parallelism: 2, backoffLimitPerIndex: 1,
  template: {metadata: {labels: {a: b}}}}}
---
{apiVersion: v1, kind: ReplicationController, spec: {template: {metadata: {labels: {a: b}}}}}
---
{apiVersion: v1, kind: Service, spec: {type: LoadBalancer, sessionAffinity: ClientIP, ports: [{port: 80}]}}
---
{apiVersion: v1, kind: Service, spec: {type: ExternalName, sessionAffinityConfig: {clientIP: {timeoutSeconds: 5}}}}
---
{apiVersion: v1, kind: Secret, data: {a: YQ==}, stringData: {a: b, c: d}}
---
{apiVersion: v1, kind: LimitRange, spec: {limits: [{type: Container, max: {cpu: 1}, min: {memory: 0.0001}}]}}
---
{apiVersion: v1, kind: ResourceQuota, spec: {hard: {cpu: 0.0001}}}
---
{apiVersion: v1, kind: PersistentVolume, spec: {capacity: {storage: 0.0001}}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, subjects: [{kind: User}, {kind: ServiceAccount}]}
---
{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, spec: {behavior: {scaleUp: {selectPolicy: Min}}}}
---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, spec: {group: a.example, scope: Cluster,
  names: {kind: Thing, plural: things}, preserveUnknownFields: false,
  versions: [{name: v1, served: true, storage: true}]}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, webhooks: [` + webhook + `]}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, webhooks: [` + webhook + `]}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy,
  spec: {matchConstraints: {resourceRules: [` + rule + `]}, validations: [{expression: "true"}]}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding,
  spec: {policyName: a, validationActions: [Deny], matchResources: {excludeResourceRules: [` + rule + `]}}}`

const (
	digest  = "0000000000000000000000000000000000000000000000000000000000000000"
	rule    = "{apiGroups: [a.example], apiVersions: [v1], operations: [CREATE], resources: [things]}"
	webhook = "{name: a.b.example, sideEffects: None, admissionReviewVersions: [v1], rules: [" + rule + "], " +
		"clientConfig: {service: {name: a, namespace: a}}}"
)

func TestTheDefaultsAreThoseOfTheAPIServer(t *testing.T) {
	defaultedByServer := recordDefaults(t)
	var objects []map[string]any
	for example := range strings.SplitSeq(examples, "---") {
		var object map[string]any
		e2e.Must(t, yaml.Unmarshal([]byte(example), &object))
		objects = append(objects, object)
	}
	for _, kind := range coveredKinds(t) {
		typed, err := scheme.Scheme.New(kind)
		e2e.Must(t, err)
		// A default may depend on a field being absent, or being empty. So every field is both, at some depth.
		var last any
		for depth := 0; depth < 20; depth++ {
			empty := emptyFields(reflect.TypeOf(typed), depth)
			if reflect.DeepEqual(empty, last) {
				break
			}
			last = empty
			object := jsonvalue.With(jsonvalue.Without(empty.(map[string]any), "status"), kind.Kind, "kind")
			objects = append(objects, jsonvalue.With(object, kind.GroupVersion().String(), "apiVersion"))
		}
	}
	gaps := sets.New[string]()
	for _, object := range objects {
		object["metadata"] = map[string]any{"name": "sample"}
		for _, gap := range differences("", object, defaults.Apply(object), defaultedByServer(object)) {
			gaps.Insert(fmt.Sprint(object["kind"], gap))
		}
	}
	for _, gap := range sets.List(gaps) {
		// Kubernetes 1.30 has this default for a Job, but not yet for a CronJob.
		if cluster.Version.Minor() > 30 || !strings.HasPrefix(gap, "CronJob.spec.jobTemplate.spec.podFailurePolicy.") {
			t.Error(gap)
		}
	}
}

// coveredKinds returns each served version of the kinds whose defaults Belay claims to know, but for those
// that only examples can cover.
func coveredKinds(t *testing.T) (kinds []schema.GroupVersionKind) {
	_, lists, err := cluster.Clientset.Discovery().ServerGroupsAndResources()
	e2e.Must(t, err)
	for _, list := range lists {
		for _, resource := range list.APIResources {
			kind := schema.FromAPIVersionAndKind(list.GroupVersion, resource.Kind)
			if !strings.Contains(resource.Name, "/") && defaults.Covers(kind.GroupKind()) &&
				scheme.Scheme.Recognizes(kind) && kind.Group != admissionregistrationv1.GroupName {
				kinds = append(kinds, kind)
			}
		}
	}
	if len(kinds) < 30 {
		t.Fatalf("only %d kinds are covered", len(kinds))
	}
	return kinds
}

// emptyFields returns a value of a Go type in which, down to a depth, each object is present and each list has one.
func emptyFields(goType reflect.Type, depth int) any {
	switch {
	case goType.Kind() == reflect.Pointer:
		return emptyFields(goType.Elem(), depth)
	case goType.Kind() == reflect.Slice:
		if item := emptyFields(goType.Elem(), depth); item != nil {
			return []any{item}
		}
		return nil
	case goType.Kind() != reflect.Struct || depth < 0 || goType == reflect.TypeFor[metav1.ObjectMeta]() ||
		reflect.PointerTo(goType).Implements(reflect.TypeFor[json.Marshaler]()):
		return nil
	}
	object := map[string]any{}
	for field := range goType.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" {
			inlined, _ := emptyFields(field.Type, depth).(map[string]any)
			for key, value := range inlined {
				object[key] = value
			}
		} else if value := emptyFields(field.Type, depth-1); value != nil {
			object[name] = value
		}
	}
	return object
}

// differences lists where two defaulted objects differ. It passes over what was sent and is not in the server's, since
// an older API server drops the fields that it does not know.
func differences(path string, sent, ours, servers any) (found []string) {
	switch theirs := servers.(type) {
	case map[string]any:
		own, _ := ours.(map[string]any)
		given, _ := sent.(map[string]any)
		for key := range sets.KeySet(own).Union(sets.KeySet(theirs)) {
			isSetByServer := path == "" && key == "status" || path == ".metadata" && key != "labels"
			if !isSetByServer && (theirs[key] != nil || !isContainer(given[key]) || key == "sessionAffinityConfig") {
				found = append(found, differences(path+"."+key, given[key], own[key], theirs[key])...)
			}
		}
		return found
	case []any:
		if own, _ := ours.([]any); len(own) == len(theirs) {
			given, _ := sent.([]any)
			given = append(slices.Clone(given), make([]any, len(own))...)
			for i := range own {
				found = append(found, differences(path+"[]", given[i], own[i], theirs[i])...)
			}
			return found
		}
	}
	if !jsonvalue.Equal(ours, servers) {
		found = append(found, fmt.Sprintf("%s: got %v, and the API server has %v", path, ours, servers))
	}
	return found
}

func isContainer(value any) bool {
	switch value.(type) {
	case map[string]any, []any:
		return true
	}
	return false
}

// recordDefaults returns a function that gives an object as a mutating webhook sees it: with its defaults, and not yet
// validated.
func recordDefaults(t *testing.T) func(map[string]any) map[string]any {
	var mu sync.Mutex
	var seen []byte
	url, certificate := e2e.ServeWebhook(t, func(request *admissionv1.AdmissionRequest) admissionv1.AdmissionResponse {
		mu.Lock()
		defer mu.Unlock()
		seen = request.Object.Raw
		return admissionv1.AdmissionResponse{}
	})
	caBundle := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw})
	all := []string{"*"}
	e2e.Must(t, cluster.Client.Create(t.Context(), &admissionregistrationv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: "recorder"},
		Webhooks: []admissionregistrationv1.MutatingWebhook{{
			Name: "recorder.test.example", AdmissionReviewVersions: []string{"v1"},
			SideEffects:     ptr.To(admissionregistrationv1.SideEffectClassNone),
			ClientConfig:    admissionregistrationv1.WebhookClientConfig{URL: &url, CABundle: caBundle},
			MatchConditions: []admissionregistrationv1.MatchCondition{{Name: "dry-run", Expression: "request.dryRun"}},
			Rules: []admissionregistrationv1.RuleWithOperations{{
				Operations: []admissionregistrationv1.OperationType{admissionregistrationv1.Create},
				Rule:       admissionregistrationv1.Rule{APIGroups: all, APIVersions: all, Resources: all},
			}},
		}},
	}))
	send := func(object map[string]any) (defaulted map[string]any, byWebhook bool, err error) {
		text, _ := json.Marshal(object)
		sent := &unstructured.Unstructured{}
		e2e.Must(t, sent.UnmarshalJSON(text))
		sent.SetNamespace(metav1.NamespaceDefault)
		err = cluster.Client.Create(t.Context(), sent, client.DryRunAll, client.FieldValidation("Ignore"))
		mu.Lock()
		defer mu.Unlock()
		if seen == nil {
			return sent.Object, false, err
		}
		defaulted, err = jsonvalue.Decode(seen)
		seen = nil
		return defaulted, true, err
	}
	e2e.Eventually(t, "the webhook is called", func() error {
		probe := map[string]any{"apiVersion": "v1", "kind": "ConfigMap", "metadata": map[string]any{"name": "probe"}}
		if _, byWebhook, _ := send(probe); !byWebhook {
			return errors.New("not yet")
		}
		return nil
	})
	return func(object map[string]any) map[string]any {
		defaulted, _, err := send(object)
		if err != nil {
			t.Fatalf("%s: %v", object["kind"], err)
		}
		return defaulted
	}
}
