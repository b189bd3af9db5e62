package lock

import (
	"fmt"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
)

const groupPrefix = "group:"

// An Identity matches users by name or by group.
type Identity struct {
	name     string
	isGroup  bool
	isPrefix bool
}

// Identities matches a user if any of its entries does.
type Identities []Identity

// ParseIdentities reads identities that are separated by commas or line breaks.
func ParseIdentities(text string) (Identities, error) {
	var identities Identities
	for entry := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == '\n' }) {
		if strings.TrimSpace(entry) == "" {
			continue
		}
		identity, err := ParseIdentity(entry)
		if err != nil {
			return nil, err
		}
		identities = append(identities, identity)
	}
	return identities, nil
}

// ParseIdentity reads a user name or group:NAME, with an optional trailing *.
func ParseIdentity(text string) (Identity, error) {
	var identity Identity
	name := strings.TrimSpace(text)
	if strings.HasPrefix(trimLower(name), groupPrefix) {
		identity.isGroup, name = true, strings.TrimSpace(name[len(groupPrefix):])
	}
	identity.name, identity.isPrefix = strings.CutSuffix(name, "*")
	switch {
	case name == "":
		return Identity{}, fmt.Errorf("%s names nobody", quote(text))
	case strings.Contains(identity.name, "*"):
		return Identity{}, fmt.Errorf("%s: a * may only stand at the end", quote(text))
	case strings.ContainsAny(name[:1], `["'`), strings.HasPrefix(name, "- "):
		// A pasted JSON or YAML list would otherwise match nobody, and so bind nobody.
		return Identity{}, fmt.Errorf("%s: want plain names between commas, with no brackets, dashes or quotes",
			quote(text))
	}
	return identity, nil
}

// looksMistyped reports whether a name is legal, but more likely a slip that matches nobody.
func (id Identity) looksMistyped() bool {
	name := trimLower(id.name)
	return strings.Contains(name, ";") || strings.Contains(name, " group:") ||
		!id.isGroup && (strings.Contains(name, " ") || strings.HasPrefix(name, "user:") ||
			strings.HasPrefix(name, "serviceaccount:"))
}

// Match reports whether the user is one of the identities.
func (ids Identities) Match(user authenticationv1.UserInfo) bool {
	return slices.ContainsFunc(ids, func(id Identity) bool {
		if id.isGroup {
			return slices.ContainsFunc(user.Groups, id.matchesName)
		}
		return id.matchesName(user.Username)
	})
}

func (id Identity) matchesName(name string) bool {
	return name == id.name || id.isPrefix && strings.HasPrefix(name, id.name)
}
