package audit

import (
	"context"
	"maps"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/flowcontrol"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/belay-k8s/belay/api/v1alpha1"
	"github.com/belay-k8s/belay/internal/server/catalog"
	"github.com/belay-k8s/belay/internal/server/mirror"
	"github.com/belay-k8s/belay/internal/server/status"
)

const writeTimeout = 30 * time.Second

// summaries are the result of one pass of the runner. They are immutable.
type summaries struct {
	byPolicy map[string]*summary
	// readFailureChanges is the count of readFailureChanged when the pass began.
	readFailureChanges int64
}

// A statusWriter writes the part of each Policy's status that background runs own. It has a goroutine of its own,
// so that a slow write does not hold up the runner.
type statusWriter struct {
	catalog   *catalog.Catalog
	results   *resultStore
	reporter  *reporter
	emergency *emergencySwitch
	// summaries are set by the runner, and readFailureChanged by the scanners.
	summaries          atomic.Pointer[summaries]
	readFailureChanged mirror.Signal

	gaps *flowcontrol.Backoff
	// correct holds the inputs with which each status was last found to be right.
	correct map[string]statusInputs
}

func (w *statusWriter) run(ctx context.Context) {
	w.gaps, w.correct = flowcontrol.NewBackOff(writeGap, maxWriteGap), map[string]statusInputs{}
	for ; ctx.Err() == nil; sleep(ctx, planEvery) {
		planned := w.summaries.Load()
		if planned == nil {
			continue
		}
		w.gaps.GC()
		maps.DeleteFunc(w.correct, func(name string, _ statusInputs) bool { return planned.byPolicy[name] == nil })
		reportFailures := w.reporter.failures()
		for name := range planned.byPolicy {
			in, ok := w.inputsOf(name, reportFailures[name])
			// Scanners remove their results when leadership ends.
			if ctx.Err() != nil {
				return
			}
			if ok && in != w.correct[name] && !w.gaps.IsInBackOffSinceUpdate(name, time.Now()) {
				w.sync(ctx, in)
			}
		}
	}
}

// inputsOf returns false while the status must stay as it is.
func (w *statusWriter) inputsOf(name string, reportFailure scanFailure) (statusInputs, bool) {
	stored, exists := w.catalog.Policies.Get("", name)
	if !exists {
		return statusInputs{}, false
	}
	in := statusInputs{stored: stored, heldBack: w.emergency.failure(), reportFailure: reportFailure}
	// The counts are read first, so that whatever has made them drop is known below.
	in.total, in.sample = w.results.ofPolicy(name)
	planned := w.summaries.Load()
	in.summary = planned.byPolicy[name]
	return in, in.summary != nil && in.policy.UID == stored.UID && in.policy.Generation == stored.Generation &&
		planned.readFailureChanges == w.readFailureChanged.Count()
}

func (w *statusWriter) sync(ctx context.Context, in statusInputs) {
	stored := in.stored
	have := v1alpha1.PolicyStatus{Background: stored.Status.Background}
	if scanned := meta.FindStatusCondition(stored.Status.Conditions, v1alpha1.ConditionScanned); scanned != nil {
		have.Conditions = []metav1.Condition{*scanned}
	}
	want := in.status(have.Conditions)
	if equality.Semantic.DeepEqual(have, want) {
		w.correct[stored.Name] = in
		return
	}
	writeCtx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	err := status.Apply(writeCtx, w.catalog.Clients.Dynamic, fieldManager, stored, want)
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return // The next pass has the newer Policy, or none.
	}
	delayNextWrite(w.gaps, stored.Name, err)
	if err != nil && ctx.Err() == nil {
		log.FromContext(ctx).Error(err, "could not write a Policy's status; retrying", "policy", stored.Name)
	}
}
