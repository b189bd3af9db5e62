package lock

import (
	"fmt"
	"slices"

	authenticationv1 "k8s.io/api/authentication/v1"

	"github.com/belay-k8s/belay/internal/jsonvalue"
)

// A Judge applies an object's own lock to a request. It does not exempt the control plane: see install.IsControlPlane.
type Judge struct {
	// LifecycleLockedFor, if set, gives the lifecycle annotation its client-side meaning: unless the object's
	// options say otherwise, it binds only these appliers, and their updates are ignored.
	LifecycleLockedFor Identities
}

// UnlockVerb is the RBAC verb that a user needs to change or remove a lock.
const UnlockVerb = "unlock"

// A Request is a write to one object.
type Request struct {
	Object      Ref
	Subresource string
	User        authenticationv1.UserInfo
	// Stored is nil in a create, and Proposed is nil in a delete. Top-level fields that are the same in both
	// may be left out of both, except for metadata.
	Stored, Proposed map[string]any
	// Differences, if there are any, stand for all top-level fields but metadata. They serve only Validate, and only
	// for a lock without paths.
	Differences []jsonvalue.Difference
}

// A Rule is the reason for a refusal, from a closed set.
type Rule string

// The rules of a lock.
const (
	RuleCreateOnly     Rule = "create-only"
	RulePreventDelete  Rule = "prevent-delete"
	RuleLockAnnotation Rule = "lock-annotation"
	RuleBadValue       Rule = "bad-value"
)

// A Verdict allows a request unless it has a Refusal.
type Verdict struct {
	Rule     Rule
	Refusal  string
	Warnings []string
}

// Validate judges an update or a delete. It calls mayUnlock only if the verdict depends on whether the user
// holds the RBAC verb "unlock", and returns no error but that call's.
func (j Judge) Validate(req Request, mayUnlock func() (bool, error)) (Verdict, error) {
	if req.Stored == nil || req.Proposed != nil && ReleasesFinalizer(req.Stored, req.Proposed) {
		return Verdict{}, nil
	}
	stored := Annotations(req.Stored)
	lock, locked := j.LockOf(stored)
	if req.Proposed == nil {
		if lock.PreventDelete && lock.Binds(req.User) {
			return req.refuse(RulePreventDelete, lock,
				"it may not be deleted, since it has "+PreventDeleteAnnotation), nil
		}
		return Verdict{}, nil
	}

	proposed := Annotations(req.Proposed)
	touched := changedKeys(stored, proposed)
	switch {
	case len(touched) > 0 && req.Subresource != "":
		return Verdict{Rule: RuleLockAnnotation, Refusal: fmt.Sprintf(
			"%s: the %s subresource may not change the lock annotation %s. Send the stored value, and change it on "+
				"the object itself",
			req.Object, req.Subresource, Fields(touched))}, nil
	case !locked:
		return Verdict{}, nil
	case len(touched) > 0 && lock.OnUpdate != Warn:
		return req.validateLockChange(lock, touched, turnedOff(proposed), mayUnlock)
	case lock.OnUpdate != Warn && asksForRollback(req.Stored, req.Proposed):
		return req.refuse(RuleLockAnnotation, lock,
			"the annotation "+rollbackAnnotation+" would have a controller replace the lock and the template"), nil
	case turnedOff(proposed) || !lock.Binds(req.User):
		return Verdict{}, nil
	case lock.PreventDelete && GainsOwner(req.Stored, req.Proposed):
		return req.refuse(RulePreventDelete, lock, "this update adds to metadata.ownerReferences, and with "+
			PreventDeleteAnnotation+" it may get no new owner"), nil
	}

	_, changes := req.restore(lock.Lock)
	switch {
	case len(changes) == 0:
		return Verdict{}, nil
	case lock.OnUpdate == Warn:
		return Verdict{Warnings: []string{fmt.Sprintf(
			"%s is create-only, and this update changes %s. It is allowed by %s: warn",
			req.Object, changes, OnUpdateAnnotation)}}, nil
	case lock.OnUpdate == Ignore && req.Subresource == "":
		return req.refuse(RuleCreateOnly, lock, fmt.Sprintf(
			"this update changes %s, which was not put back: a later mutating webhook made the change, or Belay's "+
				"own is not installed", changes)), nil
	}
	return req.refuse(RuleCreateOnly, lock, "this update changes "+changes.String()), nil
}

