package check

import (
	"context"
	"errors"
	"reflect"
	"slices"

	"github.com/belay-k8s/belay/api/v1alpha1"
	"github.com/belay-k8s/belay/internal/plugin/bundle"
	"github.com/belay-k8s/belay/internal/plugin/kube"
)

// judgeLock runs an object's own lock where the server may not have got that far.
func (c *checker) judgeLock(ctx context.Context, s submission, h *hearing) {
	if h.by != bundle.ByLocal || s.derived || checkRank(s.item) < firstJudgedRank || !h.reachedAdmission() {
		return
	}
	// Where Belay is not installed, the annotations bind nobody.
	if kinds, err := c.resourcesOf(ctx, c.api, v1alpha1.GroupVersion); len(kinds) == 0 && err == nil {
		return
	}
	j, err := c.judgeOf(ctx, viewOf(s.item))
	if err != nil {
		h.fail(err)
		return
	}
	if c.readStored(ctx, s, h); !h.reachedAdmission() {
		return
	}
	proposed := h.proposed(s)
	decision, err := j.OwnLock(ctx, h.request(s, proposed))
	if err != nil {
		h.fail(err)
		return
	}
	if !reflect.DeepEqual(proposed, decision.Object) {
		h.admitted = decision.Object
	}
	h.warnings = slices.Concat(h.warnings, decision.Warnings, decision.Unchecked)
	if decision.Denial != "" {
		h.refuseLocally(kube.DeniedByWebhook, errors.New(decision.Denial))
	}
}
