package cli

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
)

// expectChanges takes each object's changes, as "PATH: FROM -> TO" in JSON.
func (r report) expectChanges(want ...[]string) {
	r.Helper()
	for i, result := range r.Results {
		var got []string
		for _, change := range result.Changes {
			from, _ := json.Marshal(change.From)
			to, _ := json.Marshal(change.To)
			got = append(got, fmt.Sprintf("%s: %s -> %s", change.Path, from, to))
		}
		if !slices.Equal(got, want[i]) {
			r.Errorf("%s %s:\ngot  %s\nwant %s",
				result.Kind, result.Name, strings.Join(got, "\n     "), strings.Join(want[i], "\n     "))
		}
	}
}

// patching is a webhook that gives one kind a JSON patch.
func patching(kind, patch string) func(*admissionv1.AdmissionRequest) reply {
	return func(r *admissionv1.AdmissionRequest) reply {
		if r.Kind.Kind != kind {
			return reply{}
		}
		return reply{patch: patch}
	}
}

const fullPodSpec = `{hostNetwork: false, tolerations: [{key: a, operator: Exists}],
    volumes: [{name: empty}, {name: map, configMap: {name: map}},
  {name: token, projected: {sources: [{serviceAccountToken: {path: t}},
    {downwardAPI: {items: [{path: name, fieldRef: {fieldPath: metadata.name}}]}}]}}],
  containers: [{name: app, image: app, ports: [{containerPort: 80}], resources: {limits: {cpu: 0.5, memory: 1024Mi}},
    env: [{name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}, {name: EMPTY, value: ""}],
    volumeMounts: [{name: empty, mountPath: /tmp, readOnly: false}], readinessProbe: {httpGet: {port: 80}}}]}`

func TestDefaultsGeneratedAndNormalisedValuesAreNotChanges(t *testing.T) {
	s := newFixture(t).withNamespace("")
	s.givenWidgets("")
	manifests := append(workloads(""),
		object("v1", "Pod", "pod", "spec: "+fullPodSpec),
		object("apps/v1", "Deployment", "full",
			"spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: "+fullPodSpec+"}}"),
		object("v1", "Service", "balanced", "spec: {type: LoadBalancer, externalTrafficPolicy: Local, clusterIP: '', "+
			"sessionAffinity: ClientIP, ports: [{port: 80}]}"),
		object("v1", "Secret", "secret", "stringData: {a: b}\ndata: {c: ZA==}"),
		object("v1", "PersistentVolumeClaim", "claim",
			"spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1024Mi}}}"),
		object("v1", "LimitRange", "limits", "spec: {limits: [{type: Container, max: {cpu: 2}}]}"),
		object("networking.k8s.io/v1", "NetworkPolicy", "network",
			"spec: {podSelector: {}, ingress: [{ports: [{port: 80}]}]}"),
		object("autoscaling/v2", "HorizontalPodAutoscaler", "scaler", "spec: {maxReplicas: 2, "+
			"scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: none}, behavior: {scaleUp: {}}}"),
		object("policy/v1", "PodDisruptionBudget", "budget", "spec: {maxUnavailable: 1}"),
		object("discovery.k8s.io/v1", "EndpointSlice", "slice",
			"addressType: IPv4\nendpoints: []\nports: [{port: 80}]"),
		binding("RoleBinding", "binding", "ClusterRole", "view"),
		widget("gadget", "size: 1"),
		replaceOnce(namespace(""), "$ID", "$ID-other"),
		strings.ReplaceAll(widgetCRD(""), "$ID", "$ID-other"),
		webhookConfiguration("Mutating",
			unreachableClientConfig()+"\n  namespaceSelector: {matchLabels: {never: $ID}}"),
	)
	for _, existing := range []bool{false, true} {
		if existing {
			s.belay("apply", join(manifests...)).Succeeds(t)
		}
		captured := s.belay("capture", join(manifests...))
		captured.Succeeds(t)
		captured.expectChanges(make([][]string, len(manifests))...)
	}
	got := s.run(binary, join(manifests...), "capture", "-f", "-", "-o", "yaml").Succeeds(t).Stdout
	if got != s.expand(join(manifests...)) {
		t.Errorf("manifests that admission does not change came back as:\n%s", got)
	}
}

