package policies

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/belay-k8s/belay/api/v1alpha1"
	"github.com/belay-k8s/belay/test/e2e"
)

// A comparison is one item of the files in testdata.
type comparison struct {
	Name     string `json:"name"`
	Policies []struct {
		Spec    map[string]any `json:"spec"`
		Binding map[string]any `json:"binding"`
	} `json:"policies"`
	// Given objects are stored in the namespace before the policies are installed.
	Given    []runtime.RawExtension `json:"given"`
	Labels   map[string]string      `json:"namespaceLabels"`
	Requests []comparedRequest      `json:"requests"`
}

// A comparedRequest is a dry run: a create or, on the Given object of that index, a patch, a delete or an exec.
type comparedRequest struct {
	As          string               `json:"as"`
	Create      runtime.RawExtension `json:"create"`
	Given       int                  `json:"given"`
	Patch       runtime.RawExtension `json:"patch"`
	Subresource string               `json:"subresource"`
	Delete      bool                 `json:"delete"`
	Exec        string               `json:"exec"`

	// With none of these three, the request must be allowed with no warning.
	Denied string `json:"denied"`
	Warned string `json:"warned"`
	// Holds is a part of the resulting object's JSON.
	Holds string `json:"holds"`
}

func TestValidationAgreesWithNativePolicies(t *testing.T) {
	t.Parallel()
	compareAll(t, "testdata/validating.yaml", "admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy")
}

func TestMutationAgreesWithNativePolicies(t *testing.T) {
	t.Parallel()
	if !cluster.AtLeast("1.34") {
		t.Skip("native mutating policies need Kubernetes 1.34")
	}
	compareAll(t, "testdata/mutating.yaml", "admissionregistration.k8s.io/v1beta1", "MutatingAdmissionPolicy")
}

