package background

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"testing"

	reportsv1alpha1 "github.com/openreports/reports-api/apis/openreports.io/v1alpha1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/belay-k8s/belay/api/v1alpha1"
	"github.com/belay-k8s/belay/test/e2e"
)

// Pieces of YAML that many tests share. isSmall gives an error for a Widget with no size.
const (
	onWidgets = `matchConstraints: {resourceRules: [{apiGroups: [$ID.example], apiVersions: [v1],
    operations: [CREATE, UPDATE], resources: [widgets]}]}` + "\n"
	onPods = `matchConstraints: {namespaceSelector: {matchLabels: {fixture: $ID}},
		resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]}` + "\n"
	isSmall      = `validations: [{expression: "object.spec.size < 10", message: too big}]` + "\n"
	trustsImages = `validations: [{expression: "object.spec.containers.all(c, c.image.startsWith('trusted/'))",
    message: untrusted}]` + "\n"

	labels       = `{mergePatch: '{"metadata": {"labels": {"reviewed": "true"}}}'}`
	stampsStatus = `{subresource: /status, ignoreHookError: true,
		mergePatch: '{"status": {"review": result.outcome, "why": result.messages, "at": result.time}}'}`
)

func patches(list ...string) string {
	return "background: {patches: [" + strings.Join(list, ", ") + "]}\n"
}

// A fixture is one test's part of the cluster. In its YAML, $ID is a name that no other test uses and
// $NS is its namespace.
type fixture struct {
	*testing.T
	id, namespace string
}

func newFixture(t *testing.T) fixture {
	t.Helper()
	id := "t" + strings.ToLower(rand.Text()[:8])
	return fixture{T: t, id: id, namespace: cluster.NewNamespace(t, map[string]string{"fixture": id})}
}

// withWidgets is a fixture whose Widgets have a status, and which Belay may read and patch.
func withWidgets(t *testing.T) fixture {
	t.Helper()
	s := newFixture(t)
	s.grant("$ID.example", "widgets, widgets/status", "list, watch, patch")
	s.define("Widget", "Namespaced", "status: {}")
	return s
}

func (s fixture) expand(text string) string {
	return strings.NewReplacer("$ID", s.id, "$NS", s.namespace, "\t", "  ").Replace(text)
}

// object reads YAML. The client drops the namespace again for a cluster-scoped kind.
func (s fixture) object(text string) *unstructured.Unstructured {
	s.Helper()
	object := &unstructured.Unstructured{}
	e2e.Must(s, yaml.Unmarshal([]byte(s.expand(text)), &object.Object))
	object.SetNamespace(s.namespace)
	return object
}

func (s fixture) create(text string) *unstructured.Unstructured {
	s.Helper()
	object := s.object(text)
	e2e.Must(s, cluster.Client.Create(s.Context(), object))
	return object
}

// createWithCleanup creates an object, and deletes it when the test ends.
func (s fixture) createWithCleanup(text string) *unstructured.Unstructured {
	s.Helper()
	object := s.create(text)
	s.Cleanup(func() { e2e.Must(s, client.IgnoreNotFound(cluster.Client.Delete(context.Background(), object))) })
	return object
}

func (s fixture) patch(object client.Object, patch string) {
	s.Helper()
	e2e.Must(s,
		cluster.Client.Patch(s.Context(), object, client.RawPatch(types.MergePatchType, []byte(s.expand(patch)))))
}

func (s fixture) delete(object client.Object) {
	s.Helper()
	e2e.Must(s, cluster.Client.Delete(s.Context(), object))
}

// policyYAML is a Policy named $ID-NAME. It only audits, so that tests can create what breaks it.
func policyYAML(name, spec string) string {
	return "apiVersion: belay.dev/v1alpha1\nkind: Policy\nmetadata: {name: $ID-" + name +
		"}\nspec:\n  validationActions: [Audit]\n  " + strings.ReplaceAll(spec, "\n", "\n  ")
}

func (s fixture) policy(name, spec string) *unstructured.Unstructured {
	s.Helper()
	return s.createWithCleanup(policyYAML(name, spec))
}

// grant binds the role itself, so that no test waits for aggregation.
func (s fixture) grant(group, resources, verbs string) {
	s.Helper()
	role := s.createWithCleanup(fmt.Sprintf(
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {generateName: $ID-},
		rules: [{apiGroups: [%q], resources: [%s], verbs: [%s]}]}`, group, resources, verbs))
	s.createWithCleanup(fmt.Sprintf(
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: %[1]s},
		roleRef: {kind: ClusterRole, name: %[1]s},
		subjects: [{kind: ServiceAccount, name: belay, namespace: belay-system}]}`, role.GetName()))
}

