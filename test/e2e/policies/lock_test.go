package policies

import (
	"testing"

	"github.com/belay-k8s/belay/test/e2e"
)

const (
	byLabel  = `matchResources: {objectSelector: {matchLabels: {frozen: "true"}}}` + "\n"
	frozenCM = `{apiVersion: v1, kind: ConfigMap, metadata: {name: frozen, labels: {frozen: "true"}},
		data: {a: "1", b: "1"}}`
)

func TestAPolicyLocksWhatItMatchesWithTheLabelsItMatchedBy(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	policy := s.policy("lock",
		onConfigMaps+byLabel+`lock: {lockedFields: [data.a], unlockedFor: [rotator], preventDelete: true}`)
	frozen, free := s.given(frozenCM), s.given(configMap("free", `a: "1"`))

	s.patch(frozen, `data: {a: "2"}`).denied(policy.GetName(), "data.a", "PolicyException")
	s.patch(frozen, `metadata: {labels: {frozen: null}}`).denied(policy.GetName())
	s.delete(frozen).denied(policy.GetName())
	s.patch(frozen, `{data: {b: "2"}, metadata: {labels: {other: x}}}`).allowed()
	s.as("rotator", "system:masters").patch(frozen, `data: {a: "3"}`).allowed()
	// The lock depends on the stored object's label, so the update that adds the label is allowed.
	s.patch(free, `{data: {a: "2"}, metadata: {labels: {frozen: "true"}}}`).allowed()
}

func TestOnlyAnExceptionLiftsAPolicysLock(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	s.policy("lock", onConfigMaps+byLabel+`lock: {}`)
	frozen := s.given(frozenCM)
	s.patch(frozen, `{data: {a: "2"}, metadata: {annotations: {belay.dev/create-only: "false"}}}`).denied()
	s.exception("repair", `policies: [$ID-lock]`)
	s.patch(frozen, `data: {a: "2"}`).has("2", "data", "a")
}

func TestAPolicysLockCanIgnoreOrWarn(t *testing.T) {
	t.Parallel()
	for mode, want := range map[string]string{"ignore": "1", "Warn": "2"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			s := newFixture(t)
			s.policy("lock", onConfigMaps+byLabel+`lock: {onUpdate: `+mode+`}`)
			s.patch(s.given(frozenCM), `data: {a: "2"}`).has(want, "data", "a").warned("data.a")
		})
	}
}

func TestAPolicysLockCoversScaleAndSparesTheControlPlane(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	s.policy("lock", byLabel+`
matchConstraints: {resourceRules: [{apiGroups: [apps], apiVersions: [v1], operations: [UPDATE],
    resources: [deployments]}]}
lock: {}`)
	s.patch(s.given(deployment("frozen", "app")), `metadata: {labels: {frozen: "true"}}`).allowed()
	s.given(deployment("free", "app"))
	scale := func(name string, flags ...string) e2e.Output {
		return cluster.Kubectl(t.Context(), "",
			append([]string{"scale", "-n", s.namespace, "deployment", name, "--replicas=2"}, flags...)...)
	}
	scale("frozen").Fails(t, "spec.replicas")
	scale("free").Succeeds(t)
	scale("frozen", "--as=system:serviceaccount:kube-system:horizontal-pod-autoscaler", "--as-group=system:masters").
		Succeeds(t)
}

func TestAPolicysLockKnowsWhichFieldACustomResourceScales(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	s.defineWidgets()
	s.grant(s.id+".example", "widgets")
	s.policy("lock", onWidgets+`lock: {lockedFields: [spec.size]}`)
	s.given(widget("a", "size: 1"))
	kubectl := func(args ...string) e2e.Output {
		return cluster.Kubectl(t.Context(), "", append(args, "-n", s.namespace, "widgets."+s.id+".example/a")...)
	}
	e2e.Eventually(t, "Belay may read widgets", func() error {
		return kubectl("auth", "can-i", "get", "--as="+e2e.ServiceAccount).Err()
	})
	kubectl("scale", "--replicas=7").Fails(t, "spec.size")
}

func TestAPolicyThatMutatesAndIgnoresDoesBothAndSparesTheRestInAnOutage(t *testing.T) {
	s := newFixture(t)
	s.policy("both", addsLabel+`
matchConstraints: {resourceRules: [{apiGroups: [apps], apiVersions: [v1], operations: [CREATE],
    resources: [deployments], resourceNames: [held]}]}
lock: {onUpdate: ignore}`)
	s.dryRun().create(deployment("held", "app")).has("yes", "metadata", "labels", "added")
	held, free := s.given(deployment("held", "app")), s.given(deployment("free", "app"))
	s.patch(held, `spec: {replicas: 2}`).has(int64(1), "spec", "replicas")
	scale := func() e2e.Output {
		return cluster.Kubectl(t.Context(), "", "scale", "-n", s.namespace, "deployment",
			"held", "free", "--replicas=3")
	}
	scale().Succeeds(t, "spec.replicas was ignored")

	s.stopServer()
	s.patch(held, `spec: {replicas: 2}`).failed(webhookCallFailed)
	s.patch(free, `spec: {replicas: 2}`).allowed()
	s.patchSubresource(held, "status", `status: {collisionCount: 1}`).allowed()
	scale().Succeeds(t)
}
