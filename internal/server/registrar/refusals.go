package registrar

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// refusalLifetime is how long refused parts are left out. They are then tried again, in case of an upgrade.
const refusalLifetime = time.Hour

// refusals are the parts of entries that the API server will not store. It refuses a configuration
// whole, so without this one policy could keep all others from being registered.
//
// The usual cause is a match condition in newer CEL than the API server has. Leaving that out only
// sends Belay more requests, since Belay evaluates each policy's conditions itself.
type refusals struct {
	conditions map[string]bool  // by expression
	entries    map[string]error // by name, which is a hash of the content
	since      time.Time
}

func (r *refusals) expire() {
	if time.Since(r.since) > refusalLifetime {
		*r = refusals{conditions: map[string]bool{}, entries: map[string]error{}, since: time.Now()}
	}
}

func (r *refusals) filter(wanted []webhook) (hooks []webhook) {
	for _, hook := range wanted {
		if r.entries[hook.Name] == nil {
			hook.MatchConditions = slices.DeleteFunc(slices.Clone(hook.MatchConditions),
				func(condition admissionregistrationv1.MatchCondition) bool {
					return r.conditions[condition.Expression]
				})
			hooks = append(hooks, hook)
		}
	}
	return hooks
}

// record notes the parts of hooks that err blames, and reports whether there were any.
func (r *refusals) record(ctx context.Context, err error, hooks []webhook) (recorded bool) {
	refusal, answered := errors.AsType[*apierrors.StatusError](err)
	if !answered || !apierrors.IsInvalid(err) || refusal.ErrStatus.Details == nil {
		return false
	}
	for _, cause := range refusal.ErrStatus.Details.Causes {
		var hook, condition int
		found, _ := fmt.Sscanf(cause.Field, "webhooks[%d].matchConditions[%d]", &hook, &condition)
		switch {
		case found == 0 || hook >= len(hooks):
			continue
		case found == 2 && condition < len(hooks[hook].MatchConditions):
			r.conditions[hooks[hook].MatchConditions[condition].Expression] = true
		default:
			r.entries[hooks[hook].Name] = fmt.Errorf("the API server refuses the policy's webhook entry: %s: %s",
				cause.Field, cause.Message)
		}
		log.FromContext(ctx).Info("leaving out what the API server refuses", "entry", hooks[hook].Name, "field",
			cause.Field, "cause", cause.Message)
		recorded = true
	}
	return recorded
}
