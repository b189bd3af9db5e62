package check

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/belay-k8s/belay/internal/plugin/bundle"
	"github.com/belay-k8s/belay/internal/plugin/kube"
	"github.com/belay-k8s/belay/internal/plugin/plan"
)

// checkHelmsPart adds to an item's result what Helm does besides writing it: its own refusals, and a hook's deletions.
func (c *checker) checkHelmsPart(ctx context.Context, req request, res *admissionResult) {
	it := req.item
	if it.Refusal != nil && c.onAccepted == nil { // Capture asks only what admission does.
		res.refusals = []refusal{{kube.DeniedByPlugin, it.Refusal}} // Helm sends no request.
		res.by = bundle.ByLocal
	}
	if it.Hook == nil {
		return
	}
	runsTwice := len(it.Spans) > 1 && !it.DeletedLater && it.GetName() != ""
	if req.create && (res.existed || runsTwice) {
		res.refuseLocally(kube.AlreadyExists, errors.New("it exists by then, so Helm cannot create it: add "+
			"before-hook-creation to its helm.sh/hook-delete-policy"))
	}
	if it.DeletesStored && !it.Absent {
		res.includeDeletion(c.admitDeletion(ctx, it), "Helm deletes the stored hook first")
	}
	if it.DeletedLater && !res.refused() {
		// It is not stored yet, so no dry run can delete it.
		written := c.proposed(ctx, req, res)
		deletion := &admissionResult{by: bundle.ByLocal, stored: written, old: written, existed: true}
		c.judgeLocally(ctx, deletionOf(it), deletion)
		res.includeDeletion(deletion, "Helm deletes the hook once it has run")
	}
}

func deletionOf(it *plan.Item) request {
	return request{item: it, ref: it.Ref, step: it.Step, delete: true}
}

// admitDeletion runs the pipeline on the deletion of an item's stored object.
func (c *checker) admitDeletion(ctx context.Context, it *plan.Item) *admissionResult {
	req := deletionOf(it)
	res := &admissionResult{by: c.reader(), deleted: true}
	c.readStored(ctx, req, res)
	res.old = res.stored
	if c.dryRuns() && it.Served {
		answer, err := c.API.DryRunDelete(ctx, it.Ref)
		res.sent = req
		res.warn(answer.Warnings...)
		if err != nil && kube.CauseOf(err) != kube.Missing {
			res.fail(err)
		}
	}
	if res.stored != nil {
		c.judgeLocally(ctx, req, res)
	} else {
		c.reportUnreadable(res)
	}
	if it.Delete {
		res.reword("the chart no longer has it, and its deletion %s")
	}
	return res
}

func (res *admissionResult) includeDeletion(deletion *admissionResult, when string) {
	deletion.reword(when + ", and that %s")
	if deletion.refused() && !res.refused() {
		res.by = deletion.by
	}
	res.refusals = slices.Concat(res.refusals, deletion.refusals)
	res.warn(deletion.warnings...)
	res.notChecked(deletion.unchecked...)
	if res.stored == nil {
		res.related = deletion.stored
	}
}

// skipUnwritten gives the outcome Skipped to what Helm leaves alone. What the check found becomes a warning, if it will
// matter later. Capture shows those objects as they are.
func (c *checker) skipUnwritten() {
	for _, it := range c.Items {
		if it.NotWritten == "" || c.onAccepted != nil {
			continue
		}
		switch outcome := it.Result.Outcome; {
		case it.Delete:
		case it.NeverRuns:
			it.Result.Warnings = []string{}
		case it.Hook != nil && it.Failed():
			it.Warn([]string{fmt.Sprintf("when it runs, its outcome will be %s: %s", outcome, it.Result.Message)})
		case it.Hook != nil, outcome == bundle.Unchanged:
		case it.Absent:
			it.Result.Warnings = []string{"the cluster lacks this CRD, and will after the upgrade: apply it yourself"}
		case outcome == bundle.Forbidden, outcome == bundle.Errored:
			it.Result.Warnings = []string{"it was not compared with the cluster's CRD: " + it.Result.Message}
		default:
			it.Result.Warnings = []string{"the cluster's CRD differs, and will after the upgrade: apply it yourself"}
		}
		it.SetOutcome(bundle.Skipped, bundle.ByLocal,
			plan.Reword(&bundle.SkipError{Reason: bundle.SkipByHelm}, it.NotWritten))
	}
}
