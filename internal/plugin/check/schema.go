package check

import (
	"context"
	"errors"
	"fmt"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/belay-k8s/belay/internal/plugin/bundle"
	"github.com/belay-k8s/belay/internal/plugin/kube"
	"github.com/belay-k8s/belay/internal/plugin/simulate"
	"github.com/belay-k8s/belay/internal/plugin/simulate/crdschema"
)

// schemaFor returns the bundle's schema for a custom resource, if that is not the one that the server has.
func (c *checker) schemaFor(ctx context.Context, s submission, h *hearing) *crdschema.Schema {
	d := s.item.definition
	if d == nil || s.derived || h.refusedFor(kube.NoAnswer, kube.NotPermitted) {
		return nil
	}
	if s.item.served && d.result.Outcome != bundle.Configured && d.result.Outcome != bundle.Created {
		return nil
	}
	schema, err := d.schema(s.ref.Resource.Version)
	if err != nil {
		h.by = bundle.ByNone
		h.refusals = append(h.refusals, refusal{kube.NotValid, fmt.Errorf("it cannot be checked until its CRD at %s is valid", d.Source)})
		return nil
	}
	h.overrule(causedBy(kube.NotValid))
	if c.readStored(ctx, s, h); h.by == bundle.ByNone && !h.reachedAdmission() {
		return nil
	}
	return schema
}

func (h *hearing) validateSchema(ctx context.Context, schema *crdschema.Schema, s submission) {
	_, errs := schema.Default(s.object)
	proposed, _ := schema.Default(h.proposed(s))
	var stored map[string]any
	if h.stored != nil {
		stored, _ = schema.Default(h.stored)
	}
	errs = append(errs, schema.Validate(ctx, proposed, stored)...)
	if len(errs) > 0 {
		h.refuseLocally(kube.NotValid, listed(errs))
		return
	}
	if !s.item.served {
		// Belay's server, which is not there yet either, will want a Policy to compile.
		warnings, err := simulate.Vet(s.object)
		if h.warnings = append(h.warnings, warnings...); err != nil {
			h.refuseLocally(kube.NotValid, err)
		}
	}
}

func listed(faults field.ErrorList) error {
	errs := make([]error, len(faults))
	for i, fault := range faults {
		errs[i] = fault
	}
	return errors.Join(errs...)
}

// storedInOtherVersion finds a custom resource whose version the bundle's CRD adds.
func (c *checker) storedInOtherVersion(ctx context.Context, it *item) (map[string]any, error) {
	d := it.definition
	if d.absent {
		return nil, nil
	}
	for _, version := range d.crd.Spec.Versions {
		ref := it.ref
		ref.Resource.Version = version.Name
		stored, err := c.api.Get(ctx, ref)
		switch conversion := d.crd.Spec.Conversion; {
		case err != nil:
			return nil, err
		case stored == nil:
			continue
		case conversion != nil && conversion.Strategy == apiextensionsv1.WebhookConverter:
			return stored, fmt.Errorf("it exists as %s, which only its conversion webhook can convert: apply the CRD first", version.Name)
		}
		stored["apiVersion"] = it.GetAPIVersion()
		return stored, nil
	}
	return nil, nil
}
