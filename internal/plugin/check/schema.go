package check

import (
	"context"
	"fmt"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/belay-k8s/belay/internal/plugin/bundle"
	"github.com/belay-k8s/belay/internal/plugin/kube"
	"github.com/belay-k8s/belay/internal/plugin/plan"
	"github.com/belay-k8s/belay/internal/plugin/simulate"
	"github.com/belay-k8s/belay/internal/plugin/simulate/crdschema"
)

// schemaFor returns the bundle's schema for a custom resource, if that is not the one that the server has.
func (c *checker) schemaFor(ctx context.Context, req request, res *admissionResult) *crdschema.Schema {
	d := req.item.CRD
	if d == nil || req.fromTemplate || res.refusedFor(kube.NoAnswer, kube.NotPermitted) {
		return nil
	}
	if req.item.Served && d.Result.Outcome != bundle.Configured && d.Result.Outcome != bundle.Created {
		return nil
	}
	schema, err := d.Schema(req.ref.Resource.Version)
	if err != nil {
		res.refuseUnchecked(kube.NotValid,
			fmt.Errorf("it cannot be checked until its CRD at %s is valid", d.Original.Source))
		return nil
	}
	res.dropRefusals(causedBy(kube.NotValid))
	c.readStored(ctx, req, res)
	if res.by == bundle.ByNone && !res.reachedAdmission() {
		return nil
	}
	return schema
}

func (res *admissionResult) validateSchema(ctx context.Context, schema *crdschema.Schema, req request) {
	_, errs := schema.Default(req.object)
	proposed, _ := schema.Default(res.proposed(req))
	var stored map[string]any
	if res.stored != nil {
		stored, _ = schema.Default(res.stored)
	}
	errs = append(errs, schema.Validate(ctx, proposed, stored)...)
	if len(errs) > 0 {
		res.refuseLocally(kube.NotValid, simulate.JoinErrors(errs))
		return
	}
	if !req.item.Served {
		// The bundle installs the CRD, so if this is a Policy, Belay is not there yet to refuse one that does not
		// compile.
		warnings, err := simulate.Vet(req.object)
		res.warnings = append(res.warnings, warnings...)
		if err != nil {
			res.refuseLocally(kube.NotValid, err)
		}
	}
}

// storedInOtherVersion finds a custom resource whose version the bundle's CRD adds.
func (c *checker) storedInOtherVersion(ctx context.Context, it *plan.Item) (map[string]any, error) {
	d := it.CRD
	if d.Absent {
		return nil, nil
	}
	for _, version := range d.Parsed.Spec.Versions {
		ref := it.Ref
		ref.Resource.Version = version.Name
		stored, err := c.API.Get(ctx, ref)
		switch conversion := d.Parsed.Spec.Conversion; {
		case err != nil:
			return nil, err
		case stored == nil:
			continue
		case conversion != nil && conversion.Strategy == apiextensionsv1.WebhookConverter:
			return stored, fmt.Errorf(
				"it exists as %s, which only its conversion webhook can convert: apply the CRD first", version.Name)
		}
		stored["apiVersion"] = it.GetAPIVersion()
		return stored, nil
	}
	return nil, nil
}
