package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay-k8s/belay/api/v1alpha1"
	"github.com/belay-k8s/belay/test/e2e"
)

// policiesPart is two replicas with a policy for each of many tenants.
type policiesPart struct {
	tenants
	// largest is the webhook configuration at its largest, which is while its entries trust two CAs.
	largest *admissionregistrationv1.ValidatingWebhookConfiguration
	// resident is the greatest resident memory of any replica, in bytes.
	resident uint64
}

// measurePolicies has a control plane of its own: with no controller manager, its namespaces cannot be deleted.
func (s *scaleRun) measurePolicies(ctx context.Context) error {
	count := s.scaled(1000, 2)
	ready := s.addRow(fmt.Sprintf("all %d", count),
		"policies Ready, with %d namespaces, %d exceptions and two replicas", 2*count, count)
	replacement := s.addRow("0", "failed calls through a CA replacement")
	restart := s.addRow("0", "failed calls through a rolling restart")
	size := s.addRow("under 1.5 MiB", "the webhook configuration at its largest, as stored")
	resident := s.addRow("under 512 MiB", "peak resident memory of any replica")
	idle := s.addRow(noTarget, "the idle leader's CPU")

	cluster, err := s.startCluster(ctx)
	if err != nil {
		return err
	}
	defer cluster.Stop()
	// API servers get a tenth of the lifetime to see a new CA, and the old one is dropped a lifetime later.
	shortLived := fmt.Sprintf("--cert-lifetime=%ds", s.scaled(60, 20))
	if _, err := reset(ctx, cluster, shortLived); err != nil {
		return err
	}
	if _, err := cluster.StartReplica(ctx, shortLived); err != nil {
		return err
	}
	p := &policiesPart{tenants: tenants{cluster, numbered("tenant", 2*count)}}
	if err := p.install(ctx, ready); err != nil {
		return err
	}
	if err := p.checkVerdicts(ctx); err != nil {
		ready.set(false, "%s, but not all give their verdicts", ready.measured)
		return err
	}
	// The API server keeps its connections, so only new ones show a certificate that it could not verify.
	countFailedCalls(ctx, replacement, append(p.streams(), cluster.Handshakes()), p.replaceCA)
	countFailedCalls(ctx, restart, p.streams(), p.restartReplicas)
	idle.fail(p.measureIdleLeader(ctx, idle, time.Duration(s.scaled(20, 5))*time.Second))
	size.fail(p.reportSize(ctx, size))
	if err := p.noteMemory(); err != nil {
		return err
	}
	resident.set(p.resident < 512*mebibyte, "%d MiB", p.resident/mebibyte)
	return nil
}

// install times the policies from the first create until all are Ready.
func (p *policiesPart) install(ctx context.Context, result *row) error {
	if err := createNamespaces(ctx, p.cluster, p.namespaces...); err != nil {
		return err
	}
	start := time.Now()
	if err := createAll(ctx, p.cluster, p.policyCount(), p.policy); err != nil {
		return err
	}
	if err := createAll(ctx, p.cluster, p.policyCount(), p.exception); err != nil {
		return err
	}
	var ready int
	err := await(ctx, 2*time.Second, func() error {
		var list v1alpha1.PolicyList
		if err := p.cluster.Client.List(ctx, &list); err != nil {
			return err
		}
		waiting := slices.DeleteFunc(slices.Clone(list.Items), isReady)
		ready = len(list.Items) - len(waiting)
		if len(waiting) > 0 {
			return fmt.Errorf("the Policy %s is not Ready: %+v", waiting[0].Name, waiting[0].Status.Conditions)
		}
		return nil
	})
	result.set(ready == p.policyCount(), "%d after %s", ready, since(start))
	if err != nil {
		return err
	}
	return awaitExceptionsReady(ctx, p.cluster)
}

