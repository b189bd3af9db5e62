package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/belay-k8s/belay/api/v1alpha1"
	"github.com/belay-k8s/belay/internal/policy"
	"github.com/belay-k8s/belay/internal/server/catalog"
	"github.com/belay-k8s/belay/internal/server/clusterdata"
)

// +kubebuilder:rbac:groups=belay.dev,resources=policies/status;policyexceptions/status,verbs=patch

const (
	// fieldManager owns observedGeneration and the conditions written here. Background runs write the
	// rest of a Policy's status under another name.
	fieldManager = "belay"
	// maxMessage keeps a condition well under the 32,768 characters that its schema allows.
	maxMessage = 4096
)

func (l *leader) reportPolicies(ctx context.Context, state *catalog.State, unregistered map[string]error) (firstErr error) {
	for _, stored := range l.catalog.Policies.List("") {
		compiled := state.Policies[stored.Name]
		if !compiled.Describes(stored) {
			continue // The next State has it.
		}
		conditions := notCompiled(compiled.Errors)
		if conditions == nil {
			conditions = []metav1.Condition{readiness(compiled.Program, state.Objects, unregistered[stored.Name])}
		}
		firstErr = cmp.Or(firstErr, l.writeStatus(ctx, catalog.PolicyResource, v1alpha1.PolicyKind, stored, stored.Status.Conditions, conditions))
	}
	return firstErr
}

func readiness(compiled *policy.Policy, objects *clusterdata.Objects, unregistered error) metav1.Condition {
	for _, query := range compiled.Queries() {
		if unavailable, ok := errors.AsType[*clusterdata.Unavailable](objects.Err(query)); ok {
			return condition(v1alpha1.ConditionReady, metav1.ConditionFalse, unavailable.Reason, unavailable.Message)
		}
	}
	if unregistered != nil {
		return condition(v1alpha1.ConditionReady, metav1.ConditionFalse, "NotRegistered", unregistered.Error())
	}
	return condition(v1alpha1.ConditionReady, metav1.ConditionTrue, "InForce", "the policy is in force")
}

// notCompiled returns the conditions of an object with these errors, or nil if there are none.
func notCompiled(errs field.ErrorList) []metav1.Condition {
	if len(errs) == 0 {
		return nil
	}
	message := errs.ToAggregate().Error()
	return []metav1.Condition{
		condition(v1alpha1.ConditionReady, metav1.ConditionFalse, "CompileFailed", message),
		condition(v1alpha1.ConditionStalled, metav1.ConditionTrue, "CompileFailed", message),
	}
}

func condition(kind string, status metav1.ConditionStatus, reason, message string) metav1.Condition {
	return metav1.Condition{Type: kind, Status: status, Reason: reason, Message: fmt.Sprintf("%.*s", maxMessage, message)}
}

// writeStatus applies the wanted conditions, unless the object has them already.
func (l *leader) writeStatus(ctx context.Context, resource schema.GroupVersionResource, kind string, object metav1.Object, stored, wanted []metav1.Condition) error {
	conditions := slices.DeleteFunc(slices.Clone(stored), func(have metav1.Condition) bool {
		return meta.FindStatusCondition(wanted, have.Type) == nil
	})
	// Stalled is the one condition that comes and goes.
	changed := meta.IsStatusConditionTrue(stored, v1alpha1.ConditionStalled) != meta.IsStatusConditionTrue(wanted, v1alpha1.ConditionStalled)
	for _, want := range wanted {
		want.ObservedGeneration = object.GetGeneration()
		if meta.SetStatusCondition(&conditions, want) {
			changed = true
			log.FromContext(ctx).V(1).Info("status", "kind", kind, "name", object.GetName(), "condition", want.Type, "reason", want.Reason)
		}
	}
	if !changed {
		return nil
	}

	// The two kinds have these fields in common.
	status, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&v1alpha1.PolicyStatus{ObservedGeneration: object.GetGeneration(), Conditions: conditions})
	if err != nil {
		return err
	}
	patch := &unstructured.Unstructured{Object: map[string]any{"status": status}}
	patch.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(kind))
	patch.SetName(object.GetName())
	// The resourceVersion keeps the verdict off an object that has since been edited or re-created.
	patch.SetResourceVersion(object.GetResourceVersion())
	_, err = l.catalog.Clients.Dynamic.Resource(resource).ApplyStatus(ctx, object.GetName(), patch, metav1.ApplyOptions{FieldManager: fieldManager, Force: true})
	if err == nil || apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil // The watch brings that change, and another pass with it.
	}
	return fmt.Errorf("writing the status of %s %s: %w", kind, object.GetName(), err)
}
