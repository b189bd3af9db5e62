package cli

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing/fstest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/belay-k8s/belay/test/e2e"
)

// A chart is one version of the release "shop".
type chart struct {
	templates []string
	crds      []string
}

func chartOf(templates ...string) chart { return chart{templates: templates} }

func (s fixture) writeChart(c chart) string {
	cluster.Need(s, "helm")
	files := fstest.MapFS{"Chart.yaml": {Data: []byte("apiVersion: v2\nname: shop\nversion: 1.0.0\n")}}
	for i, text := range c.templates {
		files[fmt.Sprintf("templates/%02d.yaml", i)] = &fstest.MapFile{Data: []byte(s.expand(text) + "\n")}
	}
	if c.crds != nil {
		files["crds/all.yaml"] = &fstest.MapFile{Data: []byte(s.expand(join(c.crds...)))}
	}
	folder := s.TempDir()
	e2e.Must(s, os.CopyFS(folder, files))
	return folder
}

func (s fixture) render(c chart) string {
	s.Helper()
	return s.run("helm", "", "template", "shop", s.writeChart(c), "-n", "$ID", "--include-crds").Succeeds(s).Stdout
}

// helmUpgrade runs "helm upgrade --install". It stands in for the kubelet, and ends each hook's Pod. Helm would wait in
// vain for a Job whose Pod is refused, so then it is stopped, and fails.
func (s fixture) helmUpgrade(c chart, flags ...string) e2e.Output {
	ctx, stop := context.WithTimeout(s.Context(), 3*time.Minute)
	refusal := make(chan string)
	go func() {
		message := ""
		_ = wait.PollUntilContextCancel(ctx, 150*time.Millisecond, false, func(ctx context.Context) (bool, error) {
			s.endHookPods(ctx)
			message = s.refusalOfAJobsPod(ctx)
			return message != "", nil
		})
		stop()
		refusal <- message
	}()
	output := cluster.Run(ctx, "", "helm",
		append([]string{"upgrade", "--install", "shop", s.writeChart(c), "-n", s.id}, flags...)...)
	stop()
	output.Stderr += <-refusal
	return output
}

// Errors are ignored in these two, since they are called again and again.
func (s fixture) endHookPods(ctx context.Context) {
	pods := cluster.Clientset.CoreV1().Pods(s.id)
	list, _ := pods.List(ctx, metav1.ListOptions{FieldSelector: "status.phase=Pending"})
	for _, pod := range list.Items {
		if pod.Spec.RestartPolicy == corev1.RestartPolicyNever {
			_, _ = pods.Patch(ctx, pod.Name, types.MergePatchType, []byte(`{"status": {"phase": "Succeeded"}}`),
				metav1.PatchOptions{}, "status")
		}
	}
}

func (s fixture) refusalOfAJobsPod(ctx context.Context) string {
	list, _ := cluster.Clientset.CoreV1().Events(s.id).List(ctx,
		metav1.ListOptions{FieldSelector: "reason=FailedCreate,involvedObject.kind=Job,involvedObject.name=blocked"})
	if len(list.Items) == 0 {
		return ""
	}
	return list.Items[0].Message
}

// annotated gives a manifest from object some annotations, written as entries of a flow mapping.
func annotated(manifest string, annotations ...string) string {
	return replaceOnce(manifest, "metadata: {", "metadata: {annotations: {"+strings.Join(annotations, ", ")+"}, ")
}

func hook(events string) string { return "helm.sh/hook: '" + events + "'" }

const (
	deleteAfter   = "helm.sh/hook-delete-policy: 'before-hook-creation,hook-succeeded'"
	neverDelete   = "helm.sh/hook-delete-policy: hook-failed"
	keep          = "helm.sh/resource-policy: keep"
	locked        = "belay.dev/create-only: 'true'"
	ignoring      = locked + ", belay.dev/on-update: ignore"
	preventDelete = locked + ", belay.dev/prevent-delete: 'true'"
)

func serviceAccount(name string) string { return object("v1", "ServiceAccount", name, "") }

func job(name, podFields string) string {
	return object("batch/v1", "Job", name, "spec: {template: "+template("restartPolicy: Never, "+podFields)+"}")
}

func claim(name string) string {
	return object("v1", "PersistentVolumeClaim", name,
		"spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}")
}

func withStrategy(deployment, strategy string) string {
	return replaceOnce(deployment, "spec: {", "spec: {strategy: {"+strategy+"}, ")
}
