package check

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/belay-k8s/belay/internal/plugin/bundle"
	"github.com/belay-k8s/belay/internal/plugin/kube"
	"github.com/belay-k8s/belay/internal/policy/defaults"
)

// submission is what is put before admission: an item, or the Pod that it would create.
type submission struct {
	item   *item
	ref    kube.Ref
	object map[string]any
	// create is a plain create, not a server-side apply.
	create bool
	// derived is the item's Pod.
	derived bool
}

func (s submission) isPod() bool { return s.ref.Resource == podsResource }

// hearing gathers what the API server and the local judges say to a submission.
type hearing struct {
	// admitted is the object as it would be stored. It is nil until a judge has produced one.
	admitted map[string]any
	// mutatedLocally says that admitted has changes which the server may not have made.
	mutatedLocally bool
	// stored is the object in the cluster, if it existed and was read.
	stored  map[string]any
	existed bool

	refusals []refusal
	warnings []string
	by       bundle.CheckedBy
	// swaps name the stand-ins that the server saw, and standIn is the namespace among them.
	swaps   []string
	standIn *namespace
	// sent is the submission as the server saw it.
	sent submission
}

type refusal struct {
	cause kube.Cause
	err   error
}

func outcomeOf(cause kube.Cause) bundle.Outcome {
	switch cause {
	case kube.NoAnswer, kube.WebhookUnreachable, kube.WebhookBlocksDryRun:
		return bundle.Errored
	case kube.NotPermitted:
		return bundle.Forbidden
	case kube.NotValid, kube.Missing, kube.AlreadyExists:
		return bundle.Invalid
	}
	return bundle.Denied
}

// hear asks the server, then lets local judges speak for what the server cannot know yet.
func (c *checker) hear(ctx context.Context, s submission) *hearing {
	h := c.askServer(ctx, s)
	c.judgeLocally(ctx, s, h)
	return h
}

// judgeLocally goes in the API server's order: mutation, the schema, then validation.
func (c *checker) judgeLocally(ctx context.Context, s submission, h *hearing) {
	schema := c.schemaFor(ctx, s, h)
	policies := c.judgeFor(ctx, s, h)
	if policies != nil {
		h.mutate(ctx, policies, s)
	}
	if schema != nil {
		h.validateSchema(ctx, schema, s)
	}
	if policies != nil {
		c.validate(ctx, policies, s, h)
	}
	c.judgeLock(ctx, s, h)
	c.judgePodSecurity(ctx, s, h)
}

func (h *hearing) refused() bool { return len(h.refusals) > 0 }

func (h *hearing) refusedFor(causes ...kube.Cause) bool {
	return slices.ContainsFunc(h.refusals, func(r refusal) bool { return slices.Contains(causes, r.cause) })
}

// reachedAdmission is false if the object would fail before any policy saw it.
func (h *hearing) reachedAdmission() bool {
	return !h.refusedFor(kube.NoAnswer, kube.NotPermitted, kube.NotValid, kube.Missing)
}

// fail records a failed request.
func (h *hearing) fail(err error) {
	cause := kube.CauseOf(err)
	if outcome := outcomeOf(cause); outcome == bundle.Errored || outcome == bundle.Forbidden {
		h.by = bundle.ByNone
	}
	err = explain(cause, err)
	if len(h.swaps) > 0 && cause != kube.NotValid {
		err = fmt.Errorf("%w (checked with %s)", err, strings.Join(h.swaps, " and "))
	}
	if h.standIn != nil && cause == kube.DeniedByWebhook && !(refusal{cause, err}).byPolicy() {
		err = fmt.Errorf("%w\nif the rule is about that namespace, pick another with --stand-in-namespace", err)
	}
	h.refusals = append(h.refusals, refusal{cause, err})
}

// applyPreamble is the plumbing with which server-side apply starts its account of a bad field.
var applyPreamble = regexp.MustCompile(`^failed to (create typed patch|convert new) object \(.*?\)( to proper version: .*?, Kind=\w+)?: (errors:\n +)?`)

