package upgrade

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/belay-k8s/belay/test/e2e"
	"github.com/belay-k8s/belay/test/released"
)

// addMadeUpField gives a CRD a field that no server knows, so that there are cases even while no field is new.
const addMadeUpField = `[{"op": "add", "value": {"type": "string"},
	"path": "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/madeUp"}]`

func TestEachGainedFieldHasACase(t *testing.T) {
	changes := released.CompareCRDs(released.ReadCRDs(t, released.Source(t)), released.ReadCRDs(t, e2e.Checkout()))
	for _, field := range changes.Gained {
		if !slices.ContainsFunc(newFields, func(c newField) bool { return slices.Contains(c.fields, field) }) {
			t.Errorf("%s is new since the release: add a case to newFields in which the released server meets it",
				field)
		}
	}
}

// The server is rolled back, but the CRDs and the policies are not.
func TestTheReleasedServerFailsSafeOnWhatItDoesNotKnow(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	c.applyOverlay(t, e2e.Checkout())
	for _, crd := range []string{"policies.belay.dev", "policyexceptions.belay.dev"} {
		c.kubectl(t, "patch --type=json crd "+crd, "-p", addMadeUpField)
	}
	// No server runs yet, so none refuses a made-up function.
	namespaces := make([]string, len(newFields))
	for i, test := range newFields {
		namespaces[i] = c.NewNamespace(t, nil)
		e2e.Eventually(t, "the API server takes the case: "+test.name, func() error {
			return c.Kubectl(t.Context(), inNamespace(test.manifests, namespaces[i]), "apply", "-f", "-").Err()
		})
	}

	// The new server writes the status and the webhook entries that the released one then finds.
	c.startReplica(t, e2e.Checkout())
	e2e.Must(t, c.AwaitEnforcing(t.Context()))
	c.kubectl(t, "wait --for=jsonpath={.status.observedGeneration}=1 --timeout=2m bpol,bpex --all")
	for i, test := range newFields {
		for _, field := range test.fields {
			c.awaitField(t, inNamespace(test.manifests, namespaces[i]), field)
		}
	}
	c.replaceReplicas(t, released.Source(t))

	for i, test := range newFields {
		t.Run(test.name, func(t *testing.T) {
			// A status may lag, but a verdict may not.
			c.requireVerdicts(t, test.writes, namespaces[i])
			for object, reason := range test.ready {
				c.awaitReadyReason(t, inNamespace(object, namespaces[i]), reason)
			}
			c.requireVerdicts(t, test.writes, namespaces[i])
		})
	}
}

func inNamespace(text, namespace string) string {
	return strings.ReplaceAll(text, "NAMESPACE", namespace)
}

// awaitField keeps a case from naming a field that its stored objects do not have.
func (c cluster) awaitField(t *testing.T, manifests, field string) {
	t.Helper()
	path, value, _ := strings.Cut(field, "=")
	kind, path, _ := strings.Cut(path, ".")
	if path == "" {
		path = "kind"
	}
	template := fmt.Sprintf(`{.items[?(@.kind=="%s")].%s}`, kind, path)
	// One more object makes kubectl print a List, even if the case has only one.
	const second = "\n---\n{apiVersion: v1, kind: Namespace, metadata: {name: default}}"
	e2e.Eventually(t, "a stored object of the case has "+field, func() error {
		output := c.Kubectl(t.Context(), manifests+second, "get", "-f", "-", "-o=jsonpath="+template)
		if output.Stdout == "" || !strings.Contains(output.Stdout, value) {
			return fmt.Errorf("kubectl prints %q", output)
		}
		return nil
	})
}

func (c cluster) awaitReadyReason(t *testing.T, object, want string) {
	t.Helper()
	e2e.Eventually(t, object+" has the reason "+want, func() error {
		got := c.kubectl(t, "get "+object, `-o=jsonpath={.status.conditions[?(@.type=="Ready")].reason}`)
		if got != want {
			return fmt.Errorf("it has %q", got)
		}
		return nil
	})
}

func (c cluster) requireVerdicts(t *testing.T, writes []write, namespace string) {
	t.Helper()
	if !slices.ContainsFunc(writes, func(w write) bool { return w.refusal != "" }) {
		t.Error("the case has no write that is refused, so it does not show that anything is enforced")
	}
	for _, w := range writes {
		err := c.create(t, inNamespace(w.manifest, namespace), w.refusal).Send(t.Context())
		refused := apierrors.IsForbidden(err) && strings.Contains(err.Error(), w.refusal)
		if w.refusal == "" && err != nil || w.refusal != "" && !refused {
			t.Errorf("%s: want the refusal %q, got %v", w.manifest, w.refusal, err)
		}
	}
}
