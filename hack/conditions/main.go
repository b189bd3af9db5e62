// Command conditions writes the kustomize patches that narrow the locks' webhook entries to what a lock
// covers. The entries share long CEL expressions with each other and with the server, so they are written once, here.
package main

import (
	"fmt"
	"log"
	"os"
	"strings"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/belay-k8s/belay/internal/lock"
	"github.com/belay-k8s/belay/internal/policy"
)

// An API server denies a request on which a condition errs, so every field is read as an optional.
const (
	subresource = `request.?subResource.orValue('')`
	stored      = `oldObject.?metadata.?annotations`
	proposed    = `object.?metadata.?annotations`
)

func value(annotation, fallback string) string {
	return fmt.Sprintf(`%s[?'%s'].orValue('%s').trim().lowerAscii()`, stored, annotation, fallback)
}

func list(words []string) string { return `['` + strings.Join(words, `', '`) + `']` }

func all(terms ...string) string   { return "(" + strings.Join(terms, " && ") + ")" }
func anyOf(terms ...string) string { return "(" + strings.Join(terms, " || ") + ")" }

var (
	locked = all(
		anyOf(value(lock.CreateOnlyAnnotation, "")+` == 'true'`, value(lock.LifecycleAnnotation, "")+` == 'ignore'`),
		value(lock.CreateOnlyAnnotation, "")+` != 'false'`)
	preventsDelete = value(lock.PreventDeleteAnnotation, "false") + ` != 'false'`
	onlyWarns      = value(lock.OnUpdateAnnotation, "") + ` == 'warn'`
	// A made-up owner is a delete by other means.
	changesOwner = all(preventsDelete, `oldObject.?metadata.?ownerReferences != object.?metadata.?ownerReferences`)
	// With --lifecycle-locked-for, a lifecycle lock ignores updates unless it says otherwise.
	mayIgnore = anyOf(
		value(lock.OnUpdateAnnotation, "")+` == 'ignore'`,
		all(value(lock.OnUpdateAnnotation, "")+` == ''`, value(lock.CreateOnlyAnnotation, "")+` != 'true'`))

	differs       = stored + `[?k] != ` + proposed + `[?k]`
	changesLock   = list(lock.OwnAnnotations) + `.exists(k, ` + differs + `)`
	changesLabels = `oldObject.?metadata.?labels != object.?metadata.?labels`
	changesNotes  = `[` + stored + `, ` + proposed + `].exists(side, side.orValue({}).exists(k, ` + differs + ` && !(k in ` + list(lock.BookkeepingAnnotations) + `)))`
	writesValue   = proposed + `.orValue({}).exists(k, (k.lowerAscii().startsWith('belay.dev/') || k == '` + lock.LifecycleAnnotation + `') && ` + differs + `)`

	carriesObject   = subresource + ` in ['', 'resize', 'ephemeralcontainers']`
	keepsFinalizers = `!(oldObject.?metadata.?deletionTimestamp.hasValue() && ` +
		`oldObject.metadata.?finalizers.orValue([]).exists(f, !(f in object.?metadata.?finalizers.orValue([]))))`

	// mustAsk is what may not pass while the server is down. A write to /status comes only if it changes
	// labels, annotations or owners, so that controllers go on reporting in an outage.
	mustAsk = `request.operation == 'DELETE' ? ` + all(preventsDelete, locked) +
		` : ` + carriesObject + ` && request.operation == 'UPDATE' ? ` + all(locked, anyOf(`!(`+onlyWarns+`)`, changesOwner), keepsFinalizers) +
		` : ` + all(anyOf(changesLock, all(locked, anyOf(changesLabels, changesNotes, changesOwner))), keepsFinalizers)

	// A namespace selector would fail every delete in a namespace that is gone, before any condition is read.
	lockable = `request.?namespace.orValue('') != 'belay-system' && request.resource.group != 'coordination.k8s.io' && !(request.resource.resource + '/' + request.?name.orValue('') in ` +
		list(policy.OwnObjects()) + `)`
)

type entry struct {
	Name            string                                       `json:"name"`
	Rules           []admissionregistrationv1.RuleWithOperations `json:"rules,omitempty"`
	MatchConditions []admissionregistrationv1.MatchCondition     `json:"matchConditions"`
}

func newEntry(name, covered string, rules ...admissionregistrationv1.RuleWithOperations) entry {
	return entry{
		Name: name, Rules: rules,
		MatchConditions: []admissionregistrationv1.MatchCondition{
			{Name: "not-the-control-plane", Expression: lock.NotControlPlaneCondition},
			{Name: "lockable", Expression: lockable},
			// An API server evaluates every condition. Behind &&, the switch costs nothing where no lock is concerned.
			{Name: "covered-and-enforcing", Expression: "(" + covered + ") && (" + lock.EnforcingCondition + ")"},
		},
	}
}

func rule(operation admissionregistrationv1.OperationType, group string, resources ...string) admissionregistrationv1.RuleWithOperations {
	return admissionregistrationv1.RuleWithOperations{
		Operations: []admissionregistrationv1.OperationType{operation},
		Rule:       admissionregistrationv1.Rule{APIGroups: []string{group}, APIVersions: []string{"*"}, Resources: resources, Scope: new(admissionregistrationv1.AllScopes)},
	}
}

func main() {
	scales := `oldObject.?spec.?replicas.orValue(0) != object.?spec.?replicas.orValue(0)`
	writePatch("Validating",
		newEntry("locks.belay.dev", mustAsk,
			rule(admissionregistrationv1.Update, "*", "*/*"),
			rule(admissionregistrationv1.Delete, "*", "*"),
			rule(admissionregistrationv1.Create, "", "bindings", "pods/binding")),
		newEntry("scale.locks.belay.dev", scales),
		newEntry("values.locks.belay.dev", anyOf(writesValue, all(onlyWarns, locked))),
		newEntry("written.policies.belay.dev", `oldObject.?spec != object.?spec`))
	writePatch("Mutating",
		newEntry("ignore.locks.belay.dev", all(locked, mayIgnore, keepsFinalizers)),
		newEntry("scale.locks.belay.dev", scales))
}

// Each patch has a file of its own, since kubectl 1.30 reads only one from a file.
func writePatch(phase string, entries ...entry) {
	patch, err := yaml.Marshal(struct {
		metav1.TypeMeta `json:",inline"`
		Metadata        metav1.ObjectMeta `json:"metadata"`
		Webhooks        []entry           `json:"webhooks"`
	}{metav1.TypeMeta{APIVersion: admissionregistrationv1.SchemeGroupVersion.String(), Kind: phase + "WebhookConfiguration"}, metav1.ObjectMeta{Name: "belay-locks"}, entries})
	if err == nil {
		path := "config/kustomize/base/" + strings.ToLower(phase) + "-conditions.yaml"
		err = os.WriteFile(path, append([]byte("# Generated by hack/conditions. DO NOT EDIT.\n"), patch...), 0o644)
	}
	if err != nil {
		log.Fatal(err)
	}
}
