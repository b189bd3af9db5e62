// Package check tells what a cluster will say to a bundle, by dry runs on its API server. A dry run sees nothing else
// of the bundle. So the check swaps what the bundle has yet to create for stand-ins that exist, and runs in process
// the schemas, policies, locks and Pod Security that the bundle changes. Package local is for users who cannot dry-run.
package check

import (
	"context"
	"sync"

	authenticationv1 "k8s.io/api/authentication/v1"
	psa "k8s.io/pod-security-admission/policy"

	"github.com/belay-k8s/belay/api/v1alpha1"
	"github.com/belay-k8s/belay/internal/jsonvalue"
	"github.com/belay-k8s/belay/internal/plugin/bundle"
	"github.com/belay-k8s/belay/internal/plugin/kube"
	"github.com/belay-k8s/belay/internal/plugin/memo"
	"github.com/belay-k8s/belay/internal/plugin/plan"
	"github.com/belay-k8s/belay/internal/plugin/simulate"
)

// Options are the options of Run. pkg/bundle exports this type.
type Options struct {
	// SkipCreateOnly skips what Apply skips. Without it, a change to a locked object is Denied.
	SkipCreateOnly bool
	// ForceConflicts drops the warning about fields that another manager owns.
	ForceConflicts bool
}

// Run checks every item, and returns their results. The error is that of ctx.
func Run(ctx context.Context, p *plan.Plan, options Options) ([]bundle.Result, error) {
	c := &checker{Plan: p, options: options, warnOfConflicts: true}
	if err := c.run(ctx); err != nil {
		return nil, err
	}
	return p.Results(), nil
}

// BeforeApply checks every item as apply will write it: create-only objects that exist are skipped, and a conflict
// with another field manager is a refusal unless it is forced.
func BeforeApply(ctx context.Context, p *plan.Plan, forceConflicts bool) error {
	c := &checker{Plan: p, options: Options{SkipCreateOnly: true, ForceConflicts: forceConflicts}}
	return c.run(ctx)
}

// ForCapture checks every item, and calls onAccepted, from several goroutines, for each that admission accepts.
func ForCapture(ctx context.Context, p *plan.Plan, onAccepted func(*plan.Item, Accepted)) error {
	c := &checker{Plan: p, options: Options{ForceConflicts: true}, onAccepted: onAccepted}
	return c.run(ctx)
}

// Accepted is what admission made of an item that it accepts.
type Accepted struct {
	// Admitted is the object as it would be stored, or nil if the API server would not show it.
	Admitted map[string]any
	// Stored is the object in the cluster, if it exists and could be read.
	Stored map[string]any
	// Sent is the object of the dry run, with its stand-ins, or nil if there was no dry run.
	Sent   map[string]any
	SentTo kube.Ref
}

// checker is one check of one bundle.
type checker struct {
	*plan.Plan
	options Options
	// warnOfConflicts makes a conflict with another field manager a warning instead of a refusal.
	warnOfConflicts bool
	onAccepted      func(*plan.Item, Accepted)
	// affectsPolicies is set if the bundle has policies, exceptions, or objects that policies read.
	affectsPolicies bool
	// changedNamespaces holds, by name, a *namespace for each one that the bundle creates or relabels.
	changedNamespaces sync.Map

	// What has been read from the cluster.
	liveNamespaces    memo.Map[string, *namespace]
	standInCandidates memo.Map[struct{}, []*namespace]
	standIns          memo.Map[string, *namespace]
	permissions       memo.Map[permission, bool]
	user              memo.Map[struct{}, authenticationv1.UserInfo]
	judges            memo.Map[clusterState, *simulate.Judge]
	podSecurity       memo.Map[struct{}, psa.Evaluator]
}

var text = jsonvalue.At[string]

func (c *checker) run(ctx context.Context) error {
	c.affectsPolicies = c.hasPolicyOrInput(ctx)
	done := c.StartStep("checking")
	for _, stage := range c.Stages(checkRank) {
		plan.ForEach(ctx, stage, func(it *plan.Item) {
			c.check(ctx, it)
			done()
		})
	}
	c.checkAllocations()
	c.checkCRDNames(ctx)
	c.warnOfUncalledWebhooks(ctx)
	c.warnOfUnseenPolicies(ctx)
	return ctx.Err()
}

// checkRank orders the check, so that an object is checked after those whose results it depends on.
func checkRank(it *plan.Item) int {
	switch {
	case it.Is(plan.KindCRD) && it.DefinedKind().Group == v1alpha1.GroupVersion.Group:
		return 0
	case it.Is(plan.PolicyKinds...):
		return 1
	case it.Is(plan.KindNamespace, plan.KindCRD):
		return 2
	case it.Is(plan.KindServiceAccount, plan.KindRole, plan.KindClusterRole, plan.KindPriorityClass,
		plan.KindRuntimeClass):
		return 3
	}
	return lastCheckRank
}

const (
	// firstJudgedRank is the first rank that the bundle's policies apply to. Lower ranks set those policies up.
	firstJudgedRank = 2
	lastCheckRank   = 4
)

func (c *checker) check(ctx context.Context, it *plan.Item) {
	req := requestFor(it)
	req.create = it.GetName() == ""
	if c.options.SkipCreateOnly && it.CreateOnly() && !req.create {
		req.create = true
		// An error is ignored: a user who may create but not read learns from the dry run that the object exists.
		if stored, _ := c.stored(ctx, it); stored != nil {
			it.SkipAsCreateOnly()
			return
		}
	}
	res := c.admit(ctx, req)
	if req.create && res.existed {
		it.SkipAsCreateOnly()
		return
	}
	if res.refused() && checkRank(it) < lastCheckRank {
		// The checks of later ranks need to know whether this object exists.
		stored, err := c.stored(ctx, it)
		res.existed = stored != nil || err != nil
	}
	it.Absent = !res.existed
	it.Stored = plan.FingerprintOf(res.stored)
	if it.Is(plan.KindNamespace) {
		c.recordNamespace(it, res)
	}
	c.checkPod(ctx, it, res)
	c.checkClaims(ctx, it, res)

	outcome, err := res.verdict()
	it.SetOutcome(outcome, res.by, err, res.stored, res.admitted)
	it.Warn(res.warnings, res.stored, res.admitted)
	if outcome.OK() && c.onAccepted != nil {
		accepted := Accepted{Admitted: res.admitted, Stored: res.stored, Sent: res.sent.object, SentTo: res.sent.ref}
		if res.by == bundle.ByLocal {
			accepted.Admitted = res.proposed(req)
		}
		c.onAccepted(it, accepted)
	}
}

// stored returns the item as the cluster has it, or nil.
func (c *checker) stored(ctx context.Context, it *plan.Item) (map[string]any, error) {
	if it.Ref.Name == "" || c.Creates(plan.KindNamespace, "", it.Ref.Namespace) {
		return nil, nil
	}
	if it.Served {
		return c.API.Get(ctx, it.Ref)
	}
	return c.storedInOtherVersion(ctx, it)
}

type permission struct {
	verb string
	ref  kube.Ref
}

// can reports whether the user may use a verb on an object. To save requests it asks first, and only once, about the
// whole collection.
func (c *checker) can(ctx context.Context, verb string, ref kube.Ref) (bool, error) {
	collection := ref
	collection.Name = ""
	allowed, err := c.permissions.Get(permission{verb, collection}, func() (bool, error) {
		return c.API.Can(ctx, verb, collection)
	})
	if allowed || err != nil || ref.Name == "" {
		return allowed, err
	}
	return c.API.Can(ctx, verb, ref)
}
