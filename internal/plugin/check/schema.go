package check

import (
	"context"
	"fmt"

	"github.com/belay-k8s/belay/internal/plugin/bundle"
	"github.com/belay-k8s/belay/internal/plugin/kube"
	"github.com/belay-k8s/belay/internal/plugin/simulate"
)

// needsSchema reports whether an object has yet to be validated against its schema: because there was no dry
// run, or because the bundle's CRD is not the one that the server has.
func (c *checker) needsSchema(ctx context.Context, req request, res *admissionResult) bool {
	d := req.item.CRD
	if req.fromTemplate || req.delete || res.refusedFor(kube.NoAnswer, kube.NotPermitted) {
		return false
	}
	bundleChangesIt := d != nil && (!req.item.Served ||
		d.ExistsAt(req.step) && (d.Result.Outcome == bundle.Configured || d.Result.Outcome == bundle.Created))
	switch {
	case c.dryRuns() && !bundleChangesIt:
		return false
	case d != nil && c.Schemas.HasBrokenSchema(ctx, req.item.GroupVersionKind()):
		res.refuseUnchecked(kube.NotValid,
			fmt.Errorf("it cannot be checked until its CRD at %s is valid", d.Original.Source))
		return false
	case !c.dryRuns():
		return res.reachedAdmission()
	}
	res.dropRefusals(causedBy(kube.NotValid))
	if err := c.Schemas.Faults(ctx, req.object); err != nil {
		res.refuseLocally(kube.NotValid, err)
		return false
	}
	return true
}

func (c *checker) validateSchema(ctx context.Context, req request, res *admissionResult) {
	if !c.merge(ctx, req, res) {
		return
	}
	proposed, err := c.Schemas.Default(ctx, c.proposed(ctx, req, res))
	if err != nil {
		res.fail(err)
		return
	}
	if err := c.Schemas.SchemaFaults(ctx, proposed, res.old); err != nil {
		res.refuseLocally(kube.NotValid, err)
	}
	if res.sent.item == nil {
		c.validateBuiltIn(req, res, proposed)
		// If this is a Policy, Belay has not seen it. Faults has reported any error.
		warnings, _ := simulate.Vet(req.object)
		res.warn(warnings...)
	}
}
