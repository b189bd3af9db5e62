package upgrade

import (
	"crypto/sha256"
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/belay-k8s/belay/test/e2e"
	"github.com/belay-k8s/belay/test/released"
)

// storedObjects returns each value of the Policies, the exceptions, the objects in testdata/ and the CA Secret. A
// status is left out, and so is what changes with any write.
func (c cluster) storedObjects(t *testing.T) released.Features {
	t.Helper()
	values := released.Features{}
	for _, what := range []string{"bpol,bpex", "-f testdata/objects.yaml", "secret/belay-ca -n " + e2e.Namespace} {
		answer := &unstructured.Unstructured{}
		e2e.Must(t, answer.UnmarshalJSON([]byte(c.kubectl(t, "get --ignore-not-found -o json "+what))))
		objects := []unstructured.Unstructured{*answer}
		if answer.IsList() {
			list, err := answer.ToList()
			e2e.Must(t, err)
			objects = list.Items
		}
		for _, object := range objects {
			addObject(values, object)
		}
	}
	return values
}

func (c cluster) requireStored(t *testing.T, before released.Features) {
	released.RequireShown(t, before, "Policy create-only-secrets .spec.lock.lockedFields[0] = data",
		"PolicyException vendor .spec.images[0] = vendor.example/*", "ConfigMap locked .data.key = first",
		"ConfigMap locked .metadata.annotations.belay.dev/create-only = true", "Secret belay-ca .kind = Secret")
	released.RequireKept(t, before, c.storedObjects(t))
}

func addObject(values released.Features, object unstructured.Unstructured) {
	for _, path := range [][]string{
		{"status"}, {"metadata", "resourceVersion"}, {"metadata", "generation"},
		{"metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration"},
	} {
		unstructured.RemoveNestedField(object.Object, path...)
	}
	if object.GetKind() == "Secret" { // A failure prints the values, and one of them is the CA's key.
		object.Object["data"] = fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, object.Object["data"])))
	}
	addValues(values, object.GetKind()+" "+object.GetName()+" ", object.Object)
}

func addValues(values released.Features, path string, value any) {
	switch value := value.(type) {
	case map[string]any:
		for name, field := range value {
			addValues(values, path+"."+name, field)
		}
	case []any:
		for i, item := range value {
			addValues(values, fmt.Sprintf("%s[%d]", path, i), item)
		}
	default:
		values.Insert(fmt.Sprintf("%s = %v", path, value))
	}
}
