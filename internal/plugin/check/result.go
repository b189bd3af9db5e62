package check

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/belay-k8s/belay/internal/lock"
	"github.com/belay-k8s/belay/internal/plugin/bundle"
	"github.com/belay-k8s/belay/internal/plugin/kube"
	"github.com/belay-k8s/belay/internal/plugin/plan"
	"github.com/belay-k8s/belay/internal/plugin/simulate"
)

// An admissionResult collects what the API server and the checks in process say to a request.
type admissionResult struct {
	// admitted is the object as it would be stored. It is nil until a dry run or a local mutation has produced it.
	admitted map[string]any
	// mutatedLocally says that admitted has changes which the server may not have made.
	mutatedLocally bool
	// unmutated and old are the two objects that admission first sees. They are nil until checker.merge has run.
	unmutated, old map[string]any
	mergeFailed    bool

	// stored is the object in the cluster, if it existed and was read. unreadable is why it could not be.
	stored        map[string]any
	unreadable    error
	storedIsKnown bool
	existed       bool
	deleted       bool
	// related is the object that a hook replaces, whose values a message may quote.
	related map[string]any

	refusals []refusal
	warnings []string
	// unchecked says which parts of the check could not be run, and why.
	unchecked []string
	by        bundle.CheckedBy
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

func (res *admissionResult) warn(warnings ...string) {
	res.warnings = simulate.AppendNew(res.warnings, warnings...)
}

func (res *admissionResult) notChecked(causes ...string) {
	res.unchecked = simulate.AppendNew(res.unchecked, causes...)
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

// reword says in each refusal what it is about. The format has a place for "would be refused: …".
func (res *admissionResult) reword(format string) {
	for i, r := range res.refusals {
		verdict := "would be refused: "
		if plan.OutcomeOf(r.cause) == bundle.Errored {
			verdict = "could not be checked: "
		}
		res.refusals[i].err = plan.Reword(r.err, fmt.Sprintf(format, verdict+withoutPodName(r.err.Error())))
	}
}

// failLocally records an error of a step in process that fails as the API server would, or could not read.
func (res *admissionResult) failLocally(err error) {
	cause := kube.CauseOf(err)
	if outcome := plan.OutcomeOf(cause); outcome == bundle.Errored || outcome == bundle.Forbidden {
		res.fail(err)
		return
	}
	res.refuseLocally(cause, plan.Explain(cause, err))
}

// settleUnchecked fails an object that was not fully checked in process, unless the user accepts that. After a dry run
// it only warns, since the API server has given its own verdict.
func (c *checker) settleUnchecked(res *admissionResult) {
	res.notChecked(c.Unchecked...)
	if len(res.unchecked) == 0 {
		return
	}
	if c.dryRuns() || c.inProcess.AllowUnseen || res.refused() {
		for _, cause := range res.unchecked {
			res.warn("not checked: " + cause)
		}
		return
	}
	cause := kube.NotPermitted
	if c.API == nil {
		cause = kube.NoAnswer
	}
	res.refuseUnchecked(cause,
		fmt.Errorf("not fully checked: %s. With --allow-unseen this is a warning", strings.Join(res.unchecked, "; ")))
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
	case res.deleted:
		return bundle.Deleted, nil
	case !res.existed:
		return bundle.Created, nil
	case res.unchanged():
		return bundle.Unchanged, nil
	}
	return bundle.Configured, nil
}

func (res *admissionResult) unchanged() bool {
	if res.admitted != nil && !res.mutatedLocally {
		return plan.FingerprintOf(res.admitted) == plan.FingerprintOf(res.stored)
	}
	proposed := res.admitted
	if proposed == nil {
		proposed = res.unmutated
	}
	// What is worked out here may have an empty value where the API server has none.
	return proposed != nil && res.old != nil && len(lock.Lock{}.Changes(res.old, proposed)) == 0
}
