package lock

import (
	"fmt"
	"strconv"
	"strings"
)

// How much of a user's text a message repeats, in bytes.
const (
	maxQuotedText = 80
	maxPathText   = 200
)

// A Ref names an object in messages.
type Ref struct {
	Kind string
	// Resource is the plural name with its group, as kubectl takes it: deployments.apps.
	Resource        string
	Namespace, Name string
}

// String returns the kind and the name, as in "ConfigMap shop/settings".
func (r Ref) String() string {
	if r.Namespace == "" {
		return r.Kind + " " + shellWord(r.Name)
	}
	return r.Kind + " " + r.Namespace + "/" + shellWord(r.Name)
}

// howToUnlock has the two ways that work for whoever manages the object. To set the annotation with kubectl would make
// the user its field manager, with whom the next server-side apply of the manifest conflicts.
const howToUnlock = "set " + CreateOnlyAnnotation + "=false in its manifest or run this command"

func (r Ref) unlockCommand() string {
	flag := " -n "
	if r.Namespace == "" {
		flag = ""
	}
	return "kubectl belay unlock " + r.Resource + " " + shellWord(r.Name) + flag + r.Namespace
}

func (l OwnLock) describe(object Ref) string {
	return object.String() + " is create-only (annotation " + l.Source + ")"
}

func (req Request) refuse(rule Rule, lock OwnLock, cause string) Verdict {
	if lock.BadValue != nil {
		cause += fmt.Sprintf(". All of it is locked because of a bad value in %v", lock.BadValue)
	}
	wayOut := "To unlock it, " + howToUnlock + `. Both take the RBAC verb "unlock"`
	if lock.OnUpdate == Warn {
		wayOut = "To unlock it, " + howToUnlock
	}
	return Verdict{
		Rule: rule, Refusal: lock.describe(req.Object) + ": " + cause + ". " + wayOut + ": " +
			req.Object.unlockCommand(),
	}
}

// shellWord quotes the names that need it: those of RBAC objects can hold nearly anything.
func shellWord(name string) string {
	if name == "" || isMadeOf(name, isValueRune) {
		return name
	}
	printable := strconv.Quote(name)
	return "'" + strings.ReplaceAll(maskImmutable(printable[1:len(printable)-1]), "'", `'\''`) + "'"
}

func quote(text string) string { return strconv.Quote(sanitize(text, maxQuotedText)) }

// sanitize shortens a user's text, and makes it safe to repeat in a refusal.
func sanitize(text string, limit int) string {
	if len(text) > limit {
		text = strings.ToValidUTF8(text[:limit], "") + "..."
	}
	return maskImmutable(text)
}

// maskImmutable breaks up the words on which force-appliers delete an object and create it again.
func maskImmutable(text string) string {
	if !strings.Contains(text, "immutable") {
		return text
	}
	return immutableMasker.Replace(text)
}

var immutableMasker = strings.NewReplacer(" immutable ", "_immutable_", " immutable", "_immutable", "immutable ",
	"immutable_")
