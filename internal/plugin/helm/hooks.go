package helm

import (
	"slices"
	"strconv"
	"strings"

	"github.com/belay-k8s/belay/internal/jsonvalue"
)

const (
	hookAnnotation   = "helm.sh/hook"
	weightAnnotation = "helm.sh/hook-weight"
	deleteAnnotation = "helm.sh/hook-delete-policy"
)

// An Action is what Helm does to a release.
type Action string

// The actions that write a chart's objects.
const (
	Install Action = "install"
	Upgrade Action = "upgrade"
)

// Before is the event of the hooks that run before the release's objects are written.
func (a Action) Before() string { return "pre-" + string(a) }

// After is the event of the hooks that run last.
func (a Action) After() string { return "post-" + string(a) }

var knownEvents = strings.Fields(`pre-install post-install pre-upgrade post-upgrade pre-rollback post-rollback
	pre-delete post-delete test test-success`)

// A Hook is an object that Helm creates at some events, and does not count as a part of the release.
type Hook struct {
	Events []string
	Weight int
	// DeletedBefore says that Helm deletes any object of its name before it creates it. DeletedAfter says that it
	// deletes it once all hooks of the event have succeeded.
	DeletedBefore, DeletedAfter bool
}

// HookOf returns nil for an object that is no hook.
func HookOf(object map[string]any) *Hook {
	annotations := jsonvalue.At[map[string]any](object, "metadata", "annotations")
	if _, isHook := annotations[hookAnnotation]; !isHook {
		return nil
	}
	hook := &Hook{Events: splitList(annotation(object, hookAnnotation))}
	hook.Weight, _ = strconv.Atoi(annotation(object, weightAnnotation)) // To Helm too, a bad weight is 0.
	if object["kind"] == "CustomResourceDefinition" {
		return hook // Helm never deletes one, since all of its objects would go with it.
	}
	policies := splitList(annotation(object, deleteAnnotation))
	_, hasPolicy := annotations[deleteAnnotation]
	hook.DeletedBefore = !hasPolicy || slices.Contains(policies, "before-hook-creation")
	hook.DeletedAfter = slices.Contains(policies, "hook-succeeded")
	return hook
}

func splitList(text string) []string {
	items := strings.Split(strings.ToLower(text), ",")
	for i := range items {
		items[i] = strings.TrimSpace(items[i])
	}
	return items
}

// UnknownEvent returns an event that Helm does not know. Helm leaves such a hook out altogether.
func (h *Hook) UnknownEvent() (event string, found bool) {
	i := slices.IndexFunc(h.Events, func(event string) bool { return !slices.Contains(knownEvents, event) })
	if i < 0 {
		return "", false
	}
	return h.Events[i], true
}

// RunsAt reports whether Helm creates the hook at an event.
func (h *Hook) RunsAt(event string) bool {
	_, unknown := h.UnknownEvent()
	return !unknown && slices.Contains(h.Events, event)
}

// OnlyInstalls reports whether the hook never runs again once the release is installed.
func (h *Hook) OnlyInstalls() bool {
	return !slices.ContainsFunc(h.Events, func(event string) bool {
		return event != Install.Before() && event != Install.After()
	})
}

// Stays reports whether an install or an upgrade leaves the hook in the cluster.
func (h *Hook) Stays() bool {
	return !h.DeletedAfter &&
		slices.ContainsFunc([]string{Install.Before(), Install.After(), Upgrade.Before(), Upgrade.After()}, h.RunsAt)
}