// validateLockChange judges an update that touches the lock's own annotations.
func (req Request) validateLockChange(
	lock OwnLock, touched Fields, turnsOff bool, mayUnlock func() (bool, error),
) (Verdict, error) {
	if !turnsOff {
		if _, others := req.restore(Lock{}); len(others) > 0 {
			return req.refuse(RuleLockAnnotation, lock, fmt.Sprintf(
				"this update changes the lock's annotation %s and also %s, but a lock is changed only by an update "+
					"that changes nothing else",
				touched, others)), nil
		}
	}
	allowed, err := mayUnlock()
	if err != nil {
		return Verdict{}, err
	}
	if allowed {
		// "kubectl rollout undo" turns a lock off without being told to, if the old ReplicaSet dates from a time when
		// the lock was off.
		if _, changes := req.restore(lock.Lock); len(changes) > 0 {
			return Verdict{
				Warnings: []string{
					fmt.Sprintf("%s was create-only. This update turns the lock off, and changes %s", req.Object,
						changes),
				},
			}, nil
		}
		return Verdict{}, nil
	}
	return Verdict{Rule: RuleLockAnnotation, Refusal: fmt.Sprintf(
		`%s: changing the lock's annotation %s takes the RBAC verb "unlock" on %s, which %s does not have. Ask `+
			`someone who has it, such as a holder of the role admin`,
		lock.describe(req.Object), touched, req.Object.Resource, quote(req.User.Username))}, nil
}

// Mutate does the work of on-update: ignore. It returns the proposed object with the stored values put back,
// and a warning that says so, or nil if there is nothing to put back.
func (j Judge) Mutate(req Request) (restored map[string]any, warning string) {
	stored, proposed := Annotations(req.Stored), Annotations(req.Proposed)
	lock, _ := j.LockOf(stored)
	if lock.OnUpdate != Ignore || req.Proposed == nil || ReleasesFinalizer(req.Stored, req.Proposed) {
		return nil, ""
	}
	// A new value is an attempt to change the lock, and Validate must see that update as it was sent.
	if slices.ContainsFunc(changedKeys(stored, proposed), func(key string) bool { _, ok := proposed[key]; return ok }) {
		return nil, ""
	}
	restored, changes := RestoreOwnAnnotations(req.Stored, req.Proposed)
	if lock.Binds(req.User) {
		var fields Fields
		req.Proposed = restored
		restored, fields = req.restore(lock.Lock)
		changes = append(fields, changes...)
	}
	if len(changes) == 0 {
		return nil, ""
	}
	return restored, fmt.Sprintf("%s is create-only: the change to %s was ignored. To change it, first %s: %s",
		req.Object, changes, howToUnlock, req.Object.unlockCommand())
}

// restore applies a lock to everything but the lock's own annotations, which have rules of their own.
func (req Request) restore(lock Lock) (map[string]any, Fields) {
	lock.UnlockedFields = slices.Concat(lock.UnlockedFields, ownPaths)
	if WritesOnlyMetadata(req.Subresource) {
		req.Differences = nil
		for _, key := range differingKeys(req.Stored, req.Proposed) {
			if key != "metadata" {
				lock.UnlockedFields = append(lock.UnlockedFields, FieldPath(key))
			}
		}
	}
	return lock.restore(req.Stored, req.Proposed, req.Differences)
}

// WritesOnlyMetadata reports whether metadata is all that a subresource can change of what locks cover.
func WritesOnlyMetadata(subresource string) bool {
	return subresource == "status" || subresource == "finalize" || subresource == "approval"
}

// changedKeys returns those of the lock's own annotations that differ.
func changedKeys(stored, proposed map[string]string) []string {
	var keys []string
	for _, key := range OwnAnnotations {
		before, was := stored[key]
		after, is := proposed[key]
		if was != is || before != after {
			keys = append(keys, key)
		}
	}
	return keys
}
