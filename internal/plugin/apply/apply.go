// Package apply writes a bundle that has passed its check to the cluster, in dependency order, and waits for it.
package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/belay-k8s/belay/internal/jsonvalue"
	"github.com/belay-k8s/belay/internal/plugin/bundle"
	"github.com/belay-k8s/belay/internal/plugin/check"
	"github.com/belay-k8s/belay/internal/plugin/kube"
	"github.com/belay-k8s/belay/internal/plugin/plan"
)

// Options are the options of Run. pkg/bundle exports this type.
type Options struct {
	// ForceConflicts takes over fields that another manager owns. Without it, such an object is Denied.
	ForceConflicts bool
	// OnlyNamespace makes an object in any namespace but the shared options' Namespace an *InputError.
	OnlyNamespace bool
	// Wait waits until every object is ready.
	Wait bool
	// Timeout bounds each wait: for CRDs, for Policies, and for readiness. The default is five minutes.
	Timeout time.Duration
}

// Run checks the whole bundle, and only if all of it passes applies it. The error is a *bundle.InputError, or joins the
// errors of the objects that failed, and then comes with the results.
func Run(ctx context.Context, p *plan.Plan, options Options) ([]bundle.Result, error) {
	for _, it := range p.Items {
		if namespace := it.Ref.Namespace; options.OnlyNamespace && namespace != "" && namespace != p.Options.Namespace {
			return nil, &bundle.InputError{
				Source: it.Original.Source,
				Err:    fmt.Errorf("%s is not in the namespace %q that was asked for", it.ID(), p.Options.Namespace),
			}
		}
	}
	if err := check.BeforeApply(ctx, p, options.ForceConflicts); err != nil {
		return nil, err
	}
	options.Timeout = cmp.Or(options.Timeout, 5*time.Minute)
	a := &applier{Plan: p, options: options, policyInputs: p.PolicyInputs()}
	a.run(ctx)

	errs := []error{ctx.Err()}
	for _, it := range p.Items {
		if it.Failed() && !errors.Is(it.Result.Err, errInterrupted) {
			errs = append(errs, fmt.Errorf("%s: %w", it.ID(), it.Result.Err))
		}
	}
	return p.Results(), errors.Join(errs...)
}

var errInterrupted = errors.New("not applied: interrupted; apply again to finish")

// applier is one apply of a bundle that has been checked.
type applier struct {
	*plan.Plan
	options      Options
	policyInputs *plan.PolicyInputs
}

// retryWindow is how long a refused write is tried again, since the API server's caches and the webhooks may not have
// seen the bundle's earlier writes yet. It is generous, as a write is seldom refused after its check has passed.
const retryWindow = 15 * time.Second

// blocksApply reports whether an item's check stops the apply. A failure only because a webhook does not support dry
// runs is let through, or the object could never be applied.
func blocksApply(it *plan.Item) bool {
	return it.Failed() && (it.Result.Outcome != bundle.Errored ||
		kube.CauseOf(it.Result.Err) != kube.WebhookBlocksDryRun)
}

func (a *applier) run(ctx context.Context) {
	stages := a.Stages(a.stageOf)
	if slices.ContainsFunc(a.Items, blocksApply) {
		holdBack(stages, bundle.Skipped, &bundle.SkipError{Reason: bundle.SkipHeldBack})
		return
	}
	done := a.StartStep("applying")
	for i, stage := range stages {
		for _, it := range stage {
			if it.Failed() {
				it.Warn([]string{"applied without a check: " + it.Result.Message})
			}
			if !it.Skipped() {
				it.SetOutcome(bundle.Errored, it.Result.CheckedBy, errInterrupted) // the write replaces this
			}
		}
		a.writeAll(ctx, stage, done)
		if !slices.ContainsFunc(stage, (*plan.Item).Failed) {
			a.awaitPrerequisites(ctx, stage)
		}
		switch {
		case ctx.Err() != nil:
			holdBack(stages[i+1:], bundle.Errored, errInterrupted)
			return
		case slices.ContainsFunc(stage, (*plan.Item).Failed):
			holdBack(stages[i+1:], bundle.Skipped, &bundle.SkipError{Reason: bundle.SkipHeldBack})
			return
		}
	}
	if a.options.Wait {
		a.await(ctx, "waiting for readiness", a.Items)
	}
}

