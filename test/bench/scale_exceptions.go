package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/belay-k8s/belay/api/v1alpha1"
	"github.com/belay-k8s/belay/test/e2e"
)

// An exceptionKind is one way for an exception to choose Pods, by a name that is the exception's own.
type exceptionKind struct {
	narrow func(spec *v1alpha1.PolicyExceptionSpec, name string)
	// cover changes a Pod so that the exception covers it.
	cover func(pod *corev1.Pod, name string)
}

var exceptionKinds = []exceptionKind{{
	func(spec *v1alpha1.PolicyExceptionSpec, name string) {
		spec.MatchResources = &admissionregistrationv1.MatchResources{
			NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: name}},
		}
	},
	func(pod *corev1.Pod, name string) { pod.Namespace = name },
}, {
	func(spec *v1alpha1.PolicyExceptionSpec, name string) {
		spec.MatchResources = &admissionregistrationv1.MatchResources{
			ObjectSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"vendor": name}},
		}
	},
	func(pod *corev1.Pod, name string) { pod.Labels["vendor"] = name },
}, {
	func(spec *v1alpha1.PolicyExceptionSpec, name string) {
		spec.MatchResources = newPolicy(name, "", "pods").Spec.MatchConstraints
		spec.MatchResources.ResourceRules[0].ResourceNames = []string{name}
	},
	func(pod *corev1.Pod, name string) { pod.Name = name },
}, {
	func(spec *v1alpha1.PolicyExceptionSpec, name string) { spec.Images = []string{name + ".example/*"} },
	func(pod *corev1.Pod, name string) { pod.Spec.Containers[0].Image = name + ".example/agent:latest" },
}, {
	func(spec *v1alpha1.PolicyExceptionSpec, name string) {
		spec.MatchConditions = []admissionregistrationv1.MatchCondition{{
			Name: "account", Expression: fmt.Sprintf("object.spec.?serviceAccountName.orValue('') == '%s'", name),
		}}
	},
	func(pod *corev1.Pod, name string) { pod.Spec.ServiceAccountName = name },
}}

// measureExceptions uses a second control plane for the server with no exceptions, so that the two can take turns.
func (s *scaleRun) measureExceptions(ctx context.Context) error {
	const target = "at most 2.0 times"
	names := numbered("vendor", s.scaled(1000, len(exceptionKinds)))
	allowedRow := s.addRow(target,
		"CPU for an allowed Pod create against 20 policies, with %d exceptions that do not cover it, over none",
		len(names))
	refusedRow := s.addRow(target, "the same, refused")

	with, _, err := s.sharedCluster(ctx)
	if err != nil {
		return err
	}
	without, err := s.startCluster(ctx)
	if err != nil {
		return err
	}
	defer without.Stop()
	work, err := loadInputs(ctx, s.inputs, without)
	if err != nil {
		return err
	}
	// Screens with exceptions take several entries, and a replay needs one that runs all the policies.
	policies := allUnscreened(work.policies)
	if err := errors.Join(install(ctx, with, policies), install(ctx, without, policies)); err != nil {
		return err
	}
	if err := installExceptions(ctx, with, names, work.policies); err != nil {
		return err
	}
	if err := checkExceptions(ctx, with, without, names, work.podAllow); err != nil {
		return err
	}
	many, _, manyErr := podEntries(ctx, with)
	none, _, noneErr := podEntries(ctx, without)
	if err := errors.Join(manyErr, noneErr); err != nil {
		return err
	}
	all := []*benchmark{
		{server: "with exceptions", work: "allowed", target: many, review: work.podAllow, want: allowed},
		{server: "with none", work: "allowed", target: none, review: work.podAllow, want: allowed},
		{server: "with exceptions", work: "refused", target: many, review: work.podDeny, want: refused},
		{server: "with none", work: "refused", target: none, review: work.podDeny, want: refused},
	}
	shorter := s.options
	shorter.turn = max(s.turn/4, time.Duration(s.size*float64(s.turn)))
	if err := shorter.replayByTurns(ctx, all); err != nil {
		return err
	}
	reportCostOver(allowedRow, all[0], all[1])
	reportCostOver(refusedRow, all[2], all[3])
	return nil
}

func reportCostOver(result *row, with, without *benchmark) {
	microseconds := func(b *benchmark) float64 {
		return b.median(func(round int) float64 { return 1000 * milliseconds(b.samples[round].cpu) })
	}
	ratio := with.costOver(without)
	result.set(ratio <= 2, "%.1f times (%.0f µs over %.0f µs)", ratio, microseconds(with), microseconds(without))
}

// installExceptions creates exceptions of each kind by turns. Each names all the policies.
func installExceptions(ctx context.Context, cluster *e2e.Cluster, names []string, policies []v1alpha1.Policy) error {
	var lifted []string
	for _, policy := range policies {
		lifted = append(lifted, policy.Name)
	}
	if err := createAll(ctx, cluster, len(names), func(i int) client.Object {
		exception := newException(names[i], slices.Clone(lifted)...)
		exceptionKinds[i%len(exceptionKinds)].narrow(&exception.Spec, names[i])
		return exception
	}); err != nil {
		return err
	}
	if err := awaitExceptionsReady(ctx, cluster); err != nil {
		return err
	}
	return awaitIdle(ctx, cluster)
}

// checkExceptions shows that the last exception of each kind is in force, since one that is not would cost nothing.
// It admits a Pod that the other cluster refuses.
func checkExceptions(ctx context.Context, with, without *e2e.Cluster, names []string, review []byte) error {
	const anyRefusal = "denied the request"
	var decoded struct{ Request struct{ Namespace string } }
	bad, err := podIn(review)
	if err := errors.Join(err, json.Unmarshal(review, &decoded)); err != nil {
		return err
	}
	bad.Namespace, bad.Spec.Containers[0].Image = decoded.Request.Namespace, "unknown.example/agent:latest"
	needed, writes := []string{bad.Namespace}, []e2e.Write{podCreate(with, bad.Namespace, bad, anyRefusal)}
	for i := len(names) - len(exceptionKinds); i < len(names); i++ {
		covered := bad.DeepCopy()
		exceptionKinds[i%len(exceptionKinds)].cover(covered, names[i])
		needed = append(needed, covered.Namespace)
		writes = append(writes,
			podCreate(with, covered.Namespace, covered, ""), podCreate(without, covered.Namespace, covered, anyRefusal))
	}
	if err := errors.Join(
		createNamespaces(ctx, with, needed...), createNamespaces(ctx, without, needed...),
	); err != nil {
		return err
	}
	return awaitVerdicts(ctx, writes...)
}
