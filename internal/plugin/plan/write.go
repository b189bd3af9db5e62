package plan

import (
	"context"
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/belay-k8s/belay/internal/jsonvalue"
	"github.com/belay-k8s/belay/internal/plugin/kube"
)

// Apply sends an item as a server-side apply.
func (p *Plan) Apply(ctx context.Context, it *Item, write kube.Write) (answer kube.Answer, err error) {
	err = it.ForcingOwnConflicts(write, func(write kube.Write) error {
		answer, err = p.API.Apply(ctx, it.Ref, it.Object, write)
		return err
	})
	if kube.CauseOf(err) != kube.NotValid || !p.AppliedByBelay || StrategyField(it.Object) == "" {
		return answer, err
	}
	stored, _ := p.API.Get(ctx, it.Ref) // If it cannot be read, the refusal stands.
	owned, changed := OwningRollingUpdate(it.Object, stored, write)
	if !changed {
		return answer, err
	}
	write.Force = true // The API server looks for conflicts before it validates, and has found none.
	if !write.DryRun {
		patch := map[string]any{"metadata": map[string]any{
			"resourceVersion": text(stored, "metadata", "resourceVersion"),
			"managedFields":   jsonvalue.At[any](owned, "metadata", "managedFields"),
		}}
		if answer, err := p.API.Patch(ctx, it.Ref, types.MergePatchType, patch, write); err != nil {
			return answer, err
		}
		return p.API.Apply(ctx, it.Ref, it.Object, write)
	}
	// A dry run would not store the new owner. So it sends the object that the two writes would leave.
	merged, err := p.Schemas.Apply(ctx, it.Object, owned, write)
	if err != nil {
		return kube.Answer{}, err
	}
	return p.API.Patch(ctx, it.Ref, types.JSONPatchType, []map[string]any{
		{"op": "replace", "path": "/metadata", "value": jsonvalue.Without(
			jsonvalue.At[map[string]any](merged, "metadata"), "resourceVersion")},
		{"op": "replace", "path": "/spec", "value": merged["spec"]},
	}, write)
}

// ForcingOwnConflicts runs an apply. The API server counts a manager's own earlier create as another manager, so after
// a conflict with nobody else it runs it again, forced. Helm has a remedy only for the objects of a release.
func (it *Item) ForcingOwnConflicts(write kube.Write, apply func(kube.Write) error) error {
	err := apply(write)
	if kube.ConflictsOnlyWith(err, write.Manager) && !it.BesideRelease {
		write.Force = true
		return apply(write)
	}
	return err
}

// strategyFields names, by kind, the field of spec in which the API server refuses rollingUpdate beside another type.
var strategyFields = map[string]string{"Deployment.apps": "strategy", "StatefulSet.apps": "updateStrategy"}

// StrategyField returns that field if an object sets a type other than RollingUpdate in it, and otherwise "".
func StrategyField(object map[string]any) string {
	field := strategyFields[jsonvalue.KindOf(object).GroupKind().String()]
	if kind := text(object, "spec", field, "type"); kind == "" || kind == "RollingUpdate" {
		return ""
	}
	return field
}

// OwningRollingUpdate is for a manifest that leaves the strategy RollingUpdate. The stored rollingUpdate then has to
// go, but it is mostly a default, and an apply removes only what its manager owns. So this returns the stored object
// with the manager as the owner of that field. It takes the field from another manager only if the write is forced.
func OwningRollingUpdate(declared, stored map[string]any, write kube.Write) (owned map[string]any, changed bool) {
	field := StrategyField(declared)
	if field == "" || jsonvalue.At[any](declared, "spec", field, "rollingUpdate") != nil ||
		jsonvalue.At[any](stored, "spec", field, "rollingUpdate") == nil {
		return stored, false
	}
	object := &unstructured.Unstructured{Object: runtime.DeepCopyJSON(stored)}
	entries := object.GetManagedFields()
	isOwn := func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == write.Manager && entry.Operation == metav1.ManagedFieldsOperationApply
	}
	if !slices.ContainsFunc(entries, isOwn) {
		entries = append(entries, metav1.ManagedFieldsEntry{
			Manager: write.Manager, Operation: metav1.ManagedFieldsOperationApply,
			APIVersion: object.GetAPIVersion(), FieldsType: "FieldsV1",
		})
	}
	path := []string{"f:spec", "f:" + field, "f:rollingUpdate"}
	for i, entry := range entries {
		fields := map[string]any{}
		if entry.FieldsV1 != nil {
			_ = json.Unmarshal(entry.FieldsV1.GetRawBytes(), &fields) // The API server wrote it.
		}
		switch {
		case isOwn(entry):
			fields = jsonvalue.With(fields, map[string]any{}, path...)
		case jsonvalue.At[any](fields, path...) == nil:
			continue
		case write.Force || entry.Manager == write.Manager:
			unstructured.RemoveNestedField(fields, path...)
		default:
			return stored, false
		}
		encoded, _ := json.Marshal(fields) // It came from JSON.
		entries[i].FieldsV1 = metav1.NewFieldsV1(string(encoded))
	}
	object.SetManagedFields(entries)
	return object.Object, true
}
