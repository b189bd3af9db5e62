package lock

import (
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
)

func TestIdentitiesMatchNamesGroupsAndPrefixes(t *testing.T) {
	user := authenticationv1.UserInfo{
		Username: "system:serviceaccount:ci:deployer", Groups: []string{"Platform Team", "system:authenticated"},
	}
	for text, want := range map[string]bool{
		"system:serviceaccount:ci:deployer":      true,
		"other,\r\n system:serviceaccount:ci:* ": true,
		"GROUP: Platform Team":                   true,
		"group:Platform*":                        true,
		"*":                                      true,
		"system:serviceaccount:ci":               false,
		"group:platform team":                    false,
		"Platform Team":                          false,
		"group:system:serviceaccount:ci:*":       false,
		"":                                       false,
	} {
		identities, err := ParseIdentities(text)
		if got := identities.Match(user); err != nil || got != want {
			t.Errorf("%q: got %v, %v; want %v", text, got, err, want)
		}
	}
}

func TestAnIdentityThatCouldMatchNobodyByMistakeIsRefused(t *testing.T) {
	for _, text := range []string{"group:", "system:*:deployer", "a**", `["a", "b"]`, "- a\n- b", "'a'"} {
		if _, err := ParseIdentities(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func FuzzAnIdentityMatchesWhatItNames(f *testing.F) {
	for _, seed := range []string{"a, group:b*", "Group: x\n*", "group:", "a*b", "\xff"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		identities, _ := ParseIdentities(text)
		for _, id := range identities {
			user := authenticationv1.UserInfo{Username: id.name}
			if id.isGroup {
				user = authenticationv1.UserInfo{Groups: []string{id.name}}
			}
			if strings.Contains(id.name, "*") || !identities.Match(user) {
				t.Fatalf("%q does not match %+v", text, user)
			}
		}
	})
}
