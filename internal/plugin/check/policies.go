package check

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/belay-k8s/belay/api/v1alpha1"
	"github.com/belay-k8s/belay/internal/install"
	"github.com/belay-k8s/belay/internal/jsonvalue"
	"github.com/belay-k8s/belay/internal/plugin/bundle"
	"github.com/belay-k8s/belay/internal/plugin/kube"
	"github.com/belay-k8s/belay/internal/plugin/manifest"
	"github.com/belay-k8s/belay/internal/plugin/plan"
	"github.com/belay-k8s/belay/internal/plugin/simulate"
)

// hasPolicyOrInput reports whether the bundle has policies, or objects that the cluster's policies read. If it has
// neither, a dry run without stand-ins needs no policy to be run in process.
func (c *checker) hasPolicyOrInput(ctx context.Context) bool {
	if slices.ContainsFunc(c.Items, func(it *plan.Item) bool { return it.Is(plan.PolicyKinds...) }) {
		return true
	}
	if !slices.ContainsFunc(c.Items, func(it *plan.Item) bool { return !it.Unresolved }) {
		return false
	}
	inputs := c.PolicyInputs()
	for _, resource := range []schema.GroupVersionResource{
		v1alpha1.GroupVersion.WithResource("policies"),
		admissionv1.SchemeGroupVersion.WithResource("validatingadmissionpolicies"),
		admissionv1.SchemeGroupVersion.WithResource("validatingadmissionpolicybindings"),
	} {
		// a policy that cannot be read cannot be run here either
		list, _ := c.API.Get(ctx, kube.Ref{Resource: resource})
		for _, policy := range jsonvalue.At[[]any](list, "items") {
			fields, _ := policy.(map[string]any)
			inputs.Add(fields)
		}
	}
	return slices.ContainsFunc(c.Items, inputs.Contains)
}

// A clusterState is the cluster with none, some or all of the bundle applied.
type clusterState int

const (
	withoutBundle clusterState = iota
	// withoutNamespaces has all of the bundle but its Namespaces, and is the state in which those are checked.
	withoutNamespaces
	withBundle
)

func stateFor(it *plan.Item) clusterState {
	if checkRank(it) == firstJudgedRank {
		return withoutNamespaces
	}
	return withBundle
}

// byPolicy reports whether a refusal is from a native or a Belay policy, which can also be run in process.
func (r refusal) byPolicy() bool {
	return r.cause == kube.DeniedByNativePolicy ||
		r.cause == kube.DeniedByWebhook && strings.HasSuffix(kube.Webhook(r.err), install.PolicyEntrySuffix)
}

func (c *checker) judgeIn(ctx context.Context, state clusterState) (*simulate.Judge, error) {
	return c.judges.Get(state, func() (*simulate.Judge, error) {
		user, err := c.user.Get(struct{}{}, func() (authenticationv1.UserInfo, error) { return c.API.User(ctx) })
		if err != nil {
			return nil, err
		}
		return simulate.Open(ctx, c.API, simulate.Options{User: user, Bundle: c.objectsIn(state)})
	})
}

// objectsIn returns the bundle's objects that are applied in a state. Policies that failed their check never are.
func (c *checker) objectsIn(state clusterState) []map[string]any {
	var objects []map[string]any
	for _, it := range c.Items {
		switch {
		case state == withoutBundle, it.Unresolved, it.GetName() == "":
		case it.Is(plan.PolicyKinds...) && (it.Failed() || it.Skipped()):
		case !it.Is(plan.KindNamespace):
			objects = append(objects, it.Object)
		case state == withBundle && c.changedNamespace(it.GetName()) != nil:
			namespace := &unstructured.Unstructured{Object: manifest.WithoutServerSetMetadata(it.Object)}
			namespace.SetLabels(c.changedNamespace(it.GetName()).labels)
			objects = append(objects, namespace.Object)
		}
	}
	return objects
}

// judgeFor returns the Judge that runs policies on a request in process, or nil if the server's answer will still hold
// once the bundle is applied.
func (c *checker) judgeFor(ctx context.Context, req request, res *admissionResult) *simulate.Judge {
	if checkRank(req.item) < firstJudgedRank || !res.reachedAdmission() {
		return nil
	}
	if !c.affectsPolicies && len(res.swaps) == 0 && res.by != bundle.ByLocal &&
		c.changedNamespace(req.ref.Namespace) == nil {
		return nil
	}
	j, err := c.judgeIn(ctx, stateFor(req.item))
	if err != nil {
		res.fail(fmt.Errorf("reading the cluster's policies: %w", err))
		return nil
	}
	if j.Empty() {
		return nil
	}
	c.readStored(ctx, req, res)
	return j
}

func (res *admissionResult) forJudge(req request, object map[string]any) simulate.Request {
	return simulate.Request{Resource: req.ref.Resource, Object: object, Old: res.stored}
}

// mutate runs the mutations in process, unless the dry run's answer already has their changes: a mutation that appends
// to a list must not run twice.
func (res *admissionResult) mutate(ctx context.Context, j *simulate.Judge, req request) {
	unmutated := req.unmutated(res.stored)
	mutated, err := j.Mutate(ctx, res.forJudge(req, unmutated))
	if err == nil && mutated.Denial == "" && res.admitted != nil {
		if reflect.DeepEqual(unmutated, mutated.Object) || isSubset(mutated.Object, res.admitted) {
			return
		}
		mutated, err = j.Mutate(ctx, res.forJudge(req, res.admitted))
	}
	switch {
	case err != nil:
		res.fail(err)
	case mutated.Denial != "":
		if !slices.ContainsFunc(res.refusals, refusal.byPolicy) {
			res.refuseLocally(kube.DeniedByNativePolicy, errors.New(mutated.Denial))
		}
	case res.admitted != nil || !reflect.DeepEqual(unmutated, mutated.Object):
		res.admitted = mutated.Object
		res.mutatedLocally = true
		if res.by == bundle.ByServer && !res.refused() {
			res.by = bundle.ByLocal // the server has not seen what it will store
		}
	}
}

