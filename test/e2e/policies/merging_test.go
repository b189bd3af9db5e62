package policies

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestManyPoliciesShareEntriesThatSendNoMoreThanTheirOwnWould(t *testing.T) {
	s := newFixture(t)
	s.awaitEntries(0)
	var policies []*unstructured.Unstructured
	for i := range 20 {
		numbered := strings.NewReplacer("#", fmt.Sprint(i)).Replace
		policies = append(policies,
			s.draft(numbered("key-#"), onConfigMaps+forbidsBad+numbered(`matchConditions:
- name: has-key
  expression: "object.?data.orValue({}).exists(k, k.startsWith('key-#.')) && object.?data.?a != object.?data.?bad"
- {name: changed, expression: "oldObject == null || object.data.bad != oldObject.data.bad"}
- {name: named, expression: "object.metadata.name != 'spared' // a comment"}`)),
			s.draft(numbered("team-#"), onPods+withTemplates+trustsImages+addsLabel+
				numbered(`matchResources: {namespaceSelector: {matchLabels: {team: t#}}}`)))
	}
	s.installAll(policies...)
	s.awaitEntries(4)
	selected, other := s.inNewNamespace(map[string]string{"team": "t7"}).dryRun(),
		s.inNewNamespace(map[string]string{"team": "t20"}).dryRun()

	s = s.dryRun()
	const twoKeys = "bad: x, key-3.a: x, key-19.a: x"
	if calls := s.calls(func() {
		s.create(configMap("both", twoKeys)).denied("refused by 2 rules", s.id+"-key-3 ", s.id+"-key-19 ")
	}); calls != 1 {
		t.Errorf("a request for two policies made %d calls", calls)
	}
	selected.create(deployment("web", "other/app")).denied("refused by Policy " + s.id + "-team-7 ")
	selected.create(pod("web", "trusted/app")).has("yes", "metadata", "labels", "added")

	// Twenty loops over these keys would pass the cost limit of the one expression that they share.
	var manyKeys strings.Builder
	for i := range 12_000 {
		fmt.Fprintf(&manyKeys, "k%d: x, ", i)
	}
	s.create(configMap("large", manyKeys.String()+"bad: x")).allowed()

	s.stopServer()
	s.create(configMap("both", twoKeys)).failed(webhookCallFailed)
	selected.create(pod("web", "trusted/app")).failed(webhookCallFailed)
	s.create(configMap("spared", twoKeys)).allowed()
	s.create(configMap("other-key", "bad: x, key-20.a: x")).allowed()
	other.create(pod("web", "other/app")).allowed()
	other.create(deployment("web", "other/app")).allowed()
}
