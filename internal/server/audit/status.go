package audit

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/belay-k8s/belay/api/v1alpha1"
	"github.com/belay-k8s/belay/internal/server/catalog"
	"github.com/belay-k8s/belay/internal/server/status"
)

const (
	// maxFailures is how many failures a condition's message lists. A wildcard rule can cause a hundred.
	maxFailures = 8
	// maxCondition keeps a message well under the 32,768 characters that its schema allows.
	maxCondition = 8192
	writeTimeout = 30 * time.Second
)

func (r *runner) writeStatuses(ctx context.Context, state *catalog.State) {
	r.statusGaps.GC()
	for _, stored := range r.catalog.Policies.List("") {
		a := r.audits[stored.Name]
		tooSoon := r.statusGaps.IsInBackOffSinceUpdate(stored.Name, time.Now())
		if !state.Policies[stored.Name].Describes(stored) || a.runs() && !a.complete || tooSoon || ctx.Err() != nil {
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
		writeCtx, cancel := context.WithTimeout(ctx, writeTimeout)
		err := status.Apply(writeCtx, r.catalog.Clients.Dynamic, fieldManager, stored, want)
		cancel()
		if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
			continue // The next pass has the newer Policy, or none.
		}
		delayNextWrite(r.statusGaps, stored.Name, err)
		if err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "could not write a Policy's status; retrying", "policy", stored.Name)
		}
	}
}

// statusOf returns the part of a Policy's status that background runs own.
func (r *runner) statusOf(a *policyAudit, conditions []metav1.Condition) (owned v1alpha1.PolicyStatus) {
	if !a.spec.Enabled {
		return owned
	}
	failures := []scanFailure{a.skipped}
	if a.runs() {
		total, sample := r.results.ofPolicy(a.policy.Name())
		owned.Background = &v1alpha1.BackgroundStatus{
			Pass: int64(total.pass), Fail: int64(total.fail), Error: int64(total.err), Excepted: int64(total.excepted),
			LastRunTime: new(metav1.NewTime(a.lastRun).Rfc3339Copy()),
		}
		for _, found := range sample.violations {
			owned.Background.Violations = append(owned.Background.Violations, v1alpha1.Violation{
				APIVersion: found.object.APIVersion, Kind: found.object.Kind, Namespace: found.object.Namespace,
				Name:    found.object.Name,
				Outcome: string(found.outcome), Message: found.message,
			})
		}
		var heldBack []scanFailure
		if failure := r.emergency.failure(); a.patches() && failure != (scanFailure{}) {
			heldBack = append(heldBack, failure)
		}
		failures = slices.Concat(a.failures, heldBack, refusals(sample.refused, total.refused),
			r.reporter.failuresOf(a.policy.Name()))
	}
	owned.Conditions = slices.Clone(conditions)
	meta.SetStatusCondition(&owned.Conditions, scannedCondition(failures, a.policy.Source().Generation))
	return owned
}

func refusals(first *objectVerdict, count int) []scanFailure {
	switch {
	case first == nil:
		return nil
	case first.refusal.reason != patchRefused:
		return []scanFailure{first.refusal}
	}
	objects := first.object.Kind + " " + cache.NewObjectName(first.object.Namespace, first.object.Name).String()
	if count > 1 {
		objects += fmt.Sprintf(", and %d more,", count-1)
	}
	return []scanFailure{{patchRefused, fmt.Sprintf("%s did not get a patch: %s", objects, first.refusal.message)}}
}

func scannedCondition(failures []scanFailure, generation int64) metav1.Condition {
	condition := metav1.Condition{
		Type: v1alpha1.ConditionScanned, Status: metav1.ConditionTrue, ObservedGeneration: generation,
		Reason: completed, Message: "every object that the policy matches has been judged",
	}
	if len(failures) == 0 {
		return condition
	}
	var messages []string
	for _, failure := range failures {
		if !slices.Contains(messages, failure.message) {
			messages = append(messages, failure.message)
		}
	}
	if more := len(messages) - maxFailures; more > 0 {
		messages = append(messages[:maxFailures], fmt.Sprintf("and %d more", more))
	}
	condition.Status = metav1.ConditionFalse
	condition.Reason = failures[0].reason
	condition.Message = fmt.Sprintf("%.*s", maxCondition, strings.Join(messages, "; "))
	return condition
}
