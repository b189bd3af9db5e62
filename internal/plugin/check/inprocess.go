package check

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/belay-k8s/belay/internal/jsonvalue"
	"github.com/belay-k8s/belay/internal/plugin/kube"
	"github.com/belay-k8s/belay/internal/plugin/plan"
	"github.com/belay-k8s/belay/internal/plugin/simulate"
)

// checkInProcess takes the place of a dry run. It does what the API server does to a request, apart from the policies,
// locks, schemas and Pod Security that judgeLocally runs.
func (c *checker) checkInProcess(ctx context.Context, req request, res *admissionResult) {
	if err := c.shapeFaults(ctx, req); err != nil {
		res.refuseLocally(kube.NotValid, err)
		return
	}
	if !req.fromTemplate {
		c.checkNamespaceExists(ctx, req, res)
		c.warnOfUnknownSchema(ctx, req.item, res)
	}
	if res.refused() || !c.merge(ctx, req, res) {
		return
	}
	if req.create && req.item.Hook != nil && !req.fromTemplate && !req.asNew {
		res.existed = c.isStored(ctx, req.item)
	}
	if req.isPod() && !res.existed {
		c.checkPodDependencies(ctx, req, res)
	}
}

// validateBuiltIn has the few rules of built-in kinds that are known here. They hold for the object after mutation.
func (c *checker) validateBuiltIn(req request, res *admissionResult, proposed map[string]any) {
	field := plan.StrategyField(proposed)
	has := func(object map[string]any) bool {
		return jsonvalue.At[any](object, "spec", field, "rollingUpdate") != nil
	}
	// An earlier manifest is replaced and not merged. But a default that it got has no owner, and so stays.
	defaultStays := !c.AppliedByBelay && simulate.IsManifest(res.stored) && has(res.old) && !has(res.stored)
	if field != "" && (has(proposed) || defaultStays) {
		res.refuseLocally(kube.NotValid,
			fmt.Errorf("spec.%s.rollingUpdate: Forbidden: may be set only with the type RollingUpdate", field))
	}
	if size := dataSize(req.item, proposed); size > corev1.MaxSecretSize {
		res.refuseLocally(kube.NotValid,
			fmt.Errorf("data: Too long: it has %d bytes, and may not have more than %d", size, corev1.MaxSecretSize))
	}
}

// shapeFaults returns what the API server refuses in a manifest before it looks at any other object.
func (c *checker) shapeFaults(ctx context.Context, req request) error {
	if req.fromTemplate {
		return validateTemplateMetadata(req.object)
	}
	if err := c.Schemas.Faults(ctx, req.object); err != nil {
		return err
	}
	if !req.create && !c.ClientSide {
		if err := simulate.ApplyFaults(req.object); err != nil {
			return err
		}
	}
	return validateMetadata(req.object, req.item.Kind)
}

func (c *checker) warnOfUnknownSchema(ctx context.Context, it *plan.Item, res *admissionResult) {
	switch knowsDefaults, knowsFields := c.Schemas.Knows(ctx, it.GroupVersionKind()); {
	case it.Kind.Guessed:
		res.warn(fmt.Sprintf("no CRD for %s was given, so it was judged as the resource %s, without a schema or "+
			"defaults", it.GetKind(), it.Ref.Resource.GroupResource()))
	case !knowsFields:
		res.warn(fmt.Sprintf("the schema and defaults of %s are not known here, so it was judged as written",
			it.GetKind()))
	case !knowsDefaults:
		res.warn(fmt.Sprintf("the defaults of %s are not known here, so it was judged as written", it.GetKind()))
	}
}
