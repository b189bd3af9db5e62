package simulate

import (
	"cmp"
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/belay-k8s/belay/internal/policy"
	"github.com/belay-k8s/belay/internal/policy/match"
)

// JudgeStored runs one of Policies on a stored object, as a background run does, but for the Judge's user. It
// returns false if the policy does not match the object, or cannot be run here.
func (j *Judge) JudgeStored(
	ctx context.Context, p *policy.Policy, resource schema.GroupVersionResource, object map[string]any,
	operation match.Operation,
) (result policy.Result, matched bool, err error) {
	from := j.belay
	if from.set.Policy(p.Name()) != p {
		from = j.nativeValidating
	}
	request := policy.NewStoredRequest(resource, object, operation, j.user)
	if j.bundle.byName[identify(object)] != nil {
		request.InReader = policy.AlreadyApplied
	}
	reads := &reading{Judge: j, ctx: ctx}
	result, matched, err = from.set.JudgeStored(ctx, p, request, reads.cluster(from))
	return result, matched && reads.unchecked(p, result) == "", cmp.Or(err, reads.failure)
}