const commented = `# The shop's front end.
kind: Deployment
apiVersion: apps/v1
metadata:
  name: web
  namespace: $ID
  labels: &labels
    fixture: $ID
  resourceVersion: "1"
  uid: stale
spec:
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels: *labels
    spec:
      hostPID: true
      tolerations:
      - {key: mine, operator: Exists} # for the spot pool
      containers:
      # The one that matters.
      - name: app
        image: "app:1" # bumped by the release job
        resources:
          limits:
            cpu: 0.5
        env:
        - name: DEBUG
          value: "1"
        - name: TRACING
          value: sampled
status:
  replicas: 1
`

const podPatch = `[
  {"op": "add", "path": "/metadata/labels/example.com~1team", "value": "shop"},
  {"op": "remove", "path": "/spec/template/spec/hostPID"},
  {"op": "add", "path": "/spec/template/spec/tolerations/0", "value": {"key": "theirs", "operator": "Exists"}},
  {"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "mirror.example/app:1"},
  {"op": "replace", "path": "/spec/template/spec/containers/0/imagePullPolicy", "value": "Always"},
  {"op": "replace", "path": "/spec/template/spec/containers/0/env", "value": [{"name": "TRACING", "value": "on"}]},
  {"op": "add", "path": "/spec/template/spec/containers/0", "value": {"name": "proxy", "image": "proxy:1"}}]`

