package main

import (
	"context"
	"fmt"
	"sync/atomic"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/belay-k8s/belay/test/e2e"
)

const tenantRefusal = "images must come from the tenant's own repository"

// tenants are namespaces, of which the first half have a policy and an exception of the same name.
type tenants struct {
	cluster    *e2e.Cluster
	namespaces []string
}

func (t tenants) policyCount() int { return len(t.namespaces) / 2 }

func (t tenants) policy(i int) client.Object {
	name := t.namespaces[i]
	policy := inNamespace(name, validating(name, "", "pods",
		fmt.Sprintf("object.spec.containers.all(c, c.image.startsWith('images.example/%s/'))", name)))
	policy.Spec.Validations[0].Message = tenantRefusal
	policy.Spec.PodTemplates = true
	return &policy
}

func (t tenants) exception(i int) client.Object {
	exception := newException(t.namespaces[i], t.namespaces[i])
	exception.Spec.MatchResources = &admissionregistrationv1.MatchResources{
		ObjectSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "legacy"}},
	}
	return exception
}

// allowed returns a Pod and a Deployment that comply with a tenant's policy, and a Pod that its exception covers.
func (t tenants) allowed(i int) []e2e.Write {
	own := t.namespaces[i]
	return []e2e.Write{
		podCreate(t.cluster, own, tenantPod("web", own), ""),
		t.deploymentCreate(own, tenantPod("web", own), ""),
		podCreate(t.cluster, own, tenantPod("legacy", "other"), ""),
	}
}

// refused returns a Pod and a Deployment that break a tenant's policy.
func (t tenants) refused(i int) []e2e.Write {
	return []e2e.Write{
		podCreate(t.cluster, t.namespaces[i], tenantPod("web", "other"), tenantRefusal),
		t.deploymentCreate(t.namespaces[i], tenantPod("web", "other"), tenantRefusal),
	}
}

// checkVerdicts has every policy refuse something. One tenant in 25 gets all the writes.
func (t tenants) checkVerdicts(ctx context.Context) error {
	writes := []e2e.Write{podCreate(t.cluster, t.namespaces[t.policyCount()], tenantPod("web", "other"), "")}
	for i := range t.policyCount() {
		refused := t.refused(i)
		if i%25 == 0 {
			writes = append(append(writes, refused...), t.allowed(i)...)
		} else {
			writes = append(writes, refused[i%len(refused)])
		}
	}
	return awaitVerdicts(ctx, writes...)
}

// streams returns an allowed and a refused write, which go to another tenant each time that they are sent.
func (t tenants) streams() []e2e.Write {
	byTurns := func(writesOf func(int) []e2e.Write, refusal string) e2e.Write {
		var sent atomic.Int64
		return e2e.Write{Refusal: refusal, Send: func(ctx context.Context) error {
			turn := int(sent.Add(1))
			writes := writesOf(turn % t.policyCount())
			return writes[turn%len(writes)].Send(ctx)
		}}
	}
	return []e2e.Write{byTurns(t.allowed, ""), byTurns(t.refused, tenantRefusal)}
}

func tenantPod(app, repository string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: app, Labels: map[string]string{"app": app}},
		Spec: corev1.PodSpec{
			Containers: []corev1.Container{{Name: app, Image: "images.example/" + repository + "/web:v1"}},
		},
	}
}

func (t tenants) deploymentCreate(namespace string, pod *corev1.Pod, refusal string) e2e.Write {
	return e2e.Write{Refusal: refusal, Send: func(ctx context.Context) error {
		_, err := t.cluster.Clientset.AppsV1().Deployments(namespace).Create(ctx, &appsv1.Deployment{
			ObjectMeta: pod.ObjectMeta,
			Spec: appsv1.DeploymentSpec{
				Selector: &metav1.LabelSelector{MatchLabels: pod.Labels},
				Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels}, Spec: pod.Spec},
			},
		}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	}}
}
