package policies

import (
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay-k8s/belay/api/v1alpha1"
)

func TestAnExceptionLiftsOnlyItsPoliciesFromWhatItMatches(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	s.policy("keys", onConfigMaps+forbidsBad+addsLabel)
	s.policy("other", onConfigMaps+`validations: [{expression: "!object.?data.?worse.hasValue()", message: nor worse}]`)
	exception := s.exception("legacy", `
policies: [$ID-keys]
matchConditions: [{name: legacy, expression: "object.metadata.name.startsWith('legacy')"}]`)
	s.create(configMap("legacy-1", "bad: x")).has(nil, "metadata", "labels", "added")
	s.create(configMap("legacy-2", "worse: x")).denied("nor worse")
	s.create(configMap("modern", "bad: x")).denied("no key may be named bad")

	s.delete(exception).allowed()
	s.eventuallyDenied(configMap("legacy-3", "bad: x"), "no key may be named bad")
}

func TestAnExceptionForImagesCoversTemplatesAndNoOtherContainer(t *testing.T) {
	t.Parallel()
	s := newFixture(t).dryRun()
	s.policy("images", onPods+withTemplates+trustsImages)
	s.exception("mesh", `
policies: [$ID-images]
images: ["mesh/proxy:*"]
matchResources: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: ["*"], resources: [pods]}]}`)
	for _, object := range []func(string, ...string) string{pod, deployment} {
		s.create(object("web", "trusted/app", "mesh/proxy:1")).allowed()
		s.create(object("web", "other/app", "mesh/proxy:1")).denied("images must be trusted")
	}
}

func TestAnExceptionWarnsInItsLastWeekAndThenEnds(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	in := func(d time.Duration) string { return fmt.Sprintf("%q", time.Now().Add(d).UTC().Format(time.RFC3339)) }
	wrong := configMap("wrong", "bad: x")
	s.policy("keys", onConfigMaps+forbidsBad)
	exception := s.exception("temporary", "policies: [$ID-keys]\nexpires: "+in(8*24*time.Hour))
	expiring := func(want int) { s.awaitMetric("belay_policy_exception_expiring", `exception="$ID-temporary"`, want) }
	s.awaitCondition(exception, v1alpha1.ConditionActive, metav1.ConditionTrue, "InForce")
	s.dryRun().create(wrong).silent()
	expiring(0)

	s.patch(exception, `spec: {expires: `+in(6*24*time.Hour)+`}`).warned("expires at")
	s.awaitCondition(exception, v1alpha1.ConditionActive, metav1.ConditionTrue, "ExpiresSoon")
	s.dryRun().create(wrong).warned(exception.GetName(), "expires")
	expiring(1)

	// No object changes when the exception expires, so Belay must notice from the clock alone.
	s.patch(exception, `spec: {expires: `+in(3*time.Second)+`}`).allowed()
	s.awaitCondition(exception, v1alpha1.ConditionActive, metav1.ConditionFalse, "Expired")
	s.awaitReady(exception)
	s.create(wrong).denied("no key may be named bad")
	expiring(0)
}
