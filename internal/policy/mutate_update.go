package policy

import (
	"maps"
	"slices"

	"github.com/belay-k8s/belay/internal/jsonvalue"
	"github.com/belay-k8s/belay/internal/lock"
)

// withoutForbiddenChanges undoes those of a mutation's changes that would get an update refused: changes to locked
// fields, whomever the lock binds, and to the fields of a Pod that cannot change.
func (s *session) withoutForbiddenChanges(before, after map[string]any) map[string]any {
	on := s.subject
	if on.Kind.Kind == "Pod" && on.isCore("pods") {
		after = jsonvalue.With(after, podUpdate{
			stored: jsonvalue.At[map[string]any](on.old, "spec"),
			before: jsonvalue.At[map[string]any](before, "spec"),
			after:  jsonvalue.At[map[string]any](after, "spec"),
		}.allowed(on.SubResource), "spec")
	}
	if own, locked := (lock.Judge{}).LockOf(lock.Annotations(on.old)); locked {
		after, _ = restoreLock(own.Lock, on, before, after)
		after, _ = lock.RestoreOwnAnnotations(before, after)
	}
	for _, p := range s.set.validating.candidates(on) {
		if p.lock != nil {
			s.ifLocks(p, &Result{}, func(*invocation) { after, _ = p.lock.restore(on, before, after, true) })
		}
	}
	return after
}

// A podUpdate holds a Pod's spec as it is stored, and before and after a mutation.
type podUpdate struct{ stored, before, after map[string]any }

// allowed returns the spec with those of the mutation's changes that Kubernetes accepts.
func (u podUpdate) allowed(subresource string) map[string]any {
	spec := maps.Clone(u.before)
	take := func(list string, keys ...string) {
		jsonvalue.EditItems(spec, list, func(container map[string]any) {
			mutated := jsonvalue.ItemWithSameName(jsonvalue.At[[]any](u.after, list), container)
			for _, key := range keys {
				if value, ok := mutated[key]; ok {
					container[key] = value
				}
			}
		})
	}
	switch subresource {
	case "":
		take("containers", "image")
		take("initContainers", "image")
		deadline := jsonvalue.At[int64](u.after, "activeDeadlineSeconds")
		limit := jsonvalue.At[int64](u.stored, "activeDeadlineSeconds")
		if deadline > 0 && (limit == 0 || deadline <= limit) {
			spec["activeDeadlineSeconds"] = deadline
		}
		tolerations := jsonvalue.At[[]any](u.after, "tolerations")
		if len(tolerations) > 0 &&
			containsAll(tolerations, jsonvalue.At[[]any](u.stored, "tolerations"), "tolerationSeconds") {
			spec["tolerations"] = tolerations
		}
		gates := jsonvalue.At[[]any](u.after, "schedulingGates")
		if spec["schedulingGates"] != nil && containsAll(jsonvalue.At[[]any](u.stored, "schedulingGates"), gates) {
			spec["schedulingGates"] = gates
			if len(gates) == 0 {
				delete(spec, "schedulingGates")
			}
		}
	case "resize":
		take("containers", "resources", "resizePolicy")
		take("initContainers", "resources", "resizePolicy")
	case "ephemeralcontainers":
		jsonvalue.EditItems(spec, "ephemeralContainers", func(container map[string]any) {
			mutated := jsonvalue.ItemWithSameName(jsonvalue.At[[]any](u.after, "ephemeralContainers"), container)
			if mutated != nil && jsonvalue.ItemWithSameName(jsonvalue.At[[]any](u.stored, "ephemeralContainers"),
				container) == nil {
				clear(container)
				maps.Copy(container, mutated)
			}
		})
	}
	return spec
}

// containsAll reports whether each wanted object is in the list, but for some keys.
func containsAll(list, wanted []any, ignoredKeys ...string) bool {
	compared := func(item any) map[string]any {
		fields, _ := item.(map[string]any)
		return jsonvalue.Without(fields, ignoredKeys...)
	}
	return !slices.ContainsFunc(wanted, func(item any) bool {
		return !slices.ContainsFunc(list, func(other any) bool {
			return jsonvalue.Equal(compared(item), compared(other))
		})
	})
}
