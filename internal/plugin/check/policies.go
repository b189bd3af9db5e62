package check

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/belay-k8s/belay/internal/plugin/bundle"
	"github.com/belay-k8s/belay/internal/plugin/kube"
	"github.com/belay-k8s/belay/internal/plugin/memo"
	"github.com/belay-k8s/belay/internal/plugin/simulate"
)

// policies runs Belay's and native policies in process, where the server's answer
// is not the one that it will give once the bundle is in place.
type policies struct {
	user   memo.Map[struct{}, authenticationv1.UserInfo]
	judges memo.Map[view, *simulate.Judge]
	// bundled says that the bundle brings policies, exceptions, or objects that policies read.
	bundled bool
}

// view is a state of the cluster.
type view int

const (
	today view = iota
	// withPolicies has the bundle laid over the cluster, but for its Namespaces, which are yet to be checked.
	withPolicies
	withBundle
)

func viewOf(it *item) view {
	if checkRank(it) == firstJudgedRank {
		return withPolicies
	}
	return withBundle
}

const policyWebhookSuffix = ".policies.belay.dev"

// byPolicy is true of the refusals that a judge in process can give too.
func (r refusal) byPolicy() bool {
	return r.cause == kube.DeniedByNativePolicy ||
		r.cause == kube.DeniedByWebhook && strings.HasSuffix(kube.Webhook(r.err), policyWebhookSuffix)
}

func (c *checker) judgeOf(ctx context.Context, v view) (*simulate.Judge, error) {
	return c.judges.Get(v, func() (*simulate.Judge, error) {
		user, err := c.user.Get(struct{}{}, func() (authenticationv1.UserInfo, error) { return c.api.User(ctx) })
		if err != nil {
			return nil, err
		}
		return simulate.Live(ctx, c.config, simulate.Options{User: user, Bundle: c.overlay(v)})
	})
}

func (c *checker) overlay(v view) []map[string]any {
	var objects []map[string]any
	for _, it := range c.items {
		switch {
		case v == today, it.settled, it.GetName() == "":
		case it.is(policyKinds...) && (failed(it) || it.result.Outcome == bundle.Skipped):
		case !it.is(kindNamespace):
			objects = append(objects, it.content())
		case v == withBundle && c.changed(it.GetName()) != nil:
			namespace := &unstructured.Unstructured{Object: withoutMetadata(it.content())}
			namespace.SetLabels(c.changed(it.GetName()).labels)
			objects = append(objects, namespace.Object)
		}
	}
	return objects
}

// judgeFor returns the judge of a submission, or nil if the server has said it all.
func (c *checker) judgeFor(ctx context.Context, s submission, h *hearing) *simulate.Judge {
	if checkRank(s.item) < firstJudgedRank || !h.reachedAdmission() {
		return nil
	}
	if !c.bundled && len(h.swaps) == 0 && h.by != bundle.ByLocal && c.changed(s.ref.Namespace) == nil {
		return nil
	}
	j, err := c.judgeOf(ctx, viewOf(s.item))
	if err != nil {
		h.fail(fmt.Errorf("reading the cluster's policies: %w", err))
		return nil
	}
	if j.Empty() {
		return nil
	}
	c.readStored(ctx, s, h)
	return j
}

func (h *hearing) request(s submission, object map[string]any) simulate.Request {
	return simulate.Request{Resource: s.ref.Resource, Object: object, Old: h.stored}
}

