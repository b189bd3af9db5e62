package status

import (
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay-k8s/belay/api/v1alpha1"
)

// A Warning is something that a Policy's owner should know, though the Policy may be Ready.
type Warning struct{ Reason, Message string }

// warningCondition returns the condition Warning, or nothing if there are no warnings. The first gives the reason.
func warningCondition(warnings []Warning) []metav1.Condition {
	if len(warnings) == 0 {
		return nil
	}
	messages := make([]string, len(warnings))
	for i, warning := range warnings {
		messages[i] = warning.Message
	}
	return []metav1.Condition{
		condition(v1alpha1.ConditionWarning, metav1.ConditionTrue, warnings[0].Reason, strings.Join(messages, "; ")),
	}
}

// warningOf returns the condition Warning that a Policy should have, if any.
func warningOf(stored *v1alpha1.Policy, unserved *UnservedRules) []metav1.Condition {
	warnings, pending := unserved.of(stored.Name)
	// Otherwise each new leader and each edit would remove the condition until discovery answers.
	if last := meta.FindStatusCondition(stored.Status.Conditions, v1alpha1.ConditionWarning); pending && last != nil {
		return []metav1.Condition{*last}
	}
	return warningCondition(warnings)
}
