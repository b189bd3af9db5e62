package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/belay-k8s/belay/test/e2e"
)

const (
	podsPerNode       = 30
	podsPerReplicaSet = 5
	podsPerNamespace  = 100
)

func nodeName(pod int) string { return fmt.Sprintf("node-%04d.north.example", pod/podsPerNode) }

// digest gives 64 hexadecimal digits that are the same in every run.
func digest(of string, i int) string { return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, of, i))) }

// ordinaryPod returns the Pod of deployment.yaml as a ReplicaSet would create it. What a real cluster's workloads
// do not share differs between ReplicaSets, so that a server gains no more from equal strings than it would there.
func ordinaryPod(i int, namespace string) (*corev1.Pod, error) {
	var deployment appsv1.Deployment
	if err := yaml.Unmarshal(ownDeployment, &deployment); err != nil {
		return nil, err
	}
	set := i / podsPerReplicaSet
	app, hash, uid := fmt.Sprintf("ledger-%d", set), digest("template", set)[:10], digest("owner", set)
	pod := &corev1.Pod{ObjectMeta: deployment.Spec.Template.ObjectMeta, Spec: deployment.Spec.Template.Spec}
	pod.Namespace, pod.GenerateName = namespace, app+"-"+hash+"-"
	pod.Name = pod.GenerateName + digest("name", i)[:8]
	maps.Copy(pod.Labels, map[string]string{
		"app.kubernetes.io/name": app, "pod-template-hash": hash, "team": fmt.Sprintf("team-%d", set%40),
	})
	pod.Annotations = map[string]string{"checksum/settings": digest("settings", set), "prometheus.io/scrape": "true"}
	pod.OwnerReferences = []metav1.OwnerReference{{
		APIVersion: "apps/v1", Kind: "ReplicaSet", Name: app + "-" + hash, Controller: new(true),
		UID: types.UID(fmt.Sprintf("%s-%s-%s-%s-%s", uid[:8], uid[8:12], uid[12:16], uid[16:20], uid[20:32])),
	}}
	pod.Spec.NodeName, pod.Spec.ServiceAccountName = nodeName(i), app

	// The ServiceAccount admission plugin, which would add this, is off where there is no controller manager.
	token := "kube-api-access-" + digest("token", i)[:5]
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: token, VolumeSource: corev1.VolumeSource{
		Projected: &corev1.ProjectedVolumeSource{Sources: []corev1.VolumeProjection{
			{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{Path: "token"}},
			{ConfigMap: &corev1.ConfigMapProjection{
				LocalObjectReference: corev1.LocalObjectReference{Name: "kube-root-ca.crt"},
				Items:                []corev1.KeyToPath{{Key: "ca.crt", Path: "ca.crt"}},
			}},
		}},
	}})
	for c := range pod.Spec.Containers {
		container := &pod.Spec.Containers[c]
		container.Image = fmt.Sprintf("images.example/%s/%s:v%d", app, container.Name, 1+set%90)
		container.ReadinessProbe = container.LivenessProbe.DeepCopy()
		container.Env = append(container.Env,
			corev1.EnvVar{Name: "DATABASE_URL", Value: "postgres://" + app + ".databases.example/" + container.Name},
			corev1.EnvVar{Name: "REVISION", Value: digest("revision", set)[:40]})
		container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{
			Name: token, ReadOnly: true, MountPath: "/var/run/secrets/kubernetes.io/serviceaccount",
		})
	}
	return pod, nil
}

// setRunning gives a Pod the status that a kubelet would.
func setRunning(pod *corev1.Pod, i int) {
	started, node, status := metav1.NewTime(time.Now().Add(-time.Duration(i)*time.Minute)), i/podsPerNode, &pod.Status
	status.Phase, status.StartTime = corev1.PodRunning, &started
	status.HostIP = fmt.Sprintf("10.0.%d.%d", node/250, 1+node%250)
	status.PodIP = fmt.Sprintf("10.1.%d.%d", i/250, 1+i%250)
	status.HostIPs, status.PodIPs = []corev1.HostIP{{IP: status.HostIP}}, []corev1.PodIP{{IP: status.PodIP}}
	for _, condition := range []corev1.PodConditionType{
		corev1.PodReadyToStartContainers, corev1.PodInitialized, corev1.PodReady, corev1.ContainersReady,
		corev1.PodScheduled,
	} {
		status.Conditions = append(status.Conditions,
			corev1.PodCondition{Type: condition, Status: corev1.ConditionTrue, LastTransitionTime: started})
	}
	for _, container := range pod.Spec.Containers {
		running := corev1.ContainerStatus{
			Name: container.Name, Ready: true, Started: new(true), RestartCount: int32(i % 3),
			Image: container.Image, ImageID: container.Image + "@sha256:" + digest(container.Image, 0),
			ContainerID: "containerd://" + digest(container.Name, i),
			State:       corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: started}},
			Resources:   &container.Resources, AllocatedResources: container.Resources.Requests,
		}
		for _, mount := range container.VolumeMounts {
			running.VolumeMounts = append(running.VolumeMounts,
				corev1.VolumeMountStatus{Name: mount.Name, MountPath: mount.MountPath, ReadOnly: mount.ReadOnly})
		}
		status.ContainerStatuses = append(status.ContainerStatuses, running)
	}
}

// createRunningPods writes spec and status as two managers, so that the API server records real managedFields.
func createRunningPods(ctx context.Context, cluster *e2e.Cluster, count int) error {
	names := numbered("payments", 1+(count-1)/podsPerNamespace)
	if err := createNamespaces(ctx, cluster, names...); err != nil {
		return err
	}
	return concurrently(ctx, count, func(ctx context.Context, i int) error {
		pod, err := ordinaryPod(i, names[i/podsPerNamespace])
		if err != nil {
			return err
		}
		pods := cluster.Clientset.CoreV1().Pods(pod.Namespace)
		if pod, err = pods.Create(ctx, pod, metav1.CreateOptions{FieldManager: "kube-controller-manager"}); err != nil {
			return err
		}
		setRunning(pod, i)
		_, err = pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{FieldManager: "kubelet"})
		return err
	})
}
