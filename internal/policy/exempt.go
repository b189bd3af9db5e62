package policy

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/belay-k8s/belay/api/v1alpha1"
	"github.com/belay-k8s/belay/internal/lock"
)

const (
	ownNamespace = "belay-system"
	nodesGroup   = "system:nodes"
	// configurationGroup holds webhook configurations and native policies, which the API server sends to no webhook.
	configurationGroup = "admissionregistration.k8s.io"
)

// DefaultExemptNamespaces is the default of --exempt-namespaces.
func DefaultExemptNamespaces() []string { return []string{"kube-system", "kube-node-lease"} }

// exempt reports whether no policy applies to a request. exemptionConditions says the same to the API
// server, so that it holds while Belay is down.
func (s subject) exempt(namespaces []string) bool {
	namespace, name := s.Namespace, s.Name
	if s.isCore("namespaces") {
		namespace = cmp.Or(namespace, name)
	}
	if namespace == ownNamespace || namespace != "" && slices.Contains(namespaces, namespace) ||
		slices.Contains(s.UserInfo.Groups, nodesGroup) {
		return true
	}
	return isExemptGroup(s.Resource.Group) || IsOwnObject(s.Resource.Group, s.Resource.Resource, name)
}

func isExemptGroup(group string) bool {
	return group == v1alpha1.GroupVersion.Group || group == configurationGroup
}

// IsOwnObject reports whether a cluster-scoped object is part of Belay's install.
func IsOwnObject(group, resource, name string) bool {
	return slices.Contains(ownObjects, ownObject{group, resource, name})
}

// OwnObjects returns those objects, each as RESOURCE/NAME.
func OwnObjects() []string {
	names := make([]string, len(ownObjects))
	for i, object := range ownObjects {
		names[i] = object.resource + "/" + object.name
	}
	return names
}

const notNodeCondition = `!('` + nodesGroup + `' in request.userInfo.?groups.orValue([]))`

type ownObject struct{ group, resource, name string }

// ownObjects are the cluster-scoped objects of an install. They go by name, since anyone could copy a label.
var ownObjects = []ownObject{
	{"apiextensions.k8s.io", "customresourcedefinitions", "policies.belay.dev"},
	{"apiextensions.k8s.io", "customresourcedefinitions", "policyexceptions.belay.dev"},
	{"rbac.authorization.k8s.io", "clusterroles", "belay"},
	{"rbac.authorization.k8s.io", "clusterroles", "belay-aggregated"},
	{"rbac.authorization.k8s.io", "clusterroles", "belay-unlock"},
	{"rbac.authorization.k8s.io", "clusterrolebindings", "belay"},
	{"rbac.authorization.k8s.io", "clusterrolebindings", "belay-aggregated"},
	{"scheduling.k8s.io", "priorityclasses", "belay"},
}

var leases = schema.GroupResource{Group: "coordination.k8s.io", Resource: "leases"}

// beyondWildcards are written so often, or by so much of the cluster's machinery, that a rule must name them.
var beyondWildcards = []schema.GroupResource{
	leases,
	{Resource: "events"},
	{Group: "events.k8s.io", Resource: "events"},
	{Group: "authentication.k8s.io", Resource: "tokenreviews"},
	{Group: "authentication.k8s.io", Resource: "selfsubjectreviews"},
	{Group: "authorization.k8s.io", Resource: "subjectaccessreviews"},
	{Group: "authorization.k8s.io", Resource: "localsubjectaccessreviews"},
	{Group: "authorization.k8s.io", Resource: "selfsubjectaccessreviews"},
	{Group: "authorization.k8s.io", Resource: "selfsubjectrulesreviews"},
}

const (
	apiServerUser      = "system:apiserver"
	bootstrappersGroup = "system:bootstrappers"
	// notUpkeepCondition is the opposite of isUpkeep.
	notUpkeepCondition = `request.userInfo.?username.orValue('') != '` + apiServerUser + `' && (request.?namespace.orValue('') != '' || ` +
		`!('` + bootstrappersGroup + `' in request.userInfo.?groups.orValue([])) && ` + lock.NotControlPlaneCondition + `)`
)

// isUpkeep reports whether the cluster is keeping itself running: giving a Service its IPAddress, signing a
// new node's certificate, lifting its taint. Were a wildcard to stop that while Belay is down, Belay could
// never come back.
func (s subject) isUpkeep() bool {
	return s.UserInfo.Username == apiServerUser ||
		s.Namespace == "" && (slices.Contains(s.UserInfo.Groups, bootstrappersGroup) || lock.IsControlPlane(s.UserInfo))
}

// isBeyondWildcards reports whether only a rule that names the request's resource matches it.
func (s subject) isBeyondWildcards() bool {
	return slices.Contains(beyondWildcards, schema.GroupResource{Group: s.Resource.Group, Resource: s.Resource.Resource}) || s.isUpkeep()
}
