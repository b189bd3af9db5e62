package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay-k8s/belay/api/v1alpha1"
)

// outage says what each policy would block while Belay is down. That is a choice, and so no warning.
func (d *doctor) outage(ctx context.Context) (Finding, error) {
	policies, exceptions, err := d.listPolicies(ctx)
	if err != nil {
		return Finding{}, err
	}
	lines := []string{"while Belay is down, changes to locked objects are refused"}
	var harmless []string
	for _, p := range policies {
		switch screened := meta.FindStatusCondition(p.Status.Conditions, v1alpha1.ConditionScreened); {
		case screened == nil:
			lines = append(lines, "Policy "+p.Name+": its status does not say")
		case screened.ObservedGeneration < p.Generation:
			lines = append(
				lines,
				"Policy "+p.Name+": an edit waits for the leader, and the entries from before it hold",
			)
		case slices.Contains(p.Status.OutageBlocks, v1alpha1.OutageBlocksNothing):
			harmless = append(harmless, p.Name)
		case screened.Status == metav1.ConditionTrue:
			lines = append(lines, fmt.Sprintf("Policy %s is screened. %s", p.Name, screened.Message))
		default:
			lines = append(lines, describeUnscreened("Policy "+p.Name, screened))
		}
	}
	for _, x := range exceptions {
		screened := meta.FindStatusCondition(x.Status.Conditions, v1alpha1.ConditionScreened)
		if screened != nil && screened.Status == metav1.ConditionFalse &&
			meta.IsStatusConditionTrue(x.Status.Conditions, v1alpha1.ConditionActive) {
			lines = append(lines, describeUnscreened("PolicyException "+x.Name, screened))
		}
	}
	if len(harmless) > 0 {
		lines = append(lines, "These Policies block nothing: "+strings.Join(harmless, ", "))
	}
	return ok("%s", strings.Join(lines, "\n"))
}

func describeUnscreened(what string, screened *metav1.Condition) string {
	return fmt.Sprintf("%s is not screened (%s): %s", what, screened.Reason, screened.Message)
}
