package check

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belay-k8s/belay/internal/plugin/bundle"
	"github.com/belay-k8s/belay/internal/plugin/kube"
	"github.com/belay-k8s/belay/internal/plugin/plan"
	"github.com/belay-k8s/belay/internal/policy/defaults"
)

// A request is one write that admission is asked about: of an item, or of a Pod or claim from its template.
type request struct {
	item   *plan.Item
	ref    kube.Ref
	object map[string]any
	// create is set for a plain create, and not for a server-side apply.
	create bool
	// fromTemplate is set if object is the item's Pod or claim.
	fromTemplate bool
}

func requestFor(it *plan.Item) request { return request{item: it, ref: it.Ref, object: it.Object} }

func (req request) isPod() bool { return req.ref.Resource == podsResource }

// An admissionResult collects what the API server and the checks in process say to a request.
type admissionResult struct {
	// admitted is the object as it would be stored. It is nil until a dry run or a local mutation has produced it.
	admitted map[string]any
	// mutatedLocally says that admitted has changes which the server may not have made.
	mutatedLocally bool
	// stored is the object in the cluster, if it existed and was read.
	stored  map[string]any
	existed bool

	refusals []refusal
	warnings []string
	by       bundle.CheckedBy
	// swaps describe the stand-ins of the dry run, for messages. standIn is the stand-in namespace, if there was one.
	swaps   []string
	standIn *namespace
	// sent is the request as the server saw it.
	sent request
}

type refusal struct {
	cause kube.Cause
	err   error
}

// admit asks the API server, and then checks in process what the server cannot know before the bundle is applied.
func (c *checker) admit(ctx context.Context, req request) *admissionResult {
	res := c.askServer(ctx, req)
	c.judgeLocally(ctx, req, res)
	return res
}

// judgeLocally goes in the API server's order: mutation, the schema, then validation.
func (c *checker) judgeLocally(ctx context.Context, req request, res *admissionResult) {
	schema := c.schemaFor(ctx, req, res)
	policies := c.judgeFor(ctx, req, res)
	if policies != nil {
		res.mutate(ctx, policies, req)
	}
	if schema != nil {
		res.validateSchema(ctx, schema, req)
	}
	if policies != nil {
		c.validate(ctx, policies, req, res)
	}
	c.judgeLock(ctx, req, res)
	c.judgePodSecurity(ctx, req, res)
}

func (res *admissionResult) refused() bool { return len(res.refusals) > 0 }

func (res *admissionResult) refusedFor(causes ...kube.Cause) bool {
	return slices.ContainsFunc(res.refusals, func(r refusal) bool { return slices.Contains(causes, r.cause) })
}

// reachedAdmission is false if the object would fail before any policy saw it.
func (res *admissionResult) reachedAdmission() bool {
	return !res.refusedFor(kube.NoAnswer, kube.NotPermitted, kube.NotValid, kube.Missing)
}

// fail records the error of a request to the API server.
func (res *admissionResult) fail(err error) {
	cause := kube.CauseOf(err)
	if outcome := plan.OutcomeOf(cause); outcome == bundle.Errored || outcome == bundle.Forbidden {
		res.by = bundle.ByNone
	}
	err = plan.Explain(cause, err)
	if len(res.swaps) > 0 && cause != kube.NotValid {
		err = fmt.Errorf("%w (checked with %s)", err, strings.Join(res.swaps, " and "))
	}
	if res.standIn != nil && cause == kube.DeniedByWebhook && !(refusal{cause, err}).byPolicy() {
		err = fmt.Errorf("%w\nif the rule is about that namespace, pick another with --stand-in-namespace", err)
	}
	res.refusals = append(res.refusals, refusal{cause, err})
}

// refuseLocally records a refusal by a check in process.
func (res *admissionResult) refuseLocally(cause kube.Cause, err error) {
	if !res.refused() || res.by == bundle.ByNone {
		res.by = bundle.ByLocal
	}
	res.refusals = append(res.refusals, refusal{cause, err})
}

// refuseUnchecked records why nothing could check the object.
func (res *admissionResult) refuseUnchecked(cause kube.Cause, err error) {
	res.by = bundle.ByNone
	res.refusals = append(res.refusals, refusal{cause, err})
}

// dropRefusals removes the refusals that the server will no longer give once the bundle is applied. The server stopped
// at them and never ran the rest of admission, so the verdict counts as local.
func (res *admissionResult) dropRefusals(obsolete func(refusal) bool) {
	if slices.ContainsFunc(res.refusals, obsolete) {
		res.refusals = slices.DeleteFunc(res.refusals, obsolete)
		res.by = bundle.ByLocal
	}
}

func causedBy(cause kube.Cause) func(refusal) bool {
	return func(r refusal) bool { return r.cause == cause }
}

func (res *admissionResult) verdict() (bundle.Outcome, error) {
	switch {
	case res.refused():
		outcome := bundle.Errored
		var errs []error
		for _, r := range res.refusals {
			if outcome == bundle.Errored {
				outcome = plan.OutcomeOf(r.cause)
			}
			errs = append(errs, r.err)
		}
		return outcome, errors.Join(errs...)
	case !res.existed:
		return bundle.Created, nil
	case res.admitted != nil && plan.FingerprintOf(res.admitted) == plan.FingerprintOf(res.stored):
		return bundle.Unchanged, nil
	}
	return bundle.Configured, nil
}

// readStored reads the stored object for a check in process, unless the dry run has shown whether there is one.
func (c *checker) readStored(ctx context.Context, req request, res *admissionResult) {
	if res.stored != nil || res.admitted != nil || req.create {
		return
	}
	stored, err := c.stored(ctx, req.item)
	if stored != nil {
		res.stored = stored
		res.existed = true
	}
	if err != nil && res.by == bundle.ByLocal {
		// Judging an update as a create would pass what a lock or a transition rule refuses.
		res.fail(fmt.Errorf("it has to be judged in process, and cannot be read: %w", err))
	}
}

// unmutated estimates the object as admission first sees it: applied to the stored one, if any, and with defaults.
func (req request) unmutated(stored map[string]any) map[string]any {
	object := req.object
	if stored != nil {
		object = overlay(stored, object)
	}
	if req.fromTemplate {
		return defaults.Apply(object)
	}
	return req.item.WithDefaults(object)
}

// proposed returns the object as it would be stored: as admission returned it, or else as we estimate it.
func (res *admissionResult) proposed(req request) map[string]any {
	if res.admitted != nil {
		return res.admitted
	}
	return req.unmutated(res.stored)
}

// overlay approximates a server-side apply: maps are merged, and lists are replaced.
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
