package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/belay-k8s/belay/internal/plugin/bundle"
	"github.com/belay-k8s/belay/internal/plugin/kube"
)

// ApplyOptions are the options of Apply.
type ApplyOptions struct {
	// ForceConflicts takes over fields that another manager owns. Without it, such an object is Denied.
	ForceConflicts bool
	// OnlyNamespace makes an object in any namespace but the Client's an *InputError.
	OnlyNamespace bool
	// Wait waits until every object is ready.
	Wait bool
	// Timeout bounds each wait: for CRDs, for Policies, and for readiness. The default is five minutes.
	Timeout time.Duration
}

// Apply checks the whole bundle, and only if all of it passes applies it, in dependency
// order. It is safe to run again after any failure.
//
// The results are in the objects' order. The error is nil if every object was applied or
// is create-only. Otherwise it is an *InputError, or joins the errors of the objects that failed.
func (c *Client) Apply(ctx context.Context, objects []bundle.Object, options ApplyOptions) ([]bundle.Result, error) {
	p, err := c.plan(ctx, objects)
	if err != nil {
		return nil, err
	}
	for _, it := range p.items {
		if namespace := it.ref.Namespace; options.OnlyNamespace && namespace != "" && namespace != c.options.Namespace {
			return nil, &bundle.InputError{Source: it.Source, Err: fmt.Errorf("%s is not in the namespace %q that was asked for", bundle.IdentityOf(it.Unstructured), c.options.Namespace)}
		}
	}
	check := &checker{Client: c, plan: p, skipCreateOnly: true, conflicts: refuseConflicts}
	if options.ForceConflicts {
		check.conflicts = forceConflicts
	}
	if err := check.run(ctx); err != nil {
		return nil, err
	}
	options.Timeout = cmp.Or(options.Timeout, 5*time.Minute)
	a := &applier{Client: c, plan: p, ApplyOptions: options}
	a.run(ctx)

	errs := []error{ctx.Err()}
	for _, it := range p.items {
		if !it.result.Outcome.OK() && !errors.Is(it.result.Err, errInterrupted) {
			errs = append(errs, fmt.Errorf("%s: %w", bundle.IdentityOf(it.Unstructured), it.result.Err))
		}
	}
	return resultsOf(p.items), errors.Join(errs...)
}

var errInterrupted = errors.New("not applied: interrupted; apply again to finish")

// applier is one apply of a bundle that has been checked.
type applier struct {
	*Client
	*plan
	ApplyOptions
}

// settleTime is for the API server's caches and the webhooks to see the bundle's earlier writes.
// It is generous, since it is spent only on a write that is refused after its check passed.
const settleTime = 15 * time.Second

func failed(it *item) bool { return !it.result.Outcome.OK() }

// blocks is true of a failed check, unless all that failed is a dry run that a webhook does not take.
func blocks(it *item) bool {
	return failed(it) && (it.result.Outcome != bundle.Errored || kube.CauseOf(it.result.Err) != kube.WebhookBlocksDryRun)
}

func (a *applier) run(ctx context.Context) {
	stages := a.stages(a.applyRank())
	if slices.ContainsFunc(a.items, blocks) {
		holdBack(stages, bundle.Skipped, &bundle.SkipError{Reason: bundle.SkipHeldBack})
		return
	}
	done := a.counter("applying", len(a.items))
	for i, stage := range stages {
		for _, it := range stage {
			if failed(it) {
				it.warn([]string{"applied without a check: " + it.result.Message})
			}
			if it.result.Outcome != bundle.Skipped {
				it.conclude(bundle.Errored, it.result.CheckedBy, errInterrupted) // until it is written
			}
		}
		a.writeAll(ctx, stage, done)
		if !slices.ContainsFunc(stage, failed) {
			a.awaitPrerequisites(ctx, stage)
		}
		switch {
		case ctx.Err() != nil:
			holdBack(stages[i+1:], bundle.Errored, errInterrupted)
			return
		case slices.ContainsFunc(stage, failed):
			holdBack(stages[i+1:], bundle.Skipped, &bundle.SkipError{Reason: bundle.SkipHeldBack})
			return
		}
	}
	if a.Wait {
		a.await(ctx, "waiting for readiness", a.items)
	}
}

// holdBack marks as unwritten the objects that passed their check.
func holdBack(stages [][]*item, outcome bundle.Outcome, err error) {
	for _, it := range slices.Concat(stages...) {
		if !failed(it) && it.result.Outcome != bundle.Skipped {
			it.conclude(outcome, it.result.CheckedBy, err)
		}
	}
}

// writeAll writes a stage, and for a while writes again what may have been refused too early.
func (a *applier) writeAll(ctx context.Context, stage []*item, done func()) {
	pending := slices.DeleteFunc(slices.Clone(stage), func(it *item) bool { return it.result.Outcome == bundle.Skipped })
	for range len(stage) - len(pending) {
		done()
	}
	var deadline time.Time
	for pause := 100 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		forEach(ctx, pending, func(it *item) {
			// A write under way is seen through, so that its result is true after an interrupt.
			if a.write(context.WithoutCancel(ctx), it); !failed(it) {
				done()
			}
		})
		pending = slices.DeleteFunc(pending, func(it *item) bool { return !failed(it) || !mayPass(it.result.Err) })
		if deadline.IsZero() {
			deadline = time.Now().Add(settleTime)
		}
		if len(pending) == 0 || time.Now().After(deadline) {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

func (a *applier) write(ctx context.Context, it *item) {
	answer, err := a.send(ctx, it)
	it.warn(answer.Warnings, answer.Object)
	switch cause := kube.CauseOf(err); {
	case err == nil && answer.Created:
		it.ref.Name = text(answer.Object, "metadata", "name")
		it.result.Name = it.ref.Name
		it.conclude(bundle.Created, bundle.ByServer, nil)
	case err == nil && fingerprintOf(answer.Object) == it.stored:
		it.conclude(bundle.Unchanged, bundle.ByServer, nil)
	case err == nil:
		it.conclude(bundle.Configured, bundle.ByServer, nil)
	case cause == kube.AlreadyExists && it.GetName() != "":
		it.conclude(bundle.Skipped, bundle.ByServer, &bundle.SkipError{Reason: bundle.SkipCreateOnly})
	case cause == kube.NoAnswer && it.GetName() == "":
		it.conclude(bundle.Errored, bundle.ByNone, fmt.Errorf("%w; it may have been created, so look before you apply again", err))
	case outcomeOf(cause) == bundle.Errored:
		it.conclude(bundle.Errored, bundle.ByNone, err)
	default:
		it.conclude(outcomeOf(cause), bundle.ByServer, explain(cause, err))
	}
}

func (a *applier) send(ctx context.Context, it *item) (kube.Answer, error) {
	write := kube.Write{Manager: a.options.FieldManager, Force: a.ForceConflicts}
	if it.GetName() == "" || it.createOnly() {
		// Only a create cannot overwrite what another client has made since the check.
		return a.api.Create(ctx, it.ref, it.content(), write)
	}
	return a.applyAs(ctx, it, write)
}

// mayPass is true of a sure refusal that could come from a cache that is behind the bundle's earlier writes.
func mayPass(err error) bool {
	return !slices.Contains([]kube.Cause{kube.NoAnswer, kube.FieldConflict, kube.AlreadyExists}, kube.CauseOf(err))
}
