package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay-k8s/belay/api/v1alpha1"
	"github.com/belay-k8s/belay/test/e2e"
)

// The namespaces in which Pods are created, each under its own policies.
const (
	noPolicies      = "unguarded"
	belayScreens    = "belay-screens"
	belayValidates  = "belay-validates"
	nativeValidates = "native-validates"
	belayMutates    = "belay-mutates"
	nativeMutates   = "native-mutates"
)

var namespaces = []string{noPolicies, belayScreens, belayValidates, nativeValidates, belayMutates, nativeMutates}

// measureCreates times dry-run creates under Belay's policies and under native ones.
func (f *figures) measureCreates(ctx context.Context, work *inputs, cluster *e2e.Cluster) error {
	if !cluster.AtLeast("1.34") {
		return errors.New("the comparison with native mutating policies needs Kubernetes 1.34")
	}
	log.Print("creating Pods through the API server")
	good, goodErr := podIn(work.podAllow)
	bad, badErr := podIn(work.podDeny)
	if err := errors.Join(goodErr, badErr, setUpNamespaces(ctx, work, cluster)); err != nil {
		return err
	}
	create := func(namespace string, pod *corev1.Pod) (*corev1.Pod, error) {
		return dryRunCreate(ctx, cluster, namespace, pod)
	}
	if err := e2e.Poll(ctx, func() error {
		for _, namespace := range namespaces {
			_, err := create(namespace, bad)
			validates := namespace == belayScreens || namespace == belayValidates || namespace == nativeValidates
			if validates != (apierrors.IsForbidden(err) || apierrors.IsInvalid(err)) {
				return errors.Join(fmt.Errorf("the bad Pod has the wrong verdict in %s", namespace), err)
			}
		}
		plain, plainErr := create(noPolicies, good)
		byBelay, belayErr := create(belayMutates, good)
		byNative, nativeErr := create(nativeMutates, good)
		if err := errors.Join(plainErr, belayErr, nativeErr); err != nil {
			return err
		}
		if len(plain.Spec.InitContainers) > 0 || len(byBelay.Spec.InitContainers) == 0 ||
			!equality.Semantic.DeepEqual([]any{byBelay.Labels, byBelay.Spec}, []any{byNative.Labels, byNative.Spec}) {
			return errors.New("the two kinds of mutating policies do not give the same Pod")
		}
		return nil
	}); err != nil {
		return err
	}

	var err error
	if f.screenedCalls, err = callsDuring(cluster, func() error {
		_, err := timeCreates(ctx, cluster, good, []string{belayScreens}, 1)
		return err
	}); err != nil {
		return err
	}
	f.latencies, err = timeCreates(ctx, cluster, good, namespaces, f.creates)
	return err
}

func callsDuring(cluster *e2e.Cluster, writes func() error) (float64, error) {
	const metric = "belay_admission_requests_total"
	before, beforeErr := cluster.Replicas()[0].Metric(metric)
	err := writes()
	after, afterErr := cluster.Replicas()[0].Metric(metric)
	return after - before, errors.Join(beforeErr, err, afterErr)
}

// timeCreates times dry-run creates from one client. The namespaces take turns request by request, so that all see
// the same machine.
func timeCreates(
	ctx context.Context, cluster *e2e.Cluster, pod *corev1.Pod, namespaces []string, count int,
) (map[string][]time.Duration, error) {
	const warmUp = 30
	latencies, random := map[string][]time.Duration{}, rand.New(rand.NewPCG(1, 0))
	for i := range warmUp + count {
		// Vary the order, so that no namespace always follows the same one and pays to collect its garbage.
		for _, turn := range random.Perm(len(namespaces)) {
			namespace, start := namespaces[turn], time.Now()
			if _, err := dryRunCreate(ctx, cluster, namespace, pod); err != nil {
				return nil, err
			}
			if i >= warmUp {
				latencies[namespace] = append(latencies[namespace], time.Since(start))
			}
		}
	}
	return latencies, nil
}

func dryRunCreate(ctx context.Context, cluster *e2e.Cluster, namespace string, pod *corev1.Pod) (*corev1.Pod, error) {
	// The client writes to the object while it encodes it, and callers share theirs between goroutines.
	own := *pod
	return cluster.Clientset.CoreV1().Pods(namespace).Create(ctx, &own,
		metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
}

func (f *figures) added(namespace string) time.Duration { return addedIn(namespace, f.latencies) }

// addedIn is how much a namespace's policies add to the median time of a create.
func addedIn(namespace string, latencies map[string][]time.Duration) time.Duration {
	return quantile(latencies[namespace], 0.5) - quantile(latencies[noPolicies], 0.5)
}

func podIn(review []byte) (*corev1.Pod, error) {
	var decoded struct{ Request struct{ Object corev1.Pod } }
	err := json.Unmarshal(review, &decoded)
	pod := decoded.Request.Object
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: pod.Name, Labels: pod.Labels}, Spec: pod.Spec}, err
}

func setUpNamespaces(ctx context.Context, work *inputs, cluster *e2e.Cluster) error {
	if err := createNamespaces(ctx, cluster, namespaces...); err != nil {
		return err
	}
	var policies []v1alpha1.Policy
	var native []map[string]any
	for _, policy := range work.policies {
		screened := inNamespace(belayScreens, policy)
		screened.Name += "-screened"
		policies = append(policies, screened, unscreened(inNamespace(belayValidates, policy)))
		native = append(native, asNative("v1", "ValidatingAdmissionPolicy", inNamespace(nativeValidates, policy))...)
	}
	for _, policy := range mutations() {
		policies = append(policies, inNamespace(belayMutates, policy))
		policy.Spec.ReinvocationPolicy = admissionregistrationv1.NeverReinvocationPolicy
		native = append(native, asNative("v1beta1", "MutatingAdmissionPolicy", inNamespace(nativeMutates, policy))...)
	}
	return errors.Join(apply(ctx, cluster, native), install(ctx, cluster, policies))
}

// unscreened makes the API server call Belay for what complies too.
func unscreened(policy v1alpha1.Policy) v1alpha1.Policy {
	policy.Spec.Screening = v1alpha1.ScreeningNever
	return policy
}

func allUnscreened(policies []v1alpha1.Policy) (all []v1alpha1.Policy) {
	for _, policy := range policies {
		all = append(all, unscreened(policy))
	}
	return all
}

func inNamespace(namespace string, policy v1alpha1.Policy) v1alpha1.Policy {
	policy = *policy.DeepCopy()
	policy.Spec.MatchConstraints.NamespaceSelector = &metav1.LabelSelector{
		MatchLabels: map[string]string{corev1.LabelMetadataName: namespace},
	}
	return policy
}

// asNative returns the equivalent native policy and its binding. The Policy must use only native fields.
func asNative(version, kind string, policy v1alpha1.Policy) []map[string]any {
	object := func(kind string, spec any) map[string]any {
		return map[string]any{
			"apiVersion": admissionregistrationv1.GroupName + "/" + version,
			"kind":       kind,
			"metadata":   policy.ObjectMeta,
			"spec":       spec,
		}
	}
	binding := admissionregistrationv1.ValidatingAdmissionPolicyBindingSpec{PolicyName: policy.Name}
	if len(policy.Spec.Validations) > 0 {
		binding.ValidationActions = []admissionregistrationv1.ValidationAction{admissionregistrationv1.Deny}
	}
	return []map[string]any{object(kind, policy.Spec), object(kind+"Binding", binding)}
}
