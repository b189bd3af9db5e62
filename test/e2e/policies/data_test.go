package policies

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay-k8s/belay/api/v1alpha1"
	"github.com/belay-k8s/belay/test/e2e"
)

const looksUpWidgets = `
lookups: [{name: widgets, apiVersion: $ID.example/v1, kind: Widget}]
validations: [{expression: "!lookups.widgets.exists(w, w.metadata.name == object.metadata.name)",
    message: a widget has that name}]
`

func TestALookupFollowsTheObjectsThatItSelects(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	s.defineWidgets()
	s.grant("$ID.example", "widgets")
	listed := `{apiVersion: $ID.example/v1, kind: Widget, metadata: {name: %s, labels: {listed: "true"}},
		spec: {size: 7}}`
	first := s.given(fmt.Sprintf(listed, "first"))
	s.given(widget("unlisted", ""))
	s.inNewNamespace(nil).given(fmt.Sprintf(listed, "far"))
	s.policy("report", onConfigMaps+`
lookups:
- {name: whole, apiVersion: $ID.example/v1, kind: Widget, namespace: $NS,
    labelSelector: {matchLabels: {listed: "true"}}}
- {name: bare, apiVersion: $ID.example/v1, kind: Widget, metadataOnly: true}
validations:
- expression: "false"
  messageExpression: >-
    'whole=[' + lookups.whole.map(w, w.metadata.name + ':' + string(w.spec.size)).join(',') + '] bare=' +
    string(lookups.bare.filter(w, w.kind == 'Widget' && !has(w.spec)).size())`)
	probe := configMap("probe", "")
	s.create(probe).denied("whole=[first:7] bare=3")

	s.given(fmt.Sprintf(listed, "another"))
	s.eventuallyDenied(probe, "whole=[another:7,first:7] bare=4")
	s.patch(first, `metadata: {labels: null}`).allowed()
	s.eventuallyDenied(probe, "whole=[another:7] bare=4")
}

func TestAMissingKindOrPermissionShowsInReadyAndHeals(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	policy := s.draft("names", onConfigMaps+looksUpWidgets)
	s.createWithCleanup(policy)
	notReady := func(reason string, remedy ...string) {
		t.Helper()
		e2e.Must(t,
			containsAll(s.awaitCondition(policy, v1alpha1.ConditionReady, metav1.ConditionFalse, reason), remedy...))
		s.eventuallyDenied(configMap("free", ""), append(remedy, policy.GetName())...)
		s.dryRun().create(pod("unmatched", "app")).allowed()
		s.awaitMetric("belay_policy_ready", `policy="$ID-names"`, 0)
	}
	notReady("KindNotFound", "Widget", "install its CRD")
	definition := s.defineWidgets()
	s.given(widget("taken", ""))
	notReady("PermissionMissing", `list and watch on resource "widgets"`, "belay.dev/aggregate-to-belay")

	s.grant("$ID.example", "widgets")
	s.awaitReady(policy)
	s.awaitMetric("belay_policy_ready", `policy="$ID-names"`, 1)
	s.dryRun().create(configMap("free", "")).allowed()
	s.create(configMap("taken", "")).denied("a widget has that name")

	s.delete(definition).allowed()
	notReady("KindNotFound", "install its CRD")
}

func TestAWatchLastsOnlyWhileAPolicyNamesItsKind(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	s.defineWidgets()
	s.grant("$ID.example", "widgets")
	awaitWatches := func(want string) {
		t.Helper()
		e2e.Eventually(t, "there are "+want+" watches of widgets in the namespace", func() error {
			text, err := cluster.Clientset.RESTClient().Get().AbsPath("/metrics").DoRaw(t.Context())
			for line := range strings.Lines(string(text)) {
				// The control plane's own watches span all namespaces.
				if containsAll(line, "apiserver_longrunning_requests{", s.id+".example", `scope="namespace"`,
					`verb="WATCH"`) == nil {
					return containsAll(line, "} "+want+"\n")
				}
			}
			return fmt.Errorf("no such series (%v)", err) //nolint:errorlint // It may be nil.
		})
	}
	spec := onConfigMaps + strings.Replace(looksUpWidgets, "kind: Widget", "kind: Widget, namespace: $NS", 1)
	first, second := s.policy("first", spec), s.policy("second", spec)
	awaitWatches("1")
	s.delete(first).allowed()
	s.given(widget("taken", ""))
	s.eventuallyDenied(configMap("taken", ""), second.GetName(), "a widget has that name")
	s.delete(second).allowed()
	awaitWatches("0")
}

func TestABrandNewNamespaceIsJudgedByItsLabels(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	s.policy("team", onConfigMaps+
		`validations: [{expression: "false", messageExpression: "'team ' + namespaceObject.metadata.labels.team"}]`)
	for i := range 10 {
		s.namespace = s.given(fmt.Sprintf(
			`{apiVersion: v1, kind: Namespace, metadata: {name: $ID-%[1]d, labels: {fixture: $ID, team: t%[1]d}}}`,
			i)).GetName()
		s.create(configMap("first", "")).denied(fmt.Sprintf("team t%d", i))
	}
}

func TestTheMetricsShowWhatTheCachesCost(t *testing.T) {
	t.Parallel()
	if heap, err := cluster.Replicas()[0].Metric("go_memstats_heap_inuse_bytes"); heap == 0 {
		t.Fatalf("the metrics lack the size of the heap (%v)", err)
	}
}

func TestAnIndexFollowsItsObjectsAndSaysWhereItErrs(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	s.defineWidgets()
	s.grant("$ID.example", "widgets")
	first := s.given(widget("first", "hosts: [a, b], size: 1"))
	policy := s.policy("hosts", onConfigMaps+`
lookups: [{name: byHost, apiVersion: $ID.example/v1, kind: Widget, index: object.spec.hosts, fields: [spec.size]}]
validations:
- expression: "!(object.metadata.name in indexes.byHost)"
  messageExpression: >-
    'taken by ' + indexes.byHost[object.metadata.name]
    .map(w, w.metadata.name + ':' + w.spec.map(k, k).join()).join(',')`)
	s = s.dryRun()
	s.create(configMap("b", "")).denied("taken by first:size.")
	s.create(configMap("c", "")).allowed()

	writer := s.as("admin", "system:masters")
	writer.given(widget("another", "hosts: [b, c]"))
	s.eventuallyDenied(configMap("b", ""), "taken by another:,first:size.")
	writer.patch(first, `spec: {hosts: null}`).allowed()
	s.eventuallyAllowed(configMap("a", ""))
	e2e.Must(t, containsAll(s.awaitCondition(policy, v1alpha1.ConditionWarning, metav1.ConditionTrue, "IndexErrs"),
		"spec.lookups[0].index", s.namespace+"/first", "no such key: hosts"))
	s.awaitReady(policy)
	s.create(configMap("c", "")).denied("taken by another")

	writer.delete(first).allowed()
	s.awaitNoWarning(policy)
}
