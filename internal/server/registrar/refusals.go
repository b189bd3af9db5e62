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
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/belay-k8s/belay/internal/policy/entries"
	"github.com/belay-k8s/belay/internal/policy/screen"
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
	conditions map[string]bool // by expression
	// entries and screens are by the key of an unmerged entry.
	entries map[string]error
	screens map[string]*screen.Cause
	// room is how large a configuration is taken to fit, in bytes.
	room  int
	since time.Time
}

func (r *refusals) expire() {
	if time.Since(r.since) > refusalLifetime {
		*r = refusals{
			conditions: map[string]bool{}, entries: map[string]error{}, screens: map[string]*screen.Cause{},
			room: defaultRoom, since: time.Now(),
		}
	}
}

// ofScreen returns why one of a policy's screened webhooks is refused, or nil.
func (r *refusals) ofScreen(webhooks []entries.Webhook) *screen.Cause {
	for _, webhook := range webhooks {
		if cause := r.screens[webhook.Key]; cause != nil {
			return cause
		}
	}
	return nil
}

// without returns the entries without those that are refused.
func (r *refusals) without(all catalog.Entries) catalog.Entries {
	isRefused := func(entry entries.Entry) bool { return r.entries[entry.Key] != nil }
	if !slices.ContainsFunc(all.Unmerged(), isRefused) {
		return all
	}
	return all.With(slices.DeleteFunc(slices.Clone(all.Unmerged()), isRefused))
}

func (r *refusals) withoutConditions(hook webhook) webhook {
	hook.MatchConditions = slices.DeleteFunc(hook.MatchConditions,
		func(condition admissionregistrationv1.MatchCondition) bool { return r.conditions[condition.Expression] })
	return hook
}

// causesOf returns the fields that a rejection names, if it names any.
func causesOf(err error) []metav1.StatusCause {
	refusal, answered := errors.AsType[*apierrors.StatusError](err)
	if !answered || !apierrors.IsInvalid(err) || refusal.ErrStatus.Details == nil {
		return nil
	}
	return refusal.ErrStatus.Details.Causes
}

// A blamedCondition is a match condition that a rejection names, by its place.
type blamedCondition struct {
	hook, condition int
	message         string
}

func blamedConditions(err error, hooks []webhook) (blamed []blamedCondition) {
	for _, cause := range causesOf(err) {
		b := blamedCondition{message: cause.Message}
		found, _ := fmt.Sscanf(cause.Field, "webhooks[%d].matchConditions[%d]", &b.hook, &b.condition)
		if found == 2 && b.hook < len(hooks) && b.condition < len(hooks[b.hook].MatchConditions) {
			blamed = append(blamed, b)
		}
	}
	return blamed
}

// recordConditions notes the conditions of the layout's hooks that err blames, and reports whether there were any. It
// passes over screens, each of which may be that of many policies.
func (r *refusals) recordConditions(
	ctx context.Context, err error, layout catalog.Layout, hooks []webhook,
) (recorded bool) {
	for _, b := range blamedConditions(err, hooks) {
		if !layout[b.hook].IsScreened() {
			condition := hooks[b.hook].MatchConditions[b.condition]
			r.conditions[condition.Expression], recorded = true, true
			log.FromContext(ctx).Info("leaving out a condition that the API server refuses",
				"entry", hooks[b.hook].Name, "condition", condition.Name, "cause", b.message)
		}
	}
	return recorded
}

func (r *refusals) recordEntry(ctx context.Context, err error, entry entries.Entry) {
	r.entries[entry.Key] = fmt.Errorf("the API server refuses the policy's webhook entry: %w", err)
	log.FromContext(ctx).Info("leaving out an entry that the API server refuses", "policies", entry.Policies, "cause",
		err.Error())
}

// isRejection reports whether the API server has judged a write, and would judge it the same again.
func isRejection(err error) bool {
	status, answered := errors.AsType[*apierrors.StatusError](err)
	return answered && slices.Contains([]int32{
		http.StatusBadRequest, http.StatusForbidden, http.StatusUnprocessableEntity,
	}, status.ErrStatus.Code)
}

// suspects returns what may be the cause of a rejection: the entries that it names or, where a provider's own admission
// names none, those that are new.
func suspects(err error, sent catalog.Layout, isStored func(catalog.Entry) bool) (unmerged []entries.Entry) {
	named := sets.New[int]()
	for _, cause := range causesOf(err) {
		var hook int
		if found, _ := fmt.Sscanf(cause.Field, "webhooks[%d]", &hook); found == 1 {
			named.Insert(hook)
		}
	}
	for i, entry := range sent {
		if named.Has(i) || len(named) == 0 && !isStored(entry) {
			unmerged = append(unmerged, entry.Unmerged()...)
		}
	}
	return unmerged
}
