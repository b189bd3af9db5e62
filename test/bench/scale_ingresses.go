package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/belay-k8s/belay/api/v1alpha1"
	"github.com/belay-k8s/belay/test/e2e"
)

const (
	hostsPolicy = "unique-ingress-hosts"
	// One Ingress in this many has the host of the one before it, so both fail.
	clashEvery = 25
)

var ingressNamespaces = numbered("site", 50)

func (s *scaleRun) measureIngresses(ctx context.Context) error {
	few := s.scaled(1250, clashEvery)
	many := 4 * few
	cpu := s.addRow("under 10 s", "CPU for a background run of `%s` on %d Ingresses", hostsPolicy, many)
	growth := s.addRow("at most 5.0 times", "the same, over that for %d", few)

	forFew, err := s.backgroundCPU(ctx, few)
	if err != nil {
		return fmt.Errorf("on %d Ingresses: %w", few, err)
	}
	forMany, err := s.backgroundCPU(ctx, many)
	if err != nil {
		return fmt.Errorf("on %d Ingresses (%d took %.2f s): %w", many, few, forFew, err)
	}
	cpu.set(forMany < 10, "%.2f s", forMany)
	if forFew == 0 {
		return errors.New("the smaller run took less CPU than the kernel counts")
	}
	growth.set(forMany/forFew <= 5, "%.1f times (%.2f s over %.2f s)", forMany/forFew, forMany, forFew)
	return nil
}

// backgroundCPU returns the seconds of CPU of the median run. The first run is left out, since it also loads the
// policy and its lookup.
func (s *scaleRun) backgroundCPU(ctx context.Context, count int) (float64, error) {
	cluster, replica, err := s.sharedCluster(ctx)
	if err != nil {
		return 0, err
	}
	if err := installIngresses(ctx, cluster, count); err != nil {
		return 0, err
	}
	last, err := awaitRun(ctx, cluster, count, &metav1.Time{})
	if err != nil {
		return 0, err
	}
	var seconds []float64
	// A slow server gets one run, since its figure needs no median.
	for start := time.Now(); len(seconds) < s.rounds && time.Since(start) < time.Minute; {
		if err := sleep(ctx, statusInterval); err != nil {
			return 0, err
		}
		// A change to an exception starts a full run, though it covers nothing.
		exception := newException("unused", hostsPolicy)
		exception.Spec.Images = []string{fmt.Sprintf("unused-%d", len(seconds))}
		cpu, err := cpuDuring(replica.PID(), func() (err error) {
			if err = apply(ctx, cluster, []*v1alpha1.PolicyException{exception}); err == nil {
				last, err = awaitRun(ctx, cluster, count, last)
			}
			return err
		})
		if err != nil {
			return 0, err
		}
		seconds = append(seconds, cpu.Seconds())
	}
	return quantile(seconds, 0.5), nil
}

// installIngresses creates the Ingresses before the policy, which would refuse those that clash.
func installIngresses(ctx context.Context, cluster *e2e.Cluster, count int) error {
	if err := createNamespaces(ctx, cluster, ingressNamespaces...); err != nil {
		return err
	}
	if err := createAll(ctx, cluster, count, func(i int) client.Object {
		if i%clashEvery == clashEvery-1 {
			return newIngress(i, i-1)
		}
		return newIngress(i, i)
	}); err != nil {
		return err
	}
	folder := filepath.Join(e2e.Root(), "config", "policies", hostsPolicy)
	if err := cluster.Kubectl(ctx, "", "apply", "-k", folder).Err(); err != nil {
		return err
	}
	create := func(host int, refusal string) e2e.Write {
		return e2e.Write{Refusal: refusal, Send: func(ctx context.Context) error {
			return cluster.Client.Create(ctx, newIngress(count, host), client.DryRunAll)
		}}
	}
	// A host near the end of the list shows that the lookup has all of it.
	taken := count - 2
	if taken%clashEvery == clashEvery-1 {
		taken--
	}
	if err := awaitVerdicts(ctx, create(taken, hostName(taken))); err != nil {
		return err
	}
	return create(count, "").Check(ctx)
}

func hostName(i int) string { return fmt.Sprintf("site-%d.example", i) }

func newIngress(i, host int) *networkingv1.Ingress {
	name := fmt.Sprintf("web-%d", i)
	paths := []networkingv1.HTTPIngressPath{{
		Path: "/", PathType: new(networkingv1.PathTypePrefix),
		Backend: networkingv1.IngressBackend{Service: &networkingv1.IngressServiceBackend{
			Name: name, Port: networkingv1.ServiceBackendPort{Name: "http"},
		}},
	}}
	return &networkingv1.Ingress{
		ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: ingressNamespaces[i%len(ingressNamespaces)]},
		Spec: networkingv1.IngressSpec{
			TLS: []networkingv1.IngressTLS{{Hosts: []string{hostName(host)}, SecretName: name}},
			Rules: []networkingv1.IngressRule{{
				Host:             hostName(host),
				IngressRuleValue: networkingv1.IngressRuleValue{HTTP: &networkingv1.HTTPIngressRuleValue{Paths: paths}},
			}},
		},
	}
}

// awaitRun waits for a run that ends after the last one, checks its counts, and returns its end.
func awaitRun(ctx context.Context, cluster *e2e.Cluster, count int, last *metav1.Time) (*metav1.Time, error) {
	var found *v1alpha1.BackgroundStatus
	if err := await(ctx, 250*time.Millisecond, func() error {
		var policy v1alpha1.Policy
		if err := cluster.Client.Get(ctx, client.ObjectKey{Name: hostsPolicy}, &policy); err != nil {
			return err
		}
		found = policy.Status.Background
		scanned := meta.IsStatusConditionTrue(policy.Status.Conditions, v1alpha1.ConditionScanned)
		if !scanned || found == nil || !last.Before(found.LastRunTime) {
			return errors.New("the background run has not ended")
		}
		return nil
	}); err != nil {
		return nil, err
	}
	clashing := int64(2 * (count / clashEvery))
	if found.Fail != clashing || found.Pass != int64(count)-clashing {
		return nil, fmt.Errorf("want %d to fail and the rest to pass, but %d pass, %d fail and %d err",
			clashing, found.Pass, found.Fail, found.Error)
	}
	return found.LastRunTime, nil
}
