package registrar

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/belay-k8s/belay/internal/server/catalog"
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
	// room is how large a configuration is taken to fit, in bytes.
	room  int
	since time.Time
}

func (r *refusals) expire() {
	if time.Since(r.since) > refusalLifetime {
		*r = refusals{conditions: map[string]bool{}, entries: map[string]error{}, room: defaultRoom, since: time.Now()}
	}
}

func (r *refusals) isRefused(entry catalog.Entry) bool { return r.entries[nameOf(entry)] != nil }

func (r *refusals) withoutConditions(hook webhook) webhook {
	hook.MatchConditions = slices.DeleteFunc(hook.MatchConditions,
		func(condition admissionregistrationv1.MatchCondition) bool { return r.conditions[condition.Expression] })
	return hook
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

// isRejection reports whether the API server has judged a write, and would judge it the same again.
func isRejection(err error) bool {
	status, answered := errors.AsType[*apierrors.StatusError](err)
	return answered && slices.Contains([]int32{
		http.StatusBadRequest, http.StatusForbidden, http.StatusUnprocessableEntity,
	}, status.ErrStatus.Code)
}

// search is for a rejection that names no entry, as a provider's own admission may give. It finds the new entries to
// blame by dry runs of ever smaller parts, and reports whether there were any.
func (r *refusals) search(
	ctx context.Context, hooks []webhook, stored sets.Set[string], dryRun func(context.Context, []webhook) error,
) (found bool) {
	var accepted, added []webhook
	for _, hook := range hooks {
		if stored.Has(hook.Name) {
			accepted = append(accepted, hook)
		} else {
			added = append(added, hook)
		}
	}
	if len(added) == 0 || dryRun(ctx, accepted) != nil {
		return false // The cause lies elsewhere, as in a missing permission.
	}
	for parts := [][]webhook{added}; len(parts) > 0; {
		part := parts[0]
		parts = parts[1:]
		tried := slices.Concat(accepted, part)
		switch err := dryRun(ctx, tried); {
		case err == nil:
			accepted = tried
		case r.record(ctx, err, tried):
			return true // The rejection was hiding a fault that has a name.
		case !isRejection(err):
			return found
		case len(part) > 1:
			parts = append(parts, part[:len(part)/2], part[len(part)/2:])
		default:
			r.entries[part[0].Name] = fmt.Errorf("the API server refuses the policy's webhook entry: %w", err)
			log.FromContext(ctx).Info("leaving out what the API server refuses", "entry", part[0].Name, "cause",
				err.Error())
			found = true
		}
	}
	return found
}
