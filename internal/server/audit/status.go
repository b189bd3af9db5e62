package audit

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/belay-k8s/belay/api/v1alpha1"
	"github.com/belay-k8s/belay/internal/server/catalog"
)

const (
	// maxTroubles is how many a condition spells out. A wildcard can meet a hundred.
	maxTroubles = 8
	// maxCondition keeps a message well under the 32,768 characters that its schema allows.
	maxCondition = 8192
	writeTimeout = 30 * time.Second
)

func (r *runner) writeStatuses(ctx context.Context, state *catalog.State) {
	maps.DeleteFunc(r.cadences, func(_ string, c *cadence) bool { return time.Since(c.next) > maxWriteGap })
	for _, stored := range r.catalog.Policies.List("") {
		a, pace := r.audits[stored.Name], r.cadences[stored.Name]
		if pace == nil {
			pace = &cadence{}
		}
		if !state.Policies[stored.Name].Describes(stored) || a.runs() && !a.settled || !pace.due() || ctx.Err() != nil {
			continue
		}
		have := v1alpha1.PolicyStatus{Background: stored.Status.Background}
		if scanned := meta.FindStatusCondition(stored.Status.Conditions, v1alpha1.ConditionScanned); scanned != nil {
			have.Conditions = []metav1.Condition{*scanned}
		}
		want := r.statusOf(a, have.Conditions)
		if equality.Semantic.DeepEqual(have, want) {
			continue
		}
		err := r.writeStatus(ctx, stored, want)
		if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
			continue // The next pass has the newer Policy, or none.
		}
		if pace.wrote(err); err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "could not write a Policy's status; retrying", "policy", stored.Name)
		}
		r.cadences[stored.Name] = pace
	}
}

// statusOf returns the part of a Policy's status that background runs own.
func (r *runner) statusOf(a *audit, conditions []metav1.Condition) (status v1alpha1.PolicyStatus) {
	if !a.spec.Enabled {
		return status
	}
	troubles := []trouble{a.leftOut}
	if a.runs() {
		total, sample := r.ledger.ofPolicy(a.policy.Name())
		status.Background = &v1alpha1.BackgroundStatus{
			Pass: int64(total.pass), Fail: int64(total.fail), Error: int64(total.err), Excepted: int64(total.excepted),
			LastRunTime: new(metav1.NewTime(a.lastRun).Rfc3339Copy()),
		}
		for _, found := range sample.violations {
			status.Background.Violations = append(status.Background.Violations, v1alpha1.Violation{
				APIVersion: found.object.APIVersion, Kind: found.object.Kind, Namespace: found.object.Namespace, Name: found.object.Name,
				Outcome: string(found.outcome), Message: found.message,
			})
		}
		troubles = slices.Concat(a.troubles, refusals(sample.refused, total.refused), r.reporter.troubles(a.policy.Name()))
	}
	status.Conditions = slices.Clone(conditions)
	meta.SetStatusCondition(&status.Conditions, scannedCondition(troubles, a.policy.Source().Generation))
	return status
}

func refusals(first *line, count int) []trouble {
	switch {
	case first == nil:
		return nil
	case first.refusal.reason != patchRefused:
		return []trouble{first.refusal}
	}
	objects := first.object.Kind + " " + cache.NewObjectName(first.object.Namespace, first.object.Name).String()
	if count > 1 {
		objects += fmt.Sprintf(", and %d more,", count-1)
	}
	return []trouble{{patchRefused, fmt.Sprintf("%s did not get a patch: %s", objects, first.refusal.message)}}
}

func scannedCondition(troubles []trouble, generation int64) metav1.Condition {
	condition := metav1.Condition{
		Type: v1alpha1.ConditionScanned, Status: metav1.ConditionTrue, ObservedGeneration: generation,
		Reason: completed, Message: "every object that the policy matches has been judged",
	}
	if len(troubles) == 0 {
		return condition
	}
	var messages []string
	for _, t := range troubles {
		if !slices.Contains(messages, t.message) {
			messages = append(messages, t.message)
		}
	}
	if more := len(messages) - maxTroubles; more > 0 {
		messages = append(messages[:maxTroubles], fmt.Sprintf("and %d more", more))
	}
	condition.Status, condition.Reason, condition.Message = metav1.ConditionFalse, troubles[0].reason, fmt.Sprintf("%.*s", maxCondition, strings.Join(messages, "; "))
	return condition
}

func (r *runner) writeStatus(ctx context.Context, stored *v1alpha1.Policy, status v1alpha1.PolicyStatus) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&status)
	if err != nil {
		return err
	}
	patch := &unstructured.Unstructured{Object: map[string]any{"status": fields}}
	patch.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(v1alpha1.PolicyKind))
	patch.SetName(stored.Name)
	// The resourceVersion keeps the counts off a Policy that has since been edited or re-created.
	patch.SetResourceVersion(stored.ResourceVersion)
	_, err = r.catalog.Clients.Dynamic.Resource(catalog.PolicyResource).ApplyStatus(ctx, stored.Name, patch, metav1.ApplyOptions{FieldManager: fieldManager, Force: true})
	return err
}
