package helm

import (
	"encoding/json"
	"errors"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/belay-k8s/belay/internal/jsonvalue"
)

// A Patch is what Helm sends for an object of a release that it applies on the client side.
type Patch struct {
	Type types.PatchType
	Body json.RawMessage
	// Result is the stored object with the patch applied.
	Result map[string]any
}

// Empty reports whether there is nothing to change. Helm then sends no request.
func (p Patch) Empty() bool { return string(p.Body) == "{}" }

// PatchFor returns the patch from an object's previous manifest to its declared one. If the previous one is nil, the
// patch removes nothing.
func PatchFor(previous, declared, stored map[string]any) (Patch, error) {
	if previous == nil {
		previous = map[string]any{}
	}
	previousText, previousErr := json.Marshal(previous)
	declaredText, declaredErr := json.Marshal(declared)
	storedText, storedErr := json.Marshal(stored)
	if err := errors.Join(previousErr, declaredErr, storedErr); err != nil {
		return Patch{}, err
	}
	var patch Patch
	var result []byte
	typed, err := scheme.Scheme.New(jsonvalue.KindOf(declared))
	if err != nil {
		// For a custom resource Helm compares only the two manifests, so it does not undo what others have changed.
		patch.Type = types.MergePatchType
		if patch.Body, err = jsonpatch.CreateMergePatch(previousText, declaredText); err == nil {
			result, err = jsonpatch.MergePatch(storedText, patch.Body)
		}
	} else {
		patch.Type = types.StrategicMergePatchType
		fields := strategicpatch.PatchMetaFromStruct{T: strategicpatch.GetTagStructTypeOrDie(typed)}
		patch.Body, err = strategicpatch.CreateThreeWayMergePatch(previousText, declaredText, storedText, fields, true)
		if err == nil {
			result, err = strategicpatch.StrategicMergePatchUsingLookupPatchMeta(storedText, patch.Body, fields)
		}
	}
	if err != nil {
		return Patch{}, err
	}
	patch.Result, err = jsonvalue.Decode(result)
	return patch, err
}
