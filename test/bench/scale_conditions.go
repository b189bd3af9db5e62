package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/belay-k8s/belay/api/v1alpha1"
	"github.com/belay-k8s/belay/test/e2e"
)

func (s *scaleRun) measureConditions(ctx context.Context) error {
	const target = "at most 0.50 of native"
	names := numbered("conditional", s.scaled(100, 4))
	all := s.addRow(target, "time added to a Pod create by %d policies, each with its own match condition, all true",
		len(names))
	one := s.addRow(target, "the same, with only one true")
	all.fail(s.compareWithNative(ctx, all, names, len(names)))
	one.fail(s.compareWithNative(ctx, one, names, 1))
	return nil
}

// compareWithNative times a Pod for which the conditions of the first so many policies are true.
func (s *scaleRun) compareWithNative(ctx context.Context, result *row, names []string, matching int) error {
	cluster, _, err := s.sharedCluster(ctx)
	if err != nil {
		return err
	}
	pod, err := ordinaryPod(0, "")
	if err != nil {
		return err
	}
	compared := []string{noPolicies, belayValidates, nativeValidates}
	var policies []v1alpha1.Policy
	var native []map[string]any
	for i, name := range names {
		policy := validating(name, "", "pods", fmt.Sprintf("object.metadata.?labels.?breaks.orValue('') != '%s'", name))
		policy.Spec.MatchConditions = []admissionregistrationv1.MatchCondition{
			{Name: "applies", Expression: matchCondition(i, i < matching)},
		}
		policies = append(policies, inNamespace(belayValidates, policy))
		native = append(native, asNative("v1", "ValidatingAdmissionPolicy", inNamespace(nativeValidates, policy))...)
	}
	if err := errors.Join(
		createNamespaces(ctx, cluster, compared...), apply(ctx, cluster, native), install(ctx, cluster, policies),
	); err != nil {
		return err
	}
	if err := checkConditions(ctx, cluster, pod, names, matching); err != nil {
		return err
	}
	if err := awaitIdle(ctx, cluster); err != nil {
		return err
	}
	latencies, err := timeCreates(ctx, cluster, pod, compared, s.scaled(s.creates/2, 30))
	if err != nil {
		return err
	}
	byBelay := milliseconds(addedIn(belayValidates, latencies))
	byNative := milliseconds(addedIn(nativeValidates, latencies))
	if byNative <= 0 {
		return errors.New("the native policies added no time that can be told from noise")
	}
	result.set(byBelay/byNative <= 0.5, "%.2f of native (%.1f ms over %.1f ms)", byBelay/byNative, byBelay, byNative)
	return nil
}

// matchCondition returns by turns a comparison of a label and a loop over containers, each with a value of its own.
func matchCondition(i int, holds bool) string {
	const team = "object.metadata.?labels.?team.orValue('')"
	switch onLabel := i%2 == 0; {
	case onLabel && holds:
		return fmt.Sprintf("%s != 'other-%d'", team, i)
	case onLabel:
		return fmt.Sprintf("%s == 'other-%d'", team, i)
	case holds:
		return fmt.Sprintf("object.spec.containers.all(c, !c.image.startsWith('vendor-%d.example/'))", i)
	}
	return fmt.Sprintf("object.spec.containers.exists(c, c.image.startsWith('vendor-%d.example/'))", i)
}

// checkConditions breaks each policy in turn. Both kinds must refuse that just where the condition is true.
func checkConditions(ctx context.Context, cluster *e2e.Cluster, pod *corev1.Pod, names []string, matching int) error {
	return concurrently(ctx, len(names), func(ctx context.Context, i int) error {
		bad := pod.DeepCopy()
		bad.Labels["breaks"] = names[i]
		return e2e.Poll(ctx, func() error {
			for _, namespace := range []string{belayValidates, nativeValidates} {
				_, err := dryRunCreate(ctx, cluster, namespace, bad)
				refused := err != nil && strings.Contains(err.Error(), "it breaks "+names[i])
				if err != nil && !refused {
					return err
				}
				if refused != (i < matching) {
					return fmt.Errorf("%s gives the wrong verdict in %s", names[i], namespace)
				}
			}
			return nil
		})
	})
}