// isSubset reports whether whole has all the fields and list items of part, in any order. It ignores status.
func isSubset(part, whole any) bool {
	switch part := part.(type) {
	case map[string]any:
		fields, _ := whole.(map[string]any)
		for key, value := range part {
			if key != "status" && !isSubset(value, fields[key]) {
				return false
			}
		}
		return true
	case []any:
		items, _ := whole.([]any)
		return !slices.ContainsFunc(part, func(wanted any) bool {
			return !slices.ContainsFunc(items, func(item any) bool { return isSubset(wanted, item) })
		})
	}
	return part == nil || part == whole
}

// validate runs the validations in process. Their verdict replaces a policy's refusal on the server only if they could
// all be run, and either refuse too or are known to differ because of the bundle.
func (c *checker) validate(ctx context.Context, j *simulate.Judge, req request, res *admissionResult) {
	if !res.reachedAdmission() {
		return
	}
	decision, err := j.Validate(ctx, res.forJudge(req, res.proposed(req)))
	if err != nil {
		res.fail(err)
		return
	}
	for _, warning := range slices.Concat(decision.Warnings, decision.Unchecked) {
		if !slices.Contains(res.warnings, warning) {
			res.warnings = append(res.warnings, warning)
		}
	}
	i := slices.IndexFunc(res.refusals, refusal.byPolicy)
	if i >= 0 && decision.Denial != "" && len(res.swaps) == 0 &&
		strings.HasSuffix(res.refusals[i].err.Error(), decision.Denial) {
		return // the server has said the same
	}
	if i >= 0 && len(decision.Unchecked) == 0 &&
		(decision.Denial != "" && len(j.Unseen()) == 0 || c.reproducesDenial(ctx, res)) {
		res.dropRefusals(refusal.byPolicy)
	}
	if decision.Denial != "" && !slices.ContainsFunc(res.refusals, func(r refusal) bool {
		return strings.Contains(r.err.Error(), decision.Denial)
	}) {
		res.refuseLocally(kube.DeniedByNativePolicy, errors.New(decision.Denial))
	}
}

// reproducesDenial reports whether the cluster's current policies, run in process, also refuse what the server refused.
// Only then is a different verdict with the bundle known to be caused by the bundle.
func (c *checker) reproducesDenial(ctx context.Context, res *admissionResult) bool {
	j, err := c.judgeIn(ctx, withoutBundle)
	if err != nil || len(j.Unseen()) > 0 || res.sent.object == nil {
		return false
	}
	decision, err := j.Mutate(ctx, res.forJudge(res.sent, res.sent.unmutated(res.stored)))
	if err == nil && decision.Denial == "" {
		decision, err = j.Validate(ctx, res.forJudge(res.sent, decision.Object))
	}
	return err == nil && decision.Denial != ""
}

// warnOfUnseenPolicies is for a user who may not read the cluster's policies. It warns on each Namespace, CRD and
// policy of the bundle whose effect on other objects could therefore not be worked out.
func (c *checker) warnOfUnseenPolicies(ctx context.Context) {
	if !c.judges.Has(withBundle) {
		return
	}
	j, err := c.judgeIn(ctx, withBundle)
	if err != nil || len(j.Unseen()) == 0 {
		return
	}
	for _, it := range c.Items {
		if it.Is(plan.KindNamespace) && c.changedNamespace(it.GetName()) != nil || it.Is(plan.KindCRD) && it.Absent ||
			it.Is(plan.PolicyKinds...) {
			it.Warn([]string{
				"what depends on it was judged without what you may not read: " + strings.Join(j.Unseen(), "; "),
			})
		}
	}
}

// judgeLock runs an object's own lock in process, if the verdict is local and so the server may not have run it.
func (c *checker) judgeLock(ctx context.Context, req request, res *admissionResult) {
	if res.by != bundle.ByLocal || req.fromTemplate || checkRank(req.item) < firstJudgedRank ||
		!res.reachedAdmission() {
		return
	}
	// If Belay is not installed, nothing enforces a lock.
	if kinds, err := c.Resources(ctx, v1alpha1.GroupVersion); len(kinds) == 0 && err == nil {
		return
	}
	j, err := c.judgeIn(ctx, stateFor(req.item))
	if err != nil {
		res.fail(err)
		return
	}
	c.readStored(ctx, req, res)
	if !res.reachedAdmission() {
		return
	}
	proposed := res.proposed(req)
	decision, err := j.OwnLock(ctx, res.forJudge(req, proposed))
	if err != nil {
		res.fail(err)
		return
	}
	if !reflect.DeepEqual(proposed, decision.Object) {
		res.admitted = decision.Object
	}
	res.warnings = slices.Concat(res.warnings, decision.Warnings, decision.Unchecked)
	if decision.Denial != "" {
		res.refuseLocally(kube.DeniedByWebhook, errors.New(decision.Denial))
	}
}
