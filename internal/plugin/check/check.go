package check

import (
	"context"

	"github.com/belay-k8s/belay/api/v1alpha1"
	"github.com/belay-k8s/belay/internal/plugin/bundle"
	"github.com/belay-k8s/belay/internal/plugin/kube"
	"github.com/belay-k8s/belay/internal/plugin/memo"
)

// CheckOptions are the options of Check.
type CheckOptions struct {
	// SkipCreateOnly skips what Apply skips. Without it, a change to a locked object is Denied.
	SkipCreateOnly bool
	// ForceConflicts drops the warning about fields that another manager owns.
	ForceConflicts bool
}

// Check returns what the cluster would say to each object, in their order, once the
// bundle's own Namespaces, CRDs, policies and so on were in place. It writes nothing.
// Refusals are in the results. The error is an *InputError, or that of ctx.
func (c *Client) Check(ctx context.Context, objects []bundle.Object, options CheckOptions) ([]bundle.Result, error) {
	p, err := c.plan(ctx, objects)
	if err != nil {
		return nil, err
	}
	check := &checker{Client: c, plan: p, skipCreateOnly: options.SkipCreateOnly, conflicts: warnOfConflicts}
	if options.ForceConflicts {
		check.conflicts = forceConflicts
	}
	if err := check.run(ctx); err != nil {
		return nil, err
	}
	return resultsOf(p.items), nil
}

// conflictRule says what to make of a field that another manager owns.
type conflictRule int

const (
	refuseConflicts conflictRule = iota
	warnOfConflicts
	forceConflicts
)

// checker is one check of one bundle.
type checker struct {
	*Client
	*plan
	skipCreateOnly bool
	conflicts      conflictRule
	// accepted, if set, is given what admission made of each object that it accepts.
	accepted func(context.Context, *item, *hearing)

	namespaces
	podSecurity
	policies
	permissions memo.Map[permission, bool]
}

func (c *checker) run(ctx context.Context) error {
	c.bundled = c.bearsOnPolicies(ctx)
	done := c.counter("checking", len(c.items))
	for _, stage := range c.stages(checkRank) {
		forEach(ctx, stage, func(it *item) {
			c.check(ctx, it)
			done()
		})
	}
	c.checkAllocations()
	c.checkDefinitionNames(ctx)
	c.warnOfUnheardWebhooks(ctx)
	c.warnOfUnseenPolicies(ctx)
	return ctx.Err()
}

// checkRank puts first the objects whose results the check of others reads.
func checkRank(it *item) int {
	switch {
	case it.is(kindCRD) && definedKind(it).Group == v1alpha1.GroupVersion.Group:
		return 0
	case it.is(policyKinds...):
		return 1
	case it.is(kindNamespace, kindCRD):
		return 2
	case it.is(kindServiceAccount, kindRole, kindClusterRole, kindPriorityClass, kindRuntimeClass):
		return 3
	}
	return lastCheckRank
}

const (
	// firstJudgedRank is the first whose objects the bundle's policies judge.
	firstJudgedRank = 2
	lastCheckRank   = 4
)

func (c *checker) check(ctx context.Context, it *item) {
	s := submission{item: it, ref: it.ref, object: it.content(), create: it.GetName() == ""}
	if c.skipCreateOnly && it.createOnly() && !s.create {
		s.create = true
		// A user who may create but not read learns the same from the dry run.
		if stored, _ := c.stored(ctx, it); stored != nil {
			it.conclude(bundle.Skipped, bundle.ByServer, &bundle.SkipError{Reason: bundle.SkipCreateOnly})
			return
		}
	}
	h := c.hear(ctx, s)
	if s.create && h.existed {
		it.conclude(bundle.Skipped, bundle.ByServer, &bundle.SkipError{Reason: bundle.SkipCreateOnly})
		return
	}
	if h.refused() && checkRank(it) < lastCheckRank {
		// Those that depend on it need to know whether it is there.
		stored, err := c.stored(ctx, it)
		h.existed = stored != nil || err != nil
	}
	it.absent, it.stored = !h.existed, fingerprintOf(h.stored)
	if it.is(kindNamespace) {
		c.noteNamespace(it, h)
	}
	c.hearPod(ctx, it, h)
	c.hearClaims(ctx, it, h)

	outcome, err := h.verdict()
	it.conclude(outcome, h.by, err, h.stored, h.admitted)
	it.warn(h.warnings, h.stored, h.admitted)
	if outcome.OK() && c.accepted != nil {
		c.accepted(ctx, it, h)
	}
}

// stored returns the item as the cluster has it, or nil.
func (c *checker) stored(ctx context.Context, it *item) (map[string]any, error) {
	if it.ref.Name == "" || c.brings(kindNamespace, "", it.ref.Namespace) {
		return nil, nil
	}
	if it.served {
		return c.api.Get(ctx, it.ref)
	}
	return c.storedInOtherVersion(ctx, it)
}

type permission struct {
	verb string
	ref  kube.Ref
}

// can asks once for a whole collection, and about the one object only if it must.
func (c *checker) can(ctx context.Context, verb string, ref kube.Ref) (bool, error) {
	collection := ref
	collection.Name = ""
	allowed, err := c.permissions.Get(permission{verb, collection}, func() (bool, error) { return c.api.Can(ctx, verb, collection) })
	if allowed || err != nil || ref.Name == "" {
		return allowed, err
	}
	return c.api.Can(ctx, verb, ref)
}