// mutate makes the changes that the server has not made, and none of them a second time.
func (h *hearing) mutate(ctx context.Context, j *simulate.Judge, s submission) {
	unmutated := (&hearing{stored: h.stored}).proposed(s)
	mutated, err := j.Mutate(ctx, h.request(s, unmutated))
	if err == nil && mutated.Denial == "" && h.admitted != nil {
		if reflect.DeepEqual(unmutated, mutated.Object) || isWithin(mutated.Object, h.admitted) {
			return
		}
		mutated, err = j.Mutate(ctx, h.request(s, h.admitted))
	}
	switch {
	case err != nil:
		h.fail(err)
	case mutated.Denial != "":
		if !slices.ContainsFunc(h.refusals, refusal.byPolicy) {
			h.refuseLocally(kube.DeniedByNativePolicy, errors.New(mutated.Denial))
		}
	case h.admitted != nil || !reflect.DeepEqual(unmutated, mutated.Object):
		h.admitted, h.mutatedLocally = mutated.Object, true
		if h.by == bundle.ByServer && !h.refused() {
			h.by = bundle.ByLocal // the server has not seen what it will store
		}
	}
}

// isWithin reports whether whole has all that part has, in any order.
func isWithin(part, whole any) bool {
	switch part := part.(type) {
	case map[string]any:
		fields, _ := whole.(map[string]any)
		for key, value := range part {
			if key != "status" && !isWithin(value, fields[key]) {
				return false
			}
		}
		return true
	case []any:
		items, _ := whole.([]any)
		return !slices.ContainsFunc(part, func(wanted any) bool {
			return !slices.ContainsFunc(items, func(item any) bool { return isWithin(wanted, item) })
		})
	}
	return part == nil || part == whole
}

func (c *checker) validate(ctx context.Context, j *simulate.Judge, s submission, h *hearing) {
	if !h.reachedAdmission() {
		return
	}
	decision, err := j.Validate(ctx, h.request(s, h.proposed(s)))
	if err != nil {
		h.fail(err)
		return
	}
	for _, warning := range slices.Concat(decision.Warnings, decision.Unchecked) {
		if !slices.Contains(h.warnings, warning) {
			h.warnings = append(h.warnings, warning)
		}
	}
	i := slices.IndexFunc(h.refusals, refusal.byPolicy)
	if i >= 0 && decision.Denial != "" && len(h.swaps) == 0 && strings.HasSuffix(h.refusals[i].err.Error(), decision.Denial) {
		return // the server has said the same
	}
	if i >= 0 && len(decision.Unchecked) == 0 && (decision.Denial != "" && len(j.Unseen()) == 0 || c.explainsDenial(ctx, h)) {
		h.overrule(refusal.byPolicy)
	}
	if decision.Denial != "" && !slices.ContainsFunc(h.refusals, func(r refusal) bool { return strings.Contains(r.err.Error(), decision.Denial) }) {
		h.refuseLocally(kube.DeniedByNativePolicy, errors.New(decision.Denial))
	}
}

// explainsDenial reports whether today's policies, run here, refuse what the server
// refused. Only then is a different verdict known to be the bundle's doing.
func (c *checker) explainsDenial(ctx context.Context, h *hearing) bool {
	j, err := c.judgeOf(ctx, today)
	if err != nil || len(j.Unseen()) > 0 || h.sent.object == nil {
		return false
	}
	decision, err := j.Mutate(ctx, h.request(h.sent, (&hearing{stored: h.stored}).proposed(h.sent)))
	if err == nil && decision.Denial == "" {
		decision, err = j.Validate(ctx, h.request(h.sent, decision.Object))
	}
	return err == nil && decision.Denial != ""
}

// warnOfUnseenPolicies tells a user who may not read the cluster's policies, on the
// objects whose effect on others could therefore not be worked out.
func (c *checker) warnOfUnseenPolicies(ctx context.Context) {
	if !c.judges.Has(withBundle) {
		return
	}
	j, err := c.judgeOf(ctx, withBundle)
	if err != nil || len(j.Unseen()) == 0 {
		return
	}
	for _, it := range c.items {
		if it.is(kindNamespace) && c.changed(it.GetName()) != nil || it.is(kindCRD) && it.absent || it.is(policyKinds...) {
			it.warn([]string{"what depends on it was judged without what you may not read: " + strings.Join(j.Unseen(), "; ")})
		}
	}
}
