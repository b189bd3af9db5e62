package simulate

import (
	"cmp"
	"slices"

	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
)

// defaultUser makes the requests if no user is named. No lock or policy is likely to name it.
const defaultUser = "belay:anyone"

// User returns a user with the groups that an API server adds to the given ones.
func User(name string, groups []string) authenticationv1.UserInfo {
	groups = slices.Clone(groups)
	if namespace, _, err := serviceaccount.SplitUsername(name); err == nil {
		groups = appendNew(groups, serviceaccount.MakeGroupNames(namespace)...)
	}
	return authenticationv1.UserInfo{Username: cmp.Or(name, defaultUser), Groups: appendNew(groups, user.AllAuthenticated)}
}