func TestCaptureShowsWhatAdmissionChangedAndUpdatesOnlyDeclaredFields(t *testing.T) {
	s := newFixture(t).withNamespace("")
	s.givenWebhook("Mutating", patching("Deployment", podPatch))
	const spec, app = "spec.template.spec.", "spec.template.spec.containers[name=app]."
	s.belay("capture", commented).expect(0, "web created server").expectChanges([]string{
		`metadata.labels['example.com/team']: null -> "shop"`,
		spec + `containers[name=proxy]: null -> ` +
			`{"image":"proxy:1","imagePullPolicy":"IfNotPresent","name":"proxy","resources":{},` +
			`"terminationMessagePath":"/dev/termination-log","terminationMessagePolicy":"File"}`,
		app + `env[name=TRACING].value: "sampled" -> "on"`,
		app + `env[name=DEBUG]: {"name":"DEBUG","value":"1"} -> null`,
		app + `image: "app:1" -> "mirror.example/app:1"`,
		app + `imagePullPolicy: "IfNotPresent" -> "Always"`,
		spec + `hostPID: true -> null`,
		spec + `tolerations[0]: null -> {"key":"theirs","operator":"Exists"}`,
	})
	s.run(binary, commented, "capture", "-f", "-").Succeeds(t, `~ `+app+`image: "app:1" -> "mirror.example/app:1"`,
		"- "+spec+"hostPID: true", "admission changes 1")

	want := s.expand(`# The shop's front end.
kind: Deployment
apiVersion: apps/v1
metadata:
  name: web
  namespace: $ID
  labels:
    fixture: $ID
spec:
  selector:
    matchLabels:
      fixture: $ID
  template:
    metadata:
      labels:
        fixture: $ID
    spec:
      tolerations:
      - key: theirs
        operator: Exists
      - {key: mine, operator: Exists} # for the spot pool
      containers:
      # The one that matters.
      - name: app
        image: "mirror.example/app:1" # bumped by the release job
        resources:
          limits:
            cpu: 0.5
        env:
        - name: TRACING
          value: "on"
`)
	if got := s.run(binary, commented, "capture", "-f", "-", "-o", "yaml").Succeeds(t).Stdout; got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestAnObjectThatExistsIsCapturedAsAnUpdateThatUndoesNobodysChange(t *testing.T) {
	s := newFixture(t).withNamespace("")
	s.givenWebhook("Mutating", func(r *admissionv1.AdmissionRequest) reply {
		if r.Kind.Kind != "Deployment" || r.Operation != admissionv1.Update ||
			!strings.Contains(string(r.Object.Raw), "app:2") {
			return reply{}
		}
		return reply{patch: `[{"op": "add", "path": "/spec/minReadySeconds", "value": 5},
			{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "mirror.example/app:2"}]`}
	})
	s.belay("apply", deployment("web"+selectedLabel, "")).expect(0, "web created server")
	s.kubectl("scale", "deployment/web", "--replicas=3").Succeeds(t)
	s.kubectl("set", "env", "deployment/web", "THEIRS=1").Succeeds(t)

	// An iSCSI volume has a default that only the server knows.
	next := replaceOnce(deployment("web"+selectedLabel,
		"volumes: [{name: disk, iscsi: {targetPortal: localhost, iqn: 'iqn.2001-04.example:disk', lun: 0}}],"),
		"app:1", "app:2")
	s.belay("capture", next).expect(0, "web configured server").expectChanges([]string{
		"spec.minReadySeconds: null -> 5",
		`spec.template.spec.containers[name=app].image: "registry.example/app:2" -> "mirror.example/app:2"`,
	})
	captured := s.run(binary, next, "capture", "-f", "-", "-o", "yaml").Succeeds(t, "mirror.example/app:2").Stdout
	s.kubectl("scale", "deployment/web", "--replicas=4").Succeeds(t)
	s.belay("apply", captured).expect(0, "web configured server")
	if got := s.get(
		"deployment/web", ".spec.replicas}{.spec.template.spec.containers[0].env[0].name",
	); got != "4THEIRS" {
		t.Errorf("the others' changes are now %q", got)
	}
}

func TestAnOverwrittenDefaultOfACustomResourceIsCaptured(t *testing.T) {
	s := newFixture(t).withNamespace("")
	s.givenWidgets("")
	s.givenWebhook("Mutating", patching("Widget", `[
		{"op": "replace", "path": "/spec/limit", "value": 9007199254740991},
		{"op": "add", "path": "/spec/tags/0", "value": "b"}]`))
	s.belay("capture", widget("gadget"+selectedLabel, "size: 1, tags: [a]")).expect(0, "gadget created server").
		expectChanges([]string{"spec.limit: 10 -> 9007199254740991", `spec.tags[0]: null -> "b"`})
}

func TestNoSecretValueIsPrintedButInTheUsersOwnManifests(t *testing.T) {
	s := newFixture(t).withNamespace("")
	s.givenWebhook("Mutating", func(r *admissionv1.AdmissionRequest) reply {
		echo := string(r.Object.Raw) + string(r.OldObject.Raw)
		if r.Name == "refused" && r.Operation == admissionv1.Update {
			return reply{denial: "weak: hunter2-declared " + echo}
		}
		return reply{warnings: []string{"weak: hunter2-declared"}, patch: `[
			{"op": "add", "path": "/data/password", "value": "aHVudGVyMi1yZXBsYWNlZA=="},
			{"op": "add", "path": "/data/added", "value": "aHVudGVyMi1hZGRlZA=="},
			{"op": "add", "path": "/metadata/labels/copy", "value": "hunter2-added"}]`}
	})
	secret := func(name, value string) string {
		return object("v1", "Secret", name+selectedLabel, "stringData:\n  password: "+value+" # rotated yearly")
	}
	s.given(secret("refused", "hunter2-stored"))
	manifests := join(secret("mutated", "hunter2-declared"), secret("refused", "hunter2-declared"),
		secret("typed", "2718281828"), secret("braced", "{hunter2-braced}"),
		object("v1", "Secret", "unencoded", "data: {password: hunter2-unencoded}"))
	for _, command := range []string{
		"check -o table", "check -o json", "check -o junit", "check -o sarif",
		"capture -o table", "capture -o json", "capture -o yaml", "apply -o json",
	} {
		printed := s.run(binary, manifests, append(strings.Fields(command), "-f", "-")...).
			Fails(t, "refused", "typed", "unencoded").String()
		for _, value := range []string{"hunter2", "aHVudGVy", "2718281828"} {
			if strings.Contains(printed, value) {
				t.Errorf("%s printed %q:\n%s", command, value, printed)
			}
		}
	}
	s.belay("capture", secret("mutated", "hunter2-declared")).expect(0, "mutated created server | weak: ***").
		expectChanges([]string{
			`metadata.labels.copy: null -> "***"`, `data.added: null -> "***"`, `data.password: "***" -> "***"`,
		})
	own := s.run(binary, secret("mutated", "hunter2-declared"), "capture", "-f", "-", "-o", "yaml").Succeeds(t,
		"password: hunter2-replaced # rotated yearly")
	if strings.Contains(own.String(), "added") {
		t.Errorf("a key that the manifest does not declare was printed:\n%s", own)
	}
}

func TestCaptureWritesNoManifestIfAnyObjectFails(t *testing.T) {
	s := newFixture(t).withNamespace("")
	output := s.run(binary, join(configMap("good", ""), configMap("bad", "a: 1")), "capture", "-f", "-", "-o", "yaml").
		Fails(t, "bad")
	if output.Stdout != "" {
		t.Errorf("it printed:\n%s", output.Stdout)
	}
}
