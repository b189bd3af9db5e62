package lock

import (
	"slices"

	authenticationv1 "k8s.io/api/authentication/v1"

	"github.com/belay-k8s/belay/internal/jsonvalue"
)

// NotControlPlaneCondition is the webhook match condition that leaves out what IsControlPlane accepts.
const NotControlPlaneCondition = `!(request.userInfo.?username.orValue('') in ['system:kube-controller-manager', 'system:kube-scheduler', 'system:apiserver']) && ` +
	`!request.userInfo.?username.orValue('').startsWith('system:serviceaccount:kube-system:') && ` +
	`!('system:nodes' in request.userInfo.?groups.orValue([]))`

// EnforcingCondition is the match condition behind the emergency switch. It is false while the service
// account belay-off holds the Role belay-off. The API server decides that alone, so the switch works while
// Belay is down. Nobody is granted the second verb: where a wildcard gives every service account
// everything, Belay stays on.
const EnforcingCondition = `!` + switchCheck + `.check('lift').allowed() || ` + switchCheck + `.check('anything').allowed()`

const switchCheck = `authorizer.serviceAccount('belay-system', 'belay-off').group('belay.dev').resource('enforcement').namespace('belay-system')`

var controlPlane = Identities{
	{name: "system:kube-controller-manager"},
	{name: "system:kube-scheduler"},
	{name: "system:apiserver"},
	{name: "system:serviceaccount:kube-system:", isPrefix: true},
	{name: "system:nodes", isGroup: true},
}

// IsControlPlane reports whether the user is one that no lock binds. The webhook configurations keep such
// requests from the server; this is for callers that judge without an API server.
func IsControlPlane(user authenticationv1.UserInfo) bool { return controlPlane.Match(user) }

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

// neverCounted are the fields that no lock covers. The API server owns uid and the timestamps, which the
// mutating phase of a replace does not see.
var neverCounted = slices.Concat(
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
