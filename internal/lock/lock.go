package lock

import (
	"fmt"
	"maps"
	"slices"
	"sort"

	authenticationv1 "k8s.io/api/authentication/v1"

	"github.com/belay-k8s/belay/internal/jsonvalue"
)

// Mode is what a lock does about an update that changes a locked field.
type Mode string

// The modes, as users write them. The zero Mode acts as Reject.
const (
	Reject Mode = "reject"
	Ignore Mode = "ignore"
	Warn   Mode = "warn"
)

// ParseMode reads a mode in any letter case.
func ParseMode(text string) (Mode, error) {
	mode := Mode(trimLower(text))
	if mode != Reject && mode != Ignore && mode != Warn {
		return "", fmt.Errorf(`want "reject", "ignore" or "warn", found %s`, quote(text))
	}
	return mode, nil
}

// A Lock keeps fields of an object as they are. The zero Lock keeps every field from everyone.
type Lock struct {
	// LockedFields narrows the lock to these paths, if there are any.
	LockedFields []Path
	// UnlockedFields stay writable, also inside LockedFields.
	UnlockedFields []Path
	// LockedFor narrows the lock to these identities, if there are any.
	LockedFor Identities
	// UnlockedFor are not bound, even if they are in LockedFor.
	UnlockedFor Identities
	OnUpdate    Mode
	// PreventDelete also refuses DELETE, and counts a new owner reference as a change.
	PreventDelete bool
}

// Binds reports whether the lock holds for the user.
func (l Lock) Binds(user authenticationv1.UserInfo) bool {
	return !l.UnlockedFor.Match(user) && (len(l.LockedFor) == 0 || l.LockedFor.Match(user))
}

// Changes names the first few locked fields that differ, in a stable order. It is empty only if none does.
func (l Lock) Changes(stored, proposed map[string]any) Fields {
	_, changes := l.Restore(stored, proposed)
	return changes
}

// Restore returns the proposed object with its locked fields as they are stored, and what Changes would
// name. The result shares memory with both arguments.
func (l Lock) Restore(stored, proposed map[string]any) (map[string]any, Fields) {
	return l.restore(stored, proposed, nil)
}

// restore also names the changes among others: see Request.Differences.
func (l Lock) restore(stored, proposed map[string]any, others []jsonvalue.Difference) (map[string]any, Fields) {
	var d differ
	// Changes are named in the order of their keys.
	afterMetadata := sort.Search(len(others), func(i int) bool { return others[i].Key > "metadata" })
	d.recordAll(others[:afterMetadata])
	restored, _ := d.walkMap(stored, proposed, newScope(l.LockedFields, slices.Concat(neverLocked, l.UnlockedFields)))
	d.recordAll(others[afterMetadata:])
	if l.PreventDelete && GainsOwner(stored, proposed) {
		d.at = FieldPath("metadata", "ownerReferences")
		d.record()
		restoredMetadata := maps.Clone(metadata(restored))
		set(restoredMetadata, "ownerReferences", lookup(metadata(stored), "ownerReferences"))
		restored = jsonvalue.With(restored, restoredMetadata, "metadata")
	}
	if asksForRollback(stored, restored) {
		d.at = FieldPath("metadata", "annotations", rollbackAnnotation)
		d.record()
		restored, _ = new(differ).walkMap(stored, restored, newScope([]Path{d.at}, nil))
	}
	return restored, d.changes
}

// rollbackAnnotation has the Deployment controller, which no lock binds, replace a Deployment's template and
// annotations with those of an old ReplicaSet. So every lock covers it, whatever its paths.
const rollbackAnnotation = "deprecated.deployment.rollback.to"

func asksForRollback(stored, proposed map[string]any) bool {
	revision := func(object map[string]any) string {
		return jsonvalue.At[string](object, "metadata", "annotations", rollbackAnnotation)
	}
	return revision(proposed) != "" && revision(proposed) != revision(stored)
}

// GainsOwner reports whether the proposed object has an owner that the stored one has not. The garbage
// collector deletes an object whose owners are gone, so adding a made-up owner would delete it.
func GainsOwner(stored, proposed map[string]any) bool {
	known := owners(stored)
	for owner := range owners(proposed) {
		if !known[owner] {
			return true
		}
	}
	return false
}

func owners(object map[string]any) map[[4]string]bool {
	references, _ := metadata(object)["ownerReferences"].([]any)
	found := make(map[[4]string]bool, len(references))
	for _, reference := range references {
		var owner [4]string
		for i, key := range [...]string{"apiVersion", "kind", "name", "uid"} {
			owner[i], _ = scalarAt(reference, key)
		}
		found[owner] = true
	}
	return found
}