// explain adds the way out to the server's messages that lack one, and shortens others.
func explain(cause kube.Cause, err error) error {
	switch cause {
	case kube.WebhookBlocksDryRun:
		return fmt.Errorf("%w, so the object cannot be checked: that webhook's sideEffects must be None or NoneOnDryRun", err)
	case kube.FieldConflict:
		return fmt.Errorf("%w\n--force-conflicts takes these fields over", err)
	case kube.NotValid:
		if preamble := applyPreamble.FindString(err.Error()); preamble != "" {
			return &rewordedError{strings.ReplaceAll(strings.TrimPrefix(err.Error(), preamble), "\n  ", "\n"), err}
		}
	case kube.Missing:
		return fmt.Errorf("%w: create it, or add it to the bundle", err)
	}
	return err
}

// refuseLocally records a local judge's refusal.
func (h *hearing) refuseLocally(cause kube.Cause, err error) {
	if !h.refused() || h.by == bundle.ByNone {
		h.by = bundle.ByLocal
	}
	h.refusals = append(h.refusals, refusal{cause, err})
}

// overrule drops the refusals that the server would not give once the bundle is in place.
// Whatever the server would have run after them has not been heard, so the verdict is local.
func (h *hearing) overrule(moot func(refusal) bool) {
	if slices.ContainsFunc(h.refusals, moot) {
		h.refusals = slices.DeleteFunc(h.refusals, moot)
		h.by = bundle.ByLocal
	}
}

func causedBy(cause kube.Cause) func(refusal) bool {
	return func(r refusal) bool { return r.cause == cause }
}

func (h *hearing) verdict() (bundle.Outcome, error) {
	switch {
	case h.refused():
		outcome := bundle.Errored
		var errs []error
		for _, r := range h.refusals {
			if outcome == bundle.Errored {
				outcome = outcomeOf(r.cause)
			}
			errs = append(errs, r.err)
		}
		return outcome, errors.Join(errs...)
	case !h.existed:
		return bundle.Created, nil
	case h.admitted != nil && fingerprintOf(h.admitted) == fingerprintOf(h.stored):
		return bundle.Unchanged, nil
	}
	return bundle.Configured, nil
}

// readStored reads the stored object for a local judge, where the dry run did not.
func (c *checker) readStored(ctx context.Context, s submission, h *hearing) {
	if h.stored != nil || h.admitted != nil || s.create {
		return
	}
	stored, err := c.stored(ctx, s.item)
	if stored != nil {
		h.stored, h.existed = stored, true
	}
	if err != nil && h.by == bundle.ByLocal {
		// Judging an update as a create would pass what a lock or a transition rule refuses.
		h.fail(fmt.Errorf("it has to be judged in process, and cannot be read: %w", err))
	}
}

// defaulted is the manifest as admission would first see it in a create.
func (s submission) defaulted() map[string]any {
	if d := s.item.definition; d != nil && !s.derived {
		if schema, err := d.schema(s.ref.Resource.Version); err == nil {
			object, _ := schema.Default(s.object)
			return object
		}
	}
	return defaults.Apply(s.object)
}

// proposed is the best account of the object that the hearing has: the server's, or else our own.
func (h *hearing) proposed(s submission) map[string]any {
	if h.admitted != nil {
		return h.admitted
	}
	if h.stored == nil {
		return s.defaulted()
	}
	s.object = overlay(h.stored, s.object)
	return s.defaulted()
}

// overlay comes close to a server-side apply: maps are merged, and lists are replaced.
func overlay(stored, declared map[string]any) map[string]any {
	merged := maps.Clone(stored)
	for key, value := range declared {
		below, wasMap := stored[key].(map[string]any)
		if above, isMap := value.(map[string]any); isMap && wasMap {
			value = overlay(below, above)
		}
		merged[key] = value
	}
	return merged
}
