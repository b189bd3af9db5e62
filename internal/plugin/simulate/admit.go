package simulate

import (
	"cmp"
	"context"
	"fmt"

	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/belay-k8s/belay/internal/install"
	"github.com/belay-k8s/belay/internal/jsonvalue"
	"github.com/belay-k8s/belay/internal/lock"
	"github.com/belay-k8s/belay/internal/policy"
	"github.com/belay-k8s/belay/internal/policy/workload"
)

// Mutate runs the mutations of native policies and then of Belay's. It sets no defaults.
func (j *Judge) Mutate(ctx context.Context, request Request) (Decision, error) {
	decision := Decision{Object: request.Object}
	for _, f := range []family{j.nativeMutating, j.belay} {
		reads := &reading{Judge: j, ctx: ctx}
		mutation, err := f.set.Mutate(ctx, j.engineRequest(request, j.attributes(request), decision.Object), reads.cluster(f))
		if err != nil || reads.failure != nil {
			return Decision{}, cmp.Or(err, reads.failure)
		}
		if decision.add(f.decide(mutation.Verdict, mutation.Object, reads)); decision.Denial != "" {
			break
		}
	}
	return decision, nil
}

// Validate runs the validations of native policies and of Belay's, and the locks that Policies set.
func (j *Judge) Validate(ctx context.Context, request Request) (Decision, error) {
	var decision Decision
	attributes := j.attributes(request)
	object := request.Object
	if object != nil && attributes.Name == "" {
		// The API server generates a name between the two phases.
		attributes.Name = jsonvalue.At[string](object, "metadata", "generateName") + workload.GeneratedSuffix
		object = jsonvalue.With(object, attributes.Name, "metadata", "name")
	}
	for _, f := range []family{j.nativeValidating, j.belay} {
		reads := &reading{Judge: j, ctx: ctx}
		verdict, err := f.set.Validate(ctx, j.engineRequest(request, attributes, object), reads.cluster(f))
		if err != nil || reads.failure != nil {
			return Decision{}, cmp.Or(err, reads.failure)
		}
		decision.add(f.decide(verdict, request.Object, reads))
	}
	return decision, nil
}

// Admit is all of admission that a Judge knows: the object's own lock and the policies, in both phases.
// The request's objects must have their defaults.
func (j *Judge) Admit(ctx context.Context, request Request) (Decision, error) {
	decision := Decision{Object: request.Object}
	if j.lockable(request) {
		if restored, warning := j.locks.Mutate(j.lockRequest(request)); restored != nil {
			request.Object, decision.Warnings = restored, []string{warning}
		}
	}
	mutated, err := j.Mutate(ctx, request)
	if decision.add(mutated); err != nil || decision.Denial != "" {
		return decision, err
	}
	if !jsonvalue.Equal(request.Object, decision.Object) {
		// The API server sets defaults again after a patch, and drops fields that the kind lacks.
		if request.Object, err = j.Default(ctx, decision.Object); err != nil {
			return Decision{}, err
		}
	}
	if j.lockable(request) {
		locked, err := j.validateLock(ctx, request)
		if err != nil {
			return Decision{}, err
		}
		decision.add(locked)
	}
	validated, err := j.Validate(ctx, request)
	decision.add(validated)
	return decision, err
}

// LockingPolicies names the Policies whose lock holds a stored object.
func (j *Judge) LockingPolicies(ctx context.Context, resource schema.GroupVersionResource, stored map[string]any) ([]string, error) {
	request := Request{Resource: resource, Object: stored, Old: stored}
	reads := &reading{Judge: j, ctx: ctx}
	names, err := j.belay.set.Locking(ctx, j.engineRequest(request, j.attributes(request), stored), reads.cluster(j.belay))
	return names, cmp.Or(err, reads.failure)
}

func (j *Judge) lockable(request Request) bool {
	attributes := j.attributes(request)
	return !install.IsControlPlane(j.user) && install.IsLockable(request.Resource.GroupResource(), attributes.Namespace, attributes.Name)
}

func (j *Judge) validateLock(ctx context.Context, request Request) (Decision, error) {
	decision, write := Decision{Object: request.Object}, j.lockRequest(request)
	reads := &reading{Judge: j, ctx: ctx}
	verdict, err := j.locks.Validate(write, func() (bool, error) {
		answer, _, err := reads.Authorize(ctx, authorizer.AttributesRecord{
			User: &user.DefaultInfo{Name: j.user.Username, UID: j.user.UID, Groups: j.user.Groups},
			Verb: "unlock", ResourceRequest: true, APIGroup: request.Resource.Group, Resource: request.Resource.Resource,
			Namespace: j.attributes(request).Namespace, Name: write.Object.Name,
		})
		return answer == authorizer.DecisionAllow, err
	})
	if err != nil {
		decision.Unchecked = []string{fmt.Sprintf("it changes its lock, which takes the RBAC verb \"unlock\", and %v", err)}
	}
	var values lock.Verdict
	if request.Object != nil {
		values = lock.CheckValues(write)
	}
	for _, v := range []lock.Verdict{verdict, values} {
		decision.deny(v.Refusal)
		decision.Warnings = append(decision.Warnings, v.Warnings...)
	}
	return decision, reads.failure
}

func (j *Judge) lockRequest(request Request) lock.Request {
	id := identify(request.current())
	return lock.Request{
		Object:      lock.Ref{Kind: id.kind.Kind, Resource: request.Resource.GroupResource().String(), Namespace: id.namespace, Name: id.name},
		Subresource: request.Subresource, User: j.user, Stored: request.Old, Proposed: request.Object,
	}
}

func (r Request) current() map[string]any {
	if r.Object == nil {
		return r.Old
	}
	return r.Object
}

func (j *Judge) attributes(request Request) *admissionv1.AdmissionRequest {
	attributes := policy.Attributes(request.Resource, request.Object, request.Old, j.user)
	attributes.SubResource = request.Subresource
	return attributes
}

// engineRequest tells the engine whether what it reads may already hold the object that is being written.
func (j *Judge) engineRequest(request Request, attributes *admissionv1.AdmissionRequest, object map[string]any) *policy.Request {
	forEngine := policy.NewObjectRequest(attributes, object, request.Old)
	switch {
	case j.bundle.byName[identify(request.current())] != nil:
		forEngine.InReader = policy.AlreadyApplied
	case request.Old == nil:
		forEngine.InReader = policy.AlreadyStored
	}
	return forEngine
}