func compareAll(t *testing.T, path, apiVersion, kind string) {
	var comparisons []comparison
	data, err := os.ReadFile(path)
	e2e.Must(t, errors.Join(err, yaml.UnmarshalStrict(data, &comparisons)))
	s := newFixture(t)
	s.grant("", "configmaps")
	// An API server stops its cache of a built-in paramKind when the last policy that names it goes, and
	// never starts it again. This one matches nothing, and stays.
	s.given(
		`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: $ID}, spec: {
		paramKind: {apiVersion: v1, kind: ConfigMap}, validations: [{expression: "true"}], ` + onWidgets + `}}`)
	s.given(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding,
		metadata: {name: $ID}, spec: {
		policyName: $ID, validationActions: [Deny]}}`)
	for _, c := range comparisons {
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			native, belay := c.setUp(t), c.setUp(t)
			for _, object := range c.nativeObjects(native.fixture, apiVersion, kind) {
				native.createWithCleanup(object)
			}
			policies, _ := belay.converted(c.nativeObjects(belay.fixture, apiVersion, kind), func(*v1alpha1.Policy) {})
			belay.installAll(policies...)

			// No status shows when native policies take effect, so retry until the requests get the expected verdicts.
			want := make([]reply, len(c.Requests))
			e2e.Eventually(t, "the native policies give the expected verdicts", func() (err error) {
				for i, request := range c.Requests {
					want[i] = native.perform(request)
					if miss := request.check(want[i]); miss != nil {
						err = errors.Join(err, fmt.Errorf("request %d: %w", i, miss))
					}
				}
				return err
			})
			for i, request := range c.Requests {
				got := belay.perform(request)
				if err := request.check(got); err != nil {
					t.Errorf("request %d: Belay differs: %v", i, err)
				} else if diff := gocmp.Diff(comparableObject(want[i]), comparableObject(got)); diff != "" {
					t.Errorf("request %d: the objects differ (-native +Belay):\n%s", i, diff)
				}
			}
		})
	}
}

// A side is the namespace where either the native policies or Belay's apply.
type side struct {
	fixture
	stored []*unstructured.Unstructured
}

func (c comparison) setUp(t *testing.T) side {
	s := side{fixture: newFixture(t)}
	if c.Labels != nil {
		s.fixture = s.inNewNamespace(c.Labels)
	}
	for _, object := range c.Given {
		s.stored = append(s.stored, s.given(string(object.Raw)))
	}
	return s
}

func (c comparison) nativeObjects(s fixture, apiVersion, kind string) (objects []*unstructured.Unstructured) {
	for i, policy := range c.Policies {
		name := fmt.Sprintf("%s-%d", s.id, i)
		object := func(kind string, spec map[string]any) *unstructured.Unstructured {
			data, err := json.Marshal(spec)
			e2e.Must(s, err)
			return &unstructured.Unstructured{
				Object: s.decode(fmt.Sprintf(`{apiVersion: %s, kind: %s, metadata: {name: %s}, spec: %s}`,
					apiVersion, kind, name, data)),
			}
		}
		binding := object(kind+"Binding", policy.Binding)
		spec, _ := binding.Object["spec"].(map[string]any)
		if spec == nil {
			spec = map[string]any{}
		}
		binding.Object["spec"], spec["policyName"] = spec, name
		if policy.Spec["mutations"] == nil && spec["validationActions"] == nil {
			spec["validationActions"] = []any{"Deny"}
		}
		e2e.Must(s,
			unstructured.SetNestedField(spec, s.id, "matchResources", "namespaceSelector", "matchLabels", "fixture"))
		objects = append(objects, object(kind, policy.Spec), binding)
	}
	return objects
}

func (s side) perform(request comparedRequest) reply {
	user := s.fixture
	if request.As != "" {
		user = s.as(request.As, "team")
	}
	user = user.dryRun()
	if request.Create.Raw != nil {
		return user.create(string(request.Create.Raw))
	}
	stored := s.stored[request.Given]
	switch {
	case request.Delete:
		return user.delete(stored)
	case request.Exec != "":
		return user.send(stored, func(ctx context.Context, pod client.Object) error {
			return exec(ctx, pod, request.Exec)
		})
	case request.Subresource == "scale":
		scale := s.object(`{apiVersion: autoscaling/v1, kind: Scale}`)
		return user.send(scale, func(ctx context.Context, scale client.Object) error {
			return user.client.SubResource("scale").Patch(ctx, stored.DeepCopy(),
				s.mergePatch(string(request.Patch.Raw)), client.WithSubResourceBody(scale))
		})
	case request.Subresource != "":
		return user.patchSubresource(stored, request.Subresource, string(request.Patch.Raw))
	}
	return user.patch(stored, string(request.Patch.Raw))
}

// exec reaches no kubelet: once it is admitted, it fails because the Pod is on no node.
func exec(ctx context.Context, pod client.Object, command string) error {
	err := cluster.Clientset.CoreV1().RESTClient().Post().Namespace(pod.GetNamespace()).
		Resource("pods").Name(pod.GetName()).
		SubResource("exec").Param("command", command).Param("stdout", "true").Do(ctx).Error()
	if err != nil && strings.Contains(err.Error(), "does not have a host assigned") {
		return nil
	}
	return cmp.Or(err, errors.New("an exec succeeded"))
}

func (request comparedRequest) check(r reply) error {
	switch {
	case request.Denied != "" && r.err == nil:
		return errors.New("it was allowed")
	case request.Denied != "":
		return containsAll(r.err.Error(), request.Denied)
	case r.err != nil:
		return r.err
	case request.Warned == "" && len(r.warnings) > 0:
		return fmt.Errorf("it got the warnings %q", r.warnings)
	}
	data, err := r.object.MarshalJSON()
	return errors.Join(err, containsAll(strings.Join(r.warnings, "\n"), request.Warned),
		containsAll(string(data), request.Holds))
}

// comparableObject returns a reply's object without what differs between any two namespaces.
func comparableObject(r reply) map[string]any {
	if r.err != nil {
		return nil
	}
	for _, field := range []string{"namespace", "uid", "resourceVersion", "creationTimestamp", "managedFields"} {
		unstructured.RemoveNestedField(r.object.Object, "metadata", field)
	}
	unstructured.RemoveNestedField(r.object.Object, "status")
	return r.object.Object
}
