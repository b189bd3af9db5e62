package audit

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/maphash"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/belay-k8s/belay/internal/jsonvalue"
	"github.com/belay-k8s/belay/internal/policy"
)

var hashSeed = maphash.MakeSeed()

// A patcher runs the policies that write to one source's objects. It is for its scanner's goroutine.
type patcher struct {
	source  *source
	stream  stream
	limiter flowcontrol.RateLimiter

	histories map[cache.ObjectName]*history
	retries   map[cache.ObjectName]*retry
	// denied holds, by policy, the last patch that Belay had no permission for.
	denied   map[string]authorizationv1.ResourceAttributes
	nextAsks time.Time
	// writing is all the time spent so far in waiting for writes.
	writing time.Duration
}

// A history is what it takes to keep writes from causing more writes.
type history struct {
	// version is the last that was judged or written.
	version string
	// content stands for all but the status.
	content uint64
	stamps  map[string]stamp
	// rewrites outlive a change of content, which is what they count.
	rewrites rewrites
}

// A stamp is a policy's last result.time for an object. It is used again while nothing but the status
// has changed: a controller that answers each patch with a write of status would keep a loop going.
type stamp struct {
	run     int64
	finding uint64
	time    time.Time
}

// hasSeen reports whether this version of an object, or a later one, was judged or was Belay's own write.
// Each write names the version before it, so no one else's lies between.
func (p *patcher) hasSeen(object *unstructured.Unstructured) bool {
	past := p.histories[cache.MetaObjectToName(object)]
	if past == nil {
		return false
	}
	order, err := resourceversion.CompareResourceVersion(object.GetResourceVersion(), past.version)
	return err == nil && order <= 0 || object.GetResourceVersion() == past.version
}

func (p *patcher) drop(name cache.ObjectName) {
	delete(p.histories, name)
	delete(p.retries, name)
}

func (p *patcher) forget(gone func(cache.ObjectName) bool) {
	for name := range p.histories {
		if gone(name) {
			p.drop(name)
		}
	}
}

// A review is one visit to an object.
type review struct {
	*patcher
	// object is as the last write left it.
	object  *unstructured.Unstructured
	decode  func([]byte) (*unstructured.Unstructured, error)
	history *history
	// attempt counts the visits just before this one that had to be repeated, and again is set if this one must.
	attempt int
	again   bool
}

// review judges and patches an object, policy by policy. Each sees what those before it wrote: one that is
// not due runs too if such a write changes its finding, since no event of the watch will bring that.
func (p *patcher) review(
	ctx context.Context, object *unstructured.Unstructured, jobs, due []*job, decode func([]byte) (*unstructured.Unstructured, error),
) (ran []*job, verdicts []verdict) {
	name := cache.MetaObjectToName(object)
	r := &review{patcher: p, object: object, decode: decode, history: p.histories[name]}
	if r.history == nil {
		r.history = &history{}
	}
	if content := contentOf(object); r.history.stamps == nil || r.history.content != content {
		r.history = &history{content: content, stamps: map[string]stamp{}, rewrites: r.history.rewrites}
	}
	if pending := p.retries[name]; pending != nil {
		r.attempt = pending.attempts
	}
	everyJob := !p.hasSeen(object) || p.retries[name] != nil && p.retries[name].fetched
	for _, j := range jobs {
		isDue := includes(due, j.Name())
		if !isDue && r.object == object {
			continue
		}
		request := creation(p.source, r.object)
		found, matched := j.judge(ctx, request)
		switch {
		case !matched || found.outcome == policy.Excepted:
			delete(r.history.stamps, j.Name())
		case !isDue && r.history.stamps[j.Name()].finding == found.digest():
			continue
		case j.SelectsItself(request, j.cluster):
			r.applyPatches(ctx, j, request, &found)
		}
		if ran = append(ran, j); matched {
			verdicts = append(verdicts, found.verdict(j.Name()))
		}
	}
	if r.object != object {
		r.history.content = contentOf(r.object)
	}
	r.history.version, p.histories[name] = r.object.GetResourceVersion(), r.history
	if r.again {
		p.retries[name] = newRetry(r.attempt + 1)
	} else if everyJob {
		delete(p.retries, name)
	}
	return ran, verdicts
}

// applyPatches applies every patch while the run passes, and from then on only the marked status patches.
// A refusal becomes part of the finding.
func (r *review) applyPatches(ctx context.Context, j *job, request *policy.Request, found *finding) {
	now := r.stamp(j, *found)
	for _, patch := range j.patches {
		if found.outcome != policy.Pass && (!patch.Status || !patch.IgnoreHookError) {
			continue
		}
		messages := make([]any, len(found.messages))
		for i, message := range found.messages {
			messages[i] = message
		}
		err := r.apply(ctx, j, patch, request, map[string]any{"outcome": string(found.outcome), "messages": messages, "time": now})
		if err == nil {
			continue
		}
		refusal := r.refusal(j, patch, err)
		if refusal == (trouble{}) || errors.Is(ctx.Err(), context.Canceled) {
			return
		}
		if found.outcome == policy.Pass {
			found.outcome, found.rule = policy.Error, patch.Field
		}
		if found.refusal == (trouble{}) {
			found.refusal = refusal
		}
		found.messages = append(found.messages, fmt.Sprintf("%s was not applied: %s", patch.Field, refusal.message))
	}
}

func (r *review) stamp(j *job, found finding) time.Time {
	next := stamp{run: j.run, finding: found.digest(), time: time.Now().UTC().Truncate(time.Second)}
	if last := r.history.stamps[j.Name()]; last.run == next.run && last.finding == next.finding {
		return last.time
	}
	r.history.stamps[j.Name()] = next
	return next.time
}

func (f finding) digest() uint64 { return maphash.Comparable(hashSeed, f.verdict("")) }

func contentOf(object *unstructured.Unstructured) uint64 {
	content := jsonvalue.Without(object.Object, "status")
	content["metadata"] = jsonvalue.Without(jsonvalue.At[map[string]any](content, "metadata"), "resourceVersion", "generation", "managedFields")
	text, _ := json.Marshal(content) // It was decoded from JSON.
	return maphash.Bytes(hashSeed, text)
}
