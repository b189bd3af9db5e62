package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/belay-k8s/belay/internal/plugin/bundle"
	"github.com/belay-k8s/belay/internal/plugin/kube"
)

// readiness is how far an object has come. Its zero value is ready.
type readiness struct {
	// waiting is why it is not ready.
	waiting string
	// failure is set if no wait will mend that.
	failure bundle.Outcome
}

// awaitPrerequisites waits for those objects of a stage that take effect some time after they are written.
func (a *applier) awaitPrerequisites(ctx context.Context, stage []*item) {
	only := func(kind string) []*item {
		return slices.DeleteFunc(slices.Clone(stage), func(it *item) bool { return !it.is(kind) })
	}
	a.await(ctx, "waiting for CRDs", only(kindCRD))
	if rank := a.applyRank(); rank(stage[0]) == stagePolicies {
		a.await(ctx, "waiting for Policies", only(kindPolicy))
	}
}

// await polls items until each is ready, one has failed, or the time is up.
func (a *applier) await(ctx context.Context, step string, items []*item) {
	if len(items) == 0 {
		return
	}
	deadline := time.Now().Add(a.Timeout)
	states := map[*item]*readiness{}
	for _, it := range items {
		states[it] = &readiness{waiting: "it has not been read yet"}
	}
	pending := slices.Clone(items)
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		forEach(ctx, pending, func(it *item) {
			if state := a.poll(ctx, it); ctx.Err() == nil {
				*states[it] = state
			}
		})
		pending = slices.DeleteFunc(pending, func(it *item) bool { return states[it].waiting == "" })
		reason := ""
		switch {
		case len(pending) == 0:
			return
		case ctx.Err() != nil:
			reason = "applied, but the wait was interrupted"
		case slices.ContainsFunc(pending, func(it *item) bool { return states[it].failure != "" }):
			reason = "applied, but not ready when another object failed"
		case time.Now().After(deadline):
			reason = fmt.Sprintf("applied, but not ready after %s", a.Timeout)
		default:
			if a.options.Progress != nil {
				first := pending[0]
				a.options.Progress(fmt.Sprintf("%s (%s: %s)", step, bundle.IdentityOf(first.Unstructured), states[first].waiting), len(items)-len(pending), len(items))
			}
			select {
			case <-ctx.Done():
			case <-time.After(min(pause, time.Until(deadline))):
			}
			continue
		}
		for _, it := range pending {
			if state := states[it]; state.failure != "" {
				it.conclude(state.failure, bundle.ByServer, errors.New("applied, but "+state.waiting))
			} else {
				it.conclude(bundle.Errored, bundle.ByServer, fmt.Errorf("%s: %s", reason, state.waiting))
			}
		}
		return
	}
}

func (a *applier) poll(ctx context.Context, it *item) readiness {
	object, err := a.api.Get(ctx, it.ref)
	switch {
	case kube.CauseOf(err) == kube.NotPermitted && it.is(kindCRD):
		return a.isInDiscovery(ctx, it) // which anyone may read, and which lists only what is Established
	case kube.CauseOf(err) == kube.NotPermitted:
		return readiness{"you may not read it to wait for it: " + err.Error(), bundle.Forbidden}
	case err != nil:
		return readiness{waiting: err.Error()}
	case object == nil && it.is(kindJob):
		return readiness{} // it has finished, and its time to live is over
	case object == nil:
		return readiness{"it has been deleted", bundle.Errored}
	}
	return a.isReady(ctx, it, &unstructured.Unstructured{Object: object})
}

const kindJob = "Job.batch"

func (a *applier) isReady(ctx context.Context, it *item, object *unstructured.Unstructured) readiness {
	switch {
	case it.is(kindCRD):
		if names := conditionOf(object, "NamesAccepted"); names.Status == metav1.ConditionFalse {
			return readiness{fmt.Sprintf("it has a name conflict (%s): %s", names.Reason, names.Message), bundle.Invalid}
		}
		if object.GetDeletionTimestamp() != nil {
			return readiness{waiting: "it is being deleted"}
		}
		if established := conditionOf(object, "Established"); established.Status != metav1.ConditionTrue {
			return readiness{waiting: "it is not Established: " + established.Message}
		}
		return a.isInDiscovery(ctx, it)
	case it.is(kindPolicy):
		ready := conditionOf(object, "Ready")
		if ready.Status == metav1.ConditionTrue && ready.ObservedGeneration == object.GetGeneration() {
			return readiness{}
		}
		return readiness{waiting: "it is not Ready: " + ready.Message}
	case it.is(kindJob):
		// kstatus is content with a Job that has started.
		if failure := conditionOf(object, "Failed"); failure.Status == metav1.ConditionTrue {
			return readiness{"it has failed: " + failure.Message, bundle.Errored}
		}
		if suspended, _, _ := unstructured.NestedBool(object.Object, "spec", "suspend"); !suspended && conditionOf(object, "Complete").Status != metav1.ConditionTrue {
			return readiness{waiting: "it has not completed"}
		}
		return readiness{}
	}
	result, err := status.Compute(object)
	switch {
	case err != nil:
		return readiness{waiting: err.Error()}
	case result.Status == status.CurrentStatus:
		return readiness{}
	case result.Status == status.FailedStatus:
		return readiness{"it has failed: " + result.Message, bundle.Errored}
	}
	return readiness{waiting: cmp.Or(result.Message, string(result.Status))}
}

func (a *applier) isInDiscovery(ctx context.Context, it *item) readiness {
	d := a.definitions[definedKind(it)]
	if d == nil {
		return readiness{}
	}
	for _, kind := range d.kinds() {
		resources, err := a.api.Resources(ctx, kind.GroupVersion())
		if err != nil {
			return readiness{waiting: err.Error()}
		}
		if !slices.ContainsFunc(resources, func(r metav1.APIResource) bool { return r.Name == d.crd.Spec.Names.Plural }) {
			return readiness{waiting: fmt.Sprintf("discovery does not list it in %s", kind.GroupVersion())}
		}
	}
	return readiness{}
}

func conditionOf(object *unstructured.Unstructured, name string) metav1.Condition {
	var with struct {
		Status struct {
			Conditions []metav1.Condition `json:"conditions"`
		} `json:"status"`
	}
	if runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &with) == nil {
		if found := meta.FindStatusCondition(with.Status.Conditions, name); found != nil {
			return *found
		}
	}
	return metav1.Condition{Message: "its controller has not reported on it"}
}
