package install_test

import (
	"testing"

	"github.com/google/cel-go/cel"
	authenticationv1 "k8s.io/api/authentication/v1"

	"github.com/belay-k8s/belay/internal/install"
)

func evaluate(t *testing.T, condition string, user authenticationv1.UserInfo, namespace string) bool {
	t.Helper()
	env, err := cel.NewEnv(cel.OptionalTypes(), cel.Variable("request", cel.DynType))
	if err != nil {
		t.Fatal(err)
	}
	checked, issues := env.Compile(condition)
	if issues.Err() != nil {
		t.Fatal(issues.Err())
	}
	program, err := env.Program(checked)
	if err != nil {
		t.Fatal(err)
	}
	// An API server leaves out the fields that are empty.
	userInfo := map[string]any{}
	request := map[string]any{"userInfo": userInfo}
	if user.Username != "" {
		userInfo["username"] = user.Username
	}
	if user.Groups != nil {
		userInfo["groups"] = user.Groups
	}
	if namespace != "" {
		request["namespace"] = namespace
	}
	value, _, err := program.Eval(map[string]any{"request": request})
	if err != nil {
		t.Fatal(err)
	}
	return value.Value() == true
}

func TestEachExemptionOfAUserIsTheSameInGoAndInCEL(t *testing.T) {
	for _, user := range []authenticationv1.UserInfo{
		{},
		{Username: "alice", Groups: []string{"system:masters"}},
		{Username: "system:apiserver"},
		{Username: "system:kube-scheduler"},
		{Username: "system:kube-controller-manager"},
		{Username: "system:serviceaccount:kube-system:job-controller"},
		{Username: "system:serviceaccount:kube-system-2:job-controller"},
		{Username: "system:node:a", Groups: []string{"system:nodes"}},
		{Username: "system:bootstrap:a", Groups: []string{"system:bootstrappers"}},
	} {
		for _, namespace := range []string{"", "shop"} {
			for condition, exempt := range map[string]bool{
				install.NotNodeCondition:         install.IsNode(user),
				install.NotControlPlaneCondition: install.IsControlPlane(user),
				install.NotUpkeepCondition:       install.IsUpkeep(user, namespace),
			} {
				if evaluate(t, condition, user, namespace) == exempt {
					t.Errorf("%v in namespace %q: exempt is %v in Go, but not by %s", user, namespace, exempt,
						condition)
				}
			}
		}
	}
}