// countFailedCalls sends the writes from before a change until after it. A wrong verdict counts as a failed call.
func countFailedCalls(ctx context.Context, result *row, writes []e2e.Write, change func(context.Context) error) {
	traffic, start := e2e.SendTraffic(ctx, writes...), time.Now()
	var err error
	for _, step := range []func(context.Context) error{traffic.AwaitVerdicts, change, traffic.AwaitVerdicts} {
		if err = step(ctx); err != nil {
			break
		}
	}
	right, failed, wrong := traffic.End()
	bad := slices.Concat(wrong, failed)
	text := fmt.Sprintf("%d of %d, in %s", len(bad), right+len(bad), since(start))
	if len(bad) > 0 {
		text += fmt.Sprintf(", with %d wrong verdicts; for example %s", len(wrong), inCell(bad[0]))
	}
	if err != nil {
		text += "; it did not end: " + inCell(err)
	}
	result.set(len(bad) == 0 && err == nil, "%s", text)
}

func (p *policiesPart) replaceCA(ctx context.Context) error {
	old, err := p.cluster.SoleCA(ctx)
	if err != nil {
		return err
	}
	secrets := p.cluster.Clientset.CoreV1().Secrets(e2e.Namespace)
	if err := secrets.Delete(ctx, "belay-ca", metav1.DeleteOptions{}); err != nil {
		return err
	}
	return await(ctx, 2*time.Second, func() error {
		if err := p.noteSize(ctx); err != nil {
			return err
		}
		ca, err := p.cluster.SoleCA(ctx)
		if err == nil && ca.Equal(old) {
			return errors.New("the CA is the same")
		}
		return err
	})
}

// restartReplicas does as the Deployment would. The new replicas have the shipped flags, so that the idle leader
// does not check its certificate every few seconds.
func (p *policiesPart) restartReplicas(ctx context.Context) error {
	for _, old := range p.cluster.Replicas() {
		if err := p.noteMemory(); err != nil {
			return err
		}
		if _, err := p.cluster.StartReplica(ctx); err != nil {
			return err
		}
		if err := old.Terminate(); err != nil {
			return err
		}
	}
	// The restart ends when a new leader has taken over, which may rewrite the entries.
	_, err := p.awaitLeader(ctx)
	return err
}

func (p *policiesPart) awaitLeader(ctx context.Context) (leader *e2e.Replica, err error) {
	err = e2e.Poll(ctx, func() error {
		for _, replica := range p.cluster.Replicas() {
			if leads, err := replica.Metric("leader_election_master_status"); err != nil || leads == 1 {
				leader = replica
				return err
			}
		}
		return errors.New("no replica leads")
	})
	return leader, err
}

func (p *policiesPart) measureIdleLeader(ctx context.Context, result *row, length time.Duration) error {
	leader, err := p.awaitLeader(ctx)
	if err != nil {
		return err
	}
	if err := awaitIdle(ctx, p.cluster); err != nil {
		return err
	}
	cpu, err := cpuDuring(leader.PID(), func() error { return sleep(ctx, length) })
	if err == nil {
		result.set(true, "%.0f millicores, over %s", 1000*cpu.Seconds()/length.Seconds(), length)
	}
	return err
}

func (p *policiesPart) noteMemory() error {
	replicas := p.cluster.Replicas()
	if len(replicas) < 2 {
		return errors.New("a replica has exited")
	}
	for _, replica := range replicas {
		used, err := usageOf(replica.PID())
		if err != nil {
			return err
		}
		p.resident = max(p.resident, used.resident)
	}
	return nil
}

func (p *policiesPart) noteSize(ctx context.Context) error {
	configuration, err := policiesConfiguration(ctx, p.cluster)
	if err == nil && configuration.Size() > p.largest.Size() {
		p.largest = configuration
	}
	return err
}

// reportSize judges the size in protobuf, since that is what etcd stores and limits.
func (p *policiesPart) reportSize(ctx context.Context, result *row) error {
	if err := p.noteSize(ctx); err != nil {
		return err
	}
	text, err := json.Marshal(p.largest)
	if err != nil {
		return err
	}
	stored := float64(p.largest.Size()) / mebibyte
	result.set(stored < 1.5, "%.2f MiB (%.2f as JSON), %d entries",
		stored, float64(len(text))/mebibyte, len(p.largest.Webhooks))
	return nil
}