// holdBack gives an outcome to the objects that passed their check and will not be written.
func holdBack(stages [][]*plan.Item, outcome bundle.Outcome, err error) {
	for _, it := range slices.Concat(stages...) {
		if !it.Failed() && !it.Skipped() {
			it.SetOutcome(outcome, it.Result.CheckedBy, err)
		}
	}
}

// writeAll writes a stage, and retries the refusals that may go away.
func (a *applier) writeAll(ctx context.Context, stage []*plan.Item, done func()) {
	pending := slices.DeleteFunc(slices.Clone(stage), (*plan.Item).Skipped)
	for range len(stage) - len(pending) {
		done()
	}
	var deadline time.Time
	_ = backoff(100*time.Millisecond).Until(ctx, true, true, func(context.Context) (bool, error) {
		plan.ForEach(ctx, pending, func(it *plan.Item) {
			// An interrupt does not cancel a write that has begun, so its result says what happened.
			a.write(context.WithoutCancel(ctx), it)
			if !it.Failed() {
				done()
			}
		})
		pending = slices.DeleteFunc(pending, func(it *plan.Item) bool {
			return !it.Failed() || !isRetriable(it.Result.Err)
		})
		if deadline.IsZero() {
			deadline = time.Now().Add(retryWindow)
		}
		return len(pending) == 0 || time.Now().After(deadline), nil
	})
}

// backoff returns pauses that double, up to two seconds.
func backoff(first time.Duration) wait.DelayFunc {
	return wait.Backoff{Duration: first, Factor: 2, Cap: 2 * time.Second, Steps: math.MaxInt}.DelayFunc()
}

func (a *applier) write(ctx context.Context, it *plan.Item) {
	answer, err := a.send(ctx, it)
	it.Warn(answer.Warnings, answer.Object)
	switch cause := kube.CauseOf(err); {
	case err == nil && answer.Created:
		it.Ref.Name = jsonvalue.At[string](answer.Object, "metadata", "name")
		it.Result.Name = it.Ref.Name
		it.SetOutcome(bundle.Created, bundle.ByServer, nil)
	case err == nil && plan.FingerprintOf(answer.Object) == it.Stored:
		it.SetOutcome(bundle.Unchanged, bundle.ByServer, nil)
	case err == nil:
		it.SetOutcome(bundle.Configured, bundle.ByServer, nil)
	case cause == kube.AlreadyExists && it.GetName() != "":
		it.SkipAsCreateOnly(bundle.ByServer)
	case cause == kube.NoAnswer && it.GetName() == "":
		it.SetOutcome(bundle.Errored, bundle.ByNone,
			fmt.Errorf("%w; it may have been created, so look before you apply again", err))
	case plan.OutcomeOf(cause) == bundle.Errored:
		it.SetOutcome(bundle.Errored, bundle.ByNone, err)
	default:
		it.SetOutcome(plan.OutcomeOf(cause), bundle.ByServer, plan.Explain(cause, err))
	}
}

func (a *applier) send(ctx context.Context, it *plan.Item) (kube.Answer, error) {
	write := kube.Write{Manager: a.Options.FieldManager, Force: a.options.ForceConflicts}
	if it.GetName() == "" || it.CreateOnly() {
		// Unlike an apply, a create cannot overwrite an object that another client has made since the check.
		return a.API.Create(ctx, it.Ref, it.Object, write)
	}
	return a.Apply(ctx, it, write)
}

// isRetriable reports whether a write was certainly refused, and perhaps only because a cache has not seen the bundle's
// earlier writes yet.
func isRetriable(err error) bool {
	return !slices.Contains([]kube.Cause{kube.NoAnswer, kube.FieldConflict, kube.AlreadyExists}, kube.CauseOf(err))
}
