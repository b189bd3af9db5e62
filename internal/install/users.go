package install

import (
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
)

const (
	controllerManagerUser = "system:kube-controller-manager"
	schedulerUser         = "system:kube-scheduler"
	apiServerUser         = "system:apiserver"
	controllerPrefix      = "system:serviceaccount:kube-system:"
	nodesGroup            = "system:nodes"
	bootstrappersGroup    = "system:bootstrappers"

	// An API server denies a request on which a condition errs, so fields are read as optionals.
	username   = `request.userInfo.?username.orValue('')`
	userGroups = `request.userInfo.?groups.orValue([])`
)

// IsNode reports whether the user is a kubelet, which no lock or policy binds.
func IsNode(user authenticationv1.UserInfo) bool { return slices.Contains(user.Groups, nodesGroup) }

// NotNodeCondition is the opposite of IsNode.
const NotNodeCondition = `!('` + nodesGroup + `' in ` + userGroups + `)`

// IsControlPlane reports whether the user is part of Kubernetes itself, which no lock binds.
func IsControlPlane(user authenticationv1.UserInfo) bool {
	return slices.Contains([]string{controllerManagerUser, schedulerUser, apiServerUser}, user.Username) ||
		strings.HasPrefix(user.Username, controllerPrefix) || IsNode(user)
}

// NotControlPlaneCondition is the opposite of IsControlPlane.
const NotControlPlaneCondition = `!(` + username +
	` in ['` + controllerManagerUser + `', '` + schedulerUser + `', '` + apiServerUser + `']) && ` +
	`!` + username + `.startsWith('` + controllerPrefix + `') && ` + NotNodeCondition

// IsUpkeep reports whether a request is the cluster keeping itself running: giving a Service its IPAddress, signing
// a new node's certificate, or lifting its taint. A wildcard rule skips such requests. If it stopped them while
// Belay is down, no node could join for Belay to come back on.
func IsUpkeep(user authenticationv1.UserInfo, namespace string) bool {
	return user.Username == apiServerUser ||
		namespace == "" && (slices.Contains(user.Groups, bootstrappersGroup) || IsControlPlane(user))
}

// NotUpkeepCondition is the opposite of IsUpkeep.
const NotUpkeepCondition = username + ` != '` + apiServerUser + `' && (request.?namespace.orValue('') != '' || ` +
	`!('` + bootstrappersGroup + `' in ` + userGroups + `) && ` + NotControlPlaneCondition + `)`
