package policies

import (
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/belay-k8s/belay/test/e2e"
)

const withTemplates = "podTemplates: true\n"

func TestARuleOnPodsStopsEveryBuiltInWorkload(t *testing.T) {
	t.Parallel()
	s := newFixture(t).dryRun()
	s.policy("images", onPods+withTemplates+trustsImages)
	const (
		template = `template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: %s}]}}`
		selected = `selector: {matchLabels: {a: b}}, ` + template
		job      = `template: {spec: {restartPolicy: Never, containers: [{name: c, image: %s}]}}`
	)
	for _, workload := range []string{
		`apiVersion: apps/v1, kind: Deployment, spec: {` + selected + `}`,
		`apiVersion: apps/v1, kind: ReplicaSet, spec: {` + selected + `}`,
		`apiVersion: apps/v1, kind: StatefulSet, spec: {` + selected + `}`,
		`apiVersion: apps/v1, kind: DaemonSet, spec: {` + selected + `}`,
		`apiVersion: v1, kind: ReplicationController, spec: {` + template + `}`,
		`apiVersion: batch/v1, kind: Job, spec: {` + job + `}`,
		`apiVersion: batch/v1, kind: CronJob, spec: {schedule: "@daily", jobTemplate: {spec: {` + job + `}}}`,
	} {
		object := `{metadata: {name: w}, ` + workload + `}`
		s.create(fmt.Sprintf(object, "trusted/app")).allowed()
		s.create(fmt.Sprintf(object, "other/app")).denied("images must be trusted")
	}
}

func TestATemplateIsJudgedByItsOwnLabelsAndAfterPodMutations(t *testing.T) {
	t.Parallel()
	s := newFixture(t).dryRun()
	s.policy("images", onPods+withTemplates+trustsImages+`matchResources: {objectSelector: {matchLabels: {app: web}}}`)
	s.create(deployment("web", "other/app")).denied("images must be trusted")
	s.create(deployment("batch", "other/app")).allowed()

	s.policy("mirror",
		onPods+jsonPatch(`[JSONPatch{op: 'replace', path: '/spec/containers/0/image', value: 'trusted/app'}]`))
	var stored appsv1.Deployment
	s.convert(s.given(deployment("web", "other/app")).Object, &stored)
	if image := stored.Spec.Template.Spec.Containers[0].Image; image != "other/app" {
		t.Fatalf("the template was mutated: its image is %s", image)
	}
}

func TestADeploymentFromBeforeAPolicyCanRollOutTheFix(t *testing.T) {
	t.Parallel()
	cluster.Need(t, e2e.ControllerManager)
	s := newFixture(t)
	awaitPods := func(image string) {
		e2e.Eventually(t, "the only Pod runs "+image, func() error {
			var pods corev1.PodList
			if err := cluster.Client.List(t.Context(), &pods, client.InNamespace(s.namespace)); err != nil {
				return err
			}
			if len(pods.Items) != 1 || pods.Items[0].Spec.Containers[0].Image != image {
				return fmt.Errorf("there are %d Pods, or the wrong one", len(pods.Items))
			}
			return nil
		})
	}
	// With no kubelet no Pod becomes available, so the rollout must not wait for one.
	web := s.patch(s.given(deployment("web", "other/app")), `spec: {strategy: {rollingUpdate: {maxUnavailable: 1}}}`).
		allowed().object
	awaitPods("other/app")

	s.policy("images", onPods+withTemplates+trustsImages)
	s.patch(web, `metadata: {labels: {a: b}}`).allowed()
	s.patch(web, `spec: {template: {spec: `+podSpec("other/next")+`}}`).denied("images must be trusted")
	s.patch(web, `spec: {template: {spec: `+podSpec("trusted/app")+`}}`).allowed()
	awaitPods("trusted/app")
}