// define installs a kind in the group $ID.example, whose objects may hold anything.
func (s fixture) define(kind, scope, subresources string) *unstructured.Unstructured {
	s.Helper()
	definition := s.createWithCleanup(fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1,
		kind: CustomResourceDefinition, metadata: {name: %[1]ss.$ID.example}, spec: {
		group: $ID.example, scope: %[3]s, names: {kind: %[2]s, plural: %[1]ss},
		versions: [{name: v1, served: true, storage: true, subresources: {%[4]s},
		schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`,
		strings.ToLower(kind), kind, scope, subresources))
	e2e.Eventually(s, "the kind is served", func() error {
		return cluster.Client.Create(s.Context(),
			s.object(`{apiVersion: $ID.example/v1, kind: `+kind+`, metadata: {name: probe}}`), client.DryRunAll)
	})
	return definition
}

func (s fixture) widget(name, spec string) *unstructured.Unstructured {
	s.Helper()
	return s.create(fmt.Sprintf(`{apiVersion: $ID.example/v1, kind: Widget, metadata: {name: %s}, spec: {%s}}`,
		name, spec))
}

func (s fixture) pod(name, image string) *unstructured.Unstructured {
	s.Helper()
	return s.create(fmt.Sprintf(
		`{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: {containers: [{name: app, image: %s}]}}`, name, image))
}

// awaitDescription waits until describe returns want.
func (s fixture) awaitDescription(what, want string, describe func() (string, error)) {
	s.Helper()
	e2e.Eventually(s, fmt.Sprintf("%s shows %q", what, s.expand(want)), func() error {
		got, err := describe()
		if err == nil && got != s.expand(want) {
			return fmt.Errorf("it shows %q", got)
		}
		return err
	})
}

// scanned waits for a status such as "Completed 1/2/3/4": the reason of Scanned for the present generation,
// and the counts of pass, fail, error and excepted. The condition's message must then have the texts.
func (s fixture) scanned(policy client.Object, want string, texts ...string) v1alpha1.PolicyStatus {
	s.Helper()
	var stored v1alpha1.Policy
	s.awaitDescription(policy.GetName(), want, func() (string, error) {
		stored = v1alpha1.Policy{}
		err := cluster.Client.Get(s.Context(), client.ObjectKey{Name: policy.GetName()}, &stored)
		return describeStatus(&stored), err
	})
	for _, text := range texts {
		message := meta.FindStatusCondition(stored.Status.Conditions, v1alpha1.ConditionScanned).Message
		if !strings.Contains(message, s.expand(text)) {
			s.Errorf("the condition says %q, and lacks %q", message, s.expand(text))
		}
	}
	return stored.Status
}

func describeStatus(stored *v1alpha1.Policy) string {
	var parts []string
	if scanned := meta.FindStatusCondition(stored.Status.Conditions, v1alpha1.ConditionScanned); scanned != nil {
		parts = append(parts, scanned.Reason)
		if scanned.ObservedGeneration != stored.Generation ||
			(scanned.Status == metav1.ConditionTrue) != (scanned.Reason == "Completed") {
			parts = append(parts, fmt.Sprintf("(%s for generation %d)", scanned.Status, scanned.ObservedGeneration))
		}
	}
	if counts := stored.Status.Background; counts != nil {
		parts = append(parts, fmt.Sprintf("%d/%d/%d/%d", counts.Pass, counts.Fail, counts.Error, counts.Excepted))
	}
	return strings.Join(parts, " ")
}

// reports waits for the namespace's Report, as in "1/1/0/0 big:fail", or for there to be "none".
func (s fixture) reports(want string) (report reportsv1alpha1.Report) {
	s.Helper()
	s.awaitDescription("the report", want, func() (string, error) {
		report = reportsv1alpha1.Report{}
		if err := cluster.Client.Get(
			s.Context(), client.ObjectKey{Namespace: s.namespace, Name: "belay"}, &report,
		); err != nil {
			return "none", client.IgnoreNotFound(err)
		}
		parts := []string{
			fmt.Sprintf("%d/%d/%d/%d",
				report.Summary.Pass, report.Summary.Fail, report.Summary.Error, report.Summary.Skip),
		}
		for _, result := range report.Results {
			parts = append(parts, result.Subjects[0].Name+":"+string(result.Result))
		}
		if len(report.Results) > 10 {
			parts = []string{parts[0], fmt.Sprint(len(report.Results), " results")}
		}
		return strings.Join(parts, " "), nil
	})
	return report
}

// awaitMarks waits until an object's label keys and status fields, other than "why" and "at", are
// exactly those in want.
func (s fixture) awaitMarks(object *unstructured.Unstructured, want string) {
	s.Helper()
	s.awaitDescription(object.GetName(), want, func() (string, error) {
		err := cluster.Client.Get(s.Context(), client.ObjectKeyFromObject(object), object)
		var marks []string
		for key := range object.GetLabels() {
			marks = append(marks, key)
		}
		status, _ := object.Object["status"].(map[string]any)
		for key, value := range status {
			if key != "why" && key != "at" {
				marks = append(marks, fmt.Sprintf("%s=%v", key, value))
			}
		}
		slices.Sort(marks)
		return strings.Join(marks, " "), err
	})
}
