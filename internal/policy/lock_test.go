package policy_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func locks(options string) string {
	return on("configmaps", "CREATE") + "matchResources: {objectSelector: {matchLabels: {frozen: 'yes'}}}\nlock: {" +
		options + "}\n"
}

const frozen = "labels: {frozen: 'yes'}"

func TestLocks(t *testing.T) {
	stored, denied := configMap(frozen, "a: one, b: one"), "a:fail[Deny]"
	changed, unlabelled := update(stored, configMap(frozen, "a: two, b: one")), update(stored,
		configMap("", "a: one, b: one"))
	byCondition := on("configmaps") +
		`matchConditions: [{name: c, expression: "object.metadata.?labels.?frozen.hasValue()"}]` +
		"\nlock: {lockedFields: [data]}"
	runScenarios(t, []scenario{
		{name: "allow a create", specs: specs(locks("")), write: create(stored)},
		{name: "allow an update that changes nothing", specs: specs(locks("")), write: update(stored, stored)},
		{
			name: "refuse a change, whatever operations the rule lists", specs: specs(locks("")), write: changed,
			want: denied, says: "this update changes data.a. Only a PolicyException lifts",
		},
		{name: "start once the label is stored", specs: specs(locks("")), write: update(configMap("", ""), stored)},
		{name: "keep to lockedFields", specs: specs(locks("lockedFields: [data.b]")), write: changed},
		{
			name: "guard the label whatever the fields", specs: specs(locks("unlockedFields: [metadata]")),
			write: unlabelled, want: denied, says: "metadata.labels",
		},
		{
			name: "guard it from those whom they do not bind", specs: specs(locks("unlockedFor: [alice]")),
			write: unlabelled, want: denied,
		},
		{name: "guard it from a subresource", specs: specs(locks("")), write: unlabelled.via("status"), want: denied},
		{name: "see only metadata in a write to status", specs: specs(locks("")), write: changed.via("status")},
		{name: "spare unlockedFor", specs: specs(locks("unlockedFor: [alice]")), write: changed},
		{name: "spare the control plane", specs: specs(locks("")), write: changed.by("system:kube-controller-manager")},
		{name: "warn", specs: specs(locks("onUpdate: Warn")), write: changed, want: "a:fail[Warn]"},
		{
			name: "follow validationActions", specs: specs(locks("") + "validationActions: [Audit]"), write: changed,
			want: "a:fail[Audit]",
		},
		{name: "allow a delete", specs: specs(locks("")), write: remove(stored)},
		{
			name: "prevent a delete", specs: specs(locks("preventDelete: true, onUpdate: warn")), write: remove(stored),
			want: denied,
		},
		{name: "and a new owner", specs: specs(locks("preventDelete: true")), want: denied,
			write: update(stored, configMap(frozen+", ownerReferences: [{uid: u}]", "a: one, b: one"))},
		{name: "release a finalizer of a terminating object", specs: specs(locks("")),
			write: update(configMap(frozen+", deletionTimestamp: t, finalizers: [f]", "a: one"),
				configMap(frozen, "a: two"))},
		{name: "are not lifted by an annotation", specs: specs(locks("")), want: denied,
			write: update(stored, configMap(frozen+", annotations: {belay.dev/create-only: 'false'}",
				"a: one, b: one"))},
		{name: "show conditions the stored object", write: changed, want: denied,
			specs: specs(locks("") + `matchConditions: [{name: c, expression: "object.data.a == 'one'"}]`)},
		{
			name: "guard a label that a condition selects by", write: unlabelled, want: denied, says: "that make it so",
			specs: specs(byCondition),
		},
		{
			name:  "but no other label",
			write: update(stored, configMap("labels: {frozen: 'yes', a: b}", "a: one, b: one")), want: "a:pass",
			specs: specs(byCondition),
		},
		{
			name: "are lifted by an exception", specs: specs(locks(""), "policies: [a]"), write: changed,
			want: "a:excepted",
		},
		{name: "but not by one that the update itself would earn", want: denied,
			specs: specs(locks(""), "policies: [a]\nmatchResources: {objectSelector: {matchLabels: {free: 'yes'}}}"),
			write: update(stored, configMap("labels: {frozen: 'yes', free: 'yes'}", "a: two"))},
	})
}

type parent map[string]any

func (p parent) Parent(context.Context, schema.GroupVersionResource, string, string) (map[string]any, error) {
	if p == nil {
		return nil, errors.New("forbidden")
	}
	return p, nil
}

func (parent) ReplicasPath(context.Context, schema.GroupVersionResource) ([]string, error) {
	return []string{"spec", "replicas"}, nil
}

func TestLocksHoldOnScale(t *testing.T) {
	scale := update(object("autoscaling/v1", "Scale", "", "spec: {}"),
		object("autoscaling/v1", "Scale", "", "spec: {replicas: 2}")).via("scale")
	scale.Resource = metav1.GroupVersionResource{Group: "apps", Version: "v1", Resource: "deployments"}
	locked := parent(object("apps/v1", "Deployment", frozen, ""))
	for _, test := range []struct {
		name, options string
		parent        parent
		want, patch   string
	}{
		{"of a selected parent", "", locked, "changes spec.replicas", ""},
		{"not of another", "", parent(object("apps/v1", "Deployment", "", "")), "", ""},
		{"not if replicas is free", "unlockedFields: [spec.replicas]", locked, "", ""},
		{"with a warning if the parent cannot be read", "", nil, "its lock was not checked: forbidden", ""},
		{
			"by putting replicas back", "onUpdate: ignore", locked, "changes spec.replicas",
			`[{"op":"replace","path":"/spec/replicas","value":0}]`,
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			set, cluster := setOf(t, strings.Replace(locks(test.options), on("configmaps", "CREATE"),
				on("apps:deployments"), 1)), clusterOf()
			cluster.Parents = test.parent
			verdict := must(set.Validate(t.Context(), scale.request(), cluster))
			if !strings.Contains(allText(verdict), test.want) ||
				verdict.Denied() != strings.HasPrefix(test.want, "changes") {
				t.Errorf("want %q, got:\n%s", test.want, allText(verdict))
			}
			if patch := must(set.Mutate(t.Context(), scale.request(), cluster)).Patch; string(patch) != test.patch {
				t.Errorf("got the patch %s, want %s", patch, test.patch)
			}
		})
	}
}
