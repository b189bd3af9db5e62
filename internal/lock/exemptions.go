package lock

import (
	"slices"

	"github.com/belay-k8s/belay/internal/jsonvalue"
)

// Subresources are those through which a client can change what a lock covers, beside scale.
var Subresources = []string{"status", "finalize", "approval", "resize", "ephemeralcontainers"}

// ReleasesFinalizer reports whether an update takes a finalizer off a terminating object. Such an update
// always passes, whatever else it carries: refusing it would leave the object stuck.
func ReleasesFinalizer(stored, proposed map[string]any) bool {
	return metadata(stored)["deletionTimestamp"] != nil && dropsFinalizer(stored, proposed)
}

// GainsFinalizer reports whether the proposed object has a finalizer that the stored one has not.
func GainsFinalizer(stored, proposed map[string]any) bool { return dropsFinalizer(proposed, stored) }

func dropsFinalizer(from, to map[string]any) bool {
	before, _ := metadata(from)["finalizers"].([]any)
	after, _ := metadata(to)["finalizers"].([]any)
	return slices.ContainsFunc(before, func(finalizer any) bool {
		return !slices.ContainsFunc(after, func(other any) bool { return jsonvalue.Equal(finalizer, other) })
	})
}

// BookkeepingAnnotations are kept by kubectl, the Deployment controller and the API server for themselves.
var BookkeepingAnnotations = []string{
	"kubectl.kubernetes.io/last-applied-configuration",
	"deployment.kubernetes.io/revision",
	"deployment.kubernetes.io/revision-history",
	"deployment.kubernetes.io/desired-replicas",
	"deployment.kubernetes.io/max-replicas",
	"deprecated.daemonset.template.generation",
}

// neverLocked are the fields that no lock covers. The API server owns uid and the timestamps, which the
// mutating phase of a replace does not see.
var neverLocked = slices.Concat(
	[]Path{FieldPath("status")},
	pathsBelow([]string{"metadata"}, []string{
		"managedFields", "resourceVersion", "generation", "finalizers", "ownerReferences",
		"uid", "selfLink", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds",
	}),
	pathsBelow([]string{"metadata", "annotations"}, BookkeepingAnnotations),
)

func pathsBelow(parent, keys []string) []Path {
	paths := make([]Path, len(keys))
	for i, key := range keys {
		paths[i] = append(FieldPath(parent...), step{key: key})
	}
	return paths
}
