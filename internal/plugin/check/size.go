package check

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/belay-k8s/belay/internal/jsonvalue"
	"github.com/belay-k8s/belay/internal/plugin/kube"
	"github.com/belay-k8s/belay/internal/plugin/manifest"
	"github.com/belay-k8s/belay/internal/plugin/plan"
)

// maxStoredBytes is the default of etcd's --max-request-bytes. No API tells a cluster's own value.
const maxStoredBytes = 1536 << 10

// checkSize refuses an object that is too large to store. A dry run never reaches etcd, and so passes it.
func (c *checker) checkSize(req request, res *admissionResult) {
	if res.refused() || req.fromTemplate {
		return
	}
	object := req.object
	for _, better := range []map[string]any{res.unmutated, res.admitted} {
		if better != nil {
			object = better
		}
	}
	// The API server drops managedFields from an object that is too large with them.
	size := storedSize(manifest.WithoutServerSetMetadata(object))
	if size > maxStoredBytes && (!res.existed || !res.unchanged()) {
		res.refuseLocally(kube.NotValid, fmt.Errorf(
			"it takes %d bytes, and by default etcd stores no object of more than %d", size, maxStoredBytes))
	}
}

// storedSize is exact only near the limit. Custom resources are stored as JSON, and built-in kinds as protobuf, which
// is smaller.
func storedSize(object map[string]any) int {
	encoded, _ := json.Marshal(object) // It came from JSON.
	if len(encoded) <= maxStoredBytes {
		return len(encoded)
	}
	typed, _ := scheme.Scheme.New(jsonvalue.KindOf(object))
	if message, ok := typed.(interface{ Size() int }); ok &&
		runtime.DefaultUnstructuredConverter.FromUnstructured(object, typed) == nil {
		return message.Size()
	}
	return len(encoded)
}

// dataSize returns the size of a ConfigMap's or a Secret's values, which have a limit of their own.
func dataSize(it *plan.Item, object map[string]any) (size int) {
	if !it.Is("ConfigMap", "Secret") {
		return 0
	}
	for _, field := range []string{"data", "binaryData"} {
		for _, value := range jsonvalue.At[map[string]any](object, field) {
			text, _ := value.(string)
			if field == "binaryData" || it.Is("Secret") {
				size += base64.RawStdEncoding.DecodedLen(len(strings.TrimRight(text, "=")))
			} else {
				size += len(text)
			}
		}
	}
	return size
}
