package audit

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"

	"github.com/belay-k8s/belay/internal/jsonvalue"
	"github.com/belay-k8s/belay/internal/policy"
)

const (
	patchTimeout = 40 * time.Second
	// quietAttempts is how often a write may meet a passing fault before the run counts as failed. It is
	// still retried after that.
	quietAttempts  = 4
	maxRetryDelay  = 5 * time.Minute
	retriesPerTick = 25
	askEvery       = 5 * time.Second
)

var errNoStatus = errors.New("no status subresource")

// An evaluationError is one of a patch's expression. It never quotes a Secret.
type evaluationError struct{ error }

// apply writes what a patch would change, if anything.
func (r *review) apply(ctx context.Context, j *job, patch policy.Patch, request *policy.Request, result map[string]any) error {
	if patch.Status && !r.source.hasStatus {
		return errNoStatus
	}
	ctx, cancel := context.WithTimeout(ctx, patchTimeout)
	defer cancel()
	documents, err := patch.Evaluate(ctx, request, j.cluster, map[string]any{policy.ResultName: result})
	if err != nil {
		return evaluationError{err}
	}
	for _, document := range documents {
		if !changes(r.object.Object, document) {
			continue
		}
		// No version is ever used twice, so this also keeps the patch off a new object of the same name.
		body, err := json.Marshal(jsonvalue.With(document, r.object.GetResourceVersion(), "metadata", "resourceVersion"))
		if err != nil {
			return evaluationError{err}
		}
		allowed, before := r.history.rewrites.of(j, patch, documents), r.object.GetResourceVersion()
		if allowed.Tokens() < 1 {
			return errContested
		}
		if err := r.send(ctx, body, patch.Status); err != nil {
			return err
		}
		// Only a write that changed something can have been undone. The API server drops many an empty value.
		if r.object.GetResourceVersion() != before {
			allowed.Allow()
		}
	}
	return nil
}

func (r *review) send(ctx context.Context, body []byte, toStatus bool) error {
	defer func(began time.Time) { r.writing += time.Since(began) }(time.Now())
	if err := r.limiter.Wait(ctx); err != nil {
		return err
	}
	write := r.stream.request(http.MethodPatch, r.object.GetNamespace()).Name(r.object.GetName())
	if toStatus {
		write = write.SubResource("status")
	}
	// Without Strict, a field that the schema lacks would be dropped in silence.
	answer := write.SetHeader("Content-Type", string(types.MergePatchType)).Param("fieldManager", fieldManager).Param("fieldValidation", "Strict").Body(body).Do(ctx)
	if err := answer.Error(); err != nil {
		return err
	}
	text, _ := answer.Raw() // Its error is the one above.
	written, err := r.decode(text)
	if err == nil {
		r.object = written
	}
	return err
}

// changes reports whether a merge patch would change an object.
func changes(object, patch map[string]any) bool {
	for key, wanted := range patch {
		wantedFields, merges := wanted.(map[string]any)
		storedFields, exists := object[key].(map[string]any)
		switch {
		// What has no such map has nothing in it to remove.
		case merges && (exists || object[key] == nil && len(wantedFields) > 0):
			if changes(storedFields, wantedFields) {
				return true
			}
		case !jsonvalue.Equal(object[key], wanted):
			return true
		}
	}
	return false
}

// refusal says why a patch was not applied. It is none if the object has changed or gone, or if it is too
// early to tell: then another review follows.
func (r *review) refusal(j *job, patch policy.Patch, err error) trouble {
	status, answered := errors.AsType[*apierrors.StatusError](err)
	_, unevaluated := errors.AsType[evaluationError](err)
	cause := fmt.Sprintf("%.*s", maxMessage, err)
	switch {
	case errors.Is(err, errNoStatus):
		return withoutStatus(r.source)
	case errors.Is(err, errContested):
		r.again = true
	case unevaluated:
		return trouble{patchRefused, "it could not be evaluated: " + cause}
	case apierrors.IsNotFound(err), apierrors.IsConflict(err) && strings.Contains(cause, "the object has been modified"):
		r.again = true
		return trouble{}
	case apierrors.IsForbidden(err) && strings.Contains(cause, "cannot patch resource"):
		denied := authorizationv1.ResourceAttributes{
			Verb: "patch", Group: r.source.Group, Resource: r.source.Resource, Namespace: r.object.GetNamespace(), Name: r.object.GetName(),
		}
		if patch.Status {
			denied.Subresource = "status"
		}
		r.denied[j.Name()] = denied
		return unpatchable(r.source, denied.Subresource)
	case !answered, apierrors.IsConflict(err), apierrors.IsTooManyRequests(err), apierrors.IsUnauthorized(err), status.ErrStatus.Code >= http.StatusInternalServerError:
		if r.again = true; r.attempt < quietAttempts {
			return trouble{}
		}
	}
	if answered && j.SeesSecrets(r.source.GroupResource()) {
		cause = fmt.Sprintf("the API server answered %d; the cause is withheld, since it could quote a Secret", status.ErrStatus.Code)
	}
	return trouble{patchRefused, cause}
}

// A retry is an object's next review, unless it changes first.
type retry struct {
	attempts int
	due      time.Time
	// fetched is set once the retry has begun, and so every policy is run.
	fetched bool
}

func newRetry(attempts int) *retry {
	return &retry{attempts: attempts, due: time.Now().Add(wait.Jitter(min(tick<<min(attempts-1, 16), maxRetryDelay), 0.2))}
}

// dueRetries yields some objects to review again, and puts each off in case that it cannot be read.
func (p *patcher) dueRetries(yield func(cache.ObjectName) bool) {
	left := retriesPerTick
	for name, pending := range p.retries {
		if time.Now().After(pending.due) {
			pending.due, pending.fetched = newRetry(pending.attempts+1).due, true
			if left--; !yield(name) || left == 0 {
				return
			}
		}
	}
}

// newlyPermitted returns the policies that have been granted the permission which they lacked. Asking
// costs one call for each policy, where trying would cost a refused write for each object.
func (p *patcher) newlyPermitted(ctx context.Context) (policies []string) {
	if time.Now().Before(p.nextAsks) {
		return nil
	}
	p.nextAsks = time.Now().Add(askEvery)
	for name, attributes := range p.denied {
		question := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &attributes}}
		body, _ := json.Marshal(question) // API types always marshal.
		reviews := stream{p.stream.client, authorizationv1.SchemeGroupVersion.WithResource("selfsubjectaccessreviews")}
		answer, err := reviews.request(http.MethodPost, "").SetHeader("Content-Type", "application/json").Timeout(askEvery).Body(body).DoRaw(ctx)
		if err == nil && json.Unmarshal(answer, question) == nil && question.Status.Allowed {
			policies = append(policies, name)
			delete(p.denied, name)
		}
	}
	return policies
}
