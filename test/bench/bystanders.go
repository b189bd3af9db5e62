package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/belay-k8s/belay/test/e2e"
)

// A bystander is a write that no lock or policy covers.
type bystander struct {
	work string
	// target is the most that the install should add to the API server's CPU, in percent.
	target float64
	// batch is how many are sent in a turn, so that each kind takes about as long.
	batch int
	write func(context.Context) error

	sent int
	cpu  [installations]time.Duration
}

func (b *bystander) added(with installation) float64 {
	return 100 * (float64(b.cpu[with])/float64(b.cpu[noLocks]) - 1)
}

func (b *bystander) each(with installation) float64 {
	return milliseconds(b.cpu[with]) / float64(b.sent)
}

// measureBystanders swaps the locks' entries on one API server, turn by turn. No replica runs, since none is called.
// It adds the turns up, where a median would leave out those in which the API server collects its garbage.
func (f *figures) measureBystanders(ctx context.Context, work *inputs) error {
	log.Print("measuring the API server's CPU for writes that nothing guards")
	cluster, err := e2e.Start(ctx, e2e.Options{NoControllers: true})
	if err != nil {
		return err
	}
	defer cluster.Stop()
	if f.bystanders, err = bystandersOn(ctx, cluster, work); err != nil {
		return err
	}
	entries, err := newLockEntries(ctx, cluster)
	if err != nil {
		return err
	}
	// Round 0 warms the API server up.
	for round := range 4*f.rounds + 1 {
		for turn := range installations {
			with := (turn + installation(round)) % installations
			if err := entries.use(ctx, with); err != nil {
				return err
			}
			for _, b := range f.bystanders {
				if err := b.takeTurn(ctx, cluster, with, round > 0); err != nil {
					return fmt.Errorf("%s: %w", b.work, err)
				}
			}
		}
	}
	return nil
}

func (b *bystander) takeTurn(ctx context.Context, cluster *e2e.Cluster, with installation, counts bool) error {
	// The first write after a change pays for compiling the conditions.
	if err := b.write(ctx); err != nil {
		return err
	}
	cpu, err := cpuDuring(cluster.APIServerPID(), func() (err error) {
		for i := 0; i < b.batch && err == nil; i++ {
			err = b.write(ctx)
		}
		return err
	})
	if counts {
		b.cpu[with] += cpu
		if with == noLocks {
			b.sent += b.batch
		}
	}
	return err
}

func bystandersOn(ctx context.Context, cluster *e2e.Cluster, work *inputs) ([]*bystander, error) {
	pod, err := podIn(work.podAllow)
	if err != nil {
		return nil, err
	}
	var review struct {
		Request struct{ Object appsv1.Deployment }
	}
	if err := json.Unmarshal(work.lockAllow, &review); err != nil {
		return nil, err
	}
	deployment := &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: "unlocked", Namespace: noPolicies, Labels: review.Request.Object.Labels},
		Spec:       review.Request.Object.Spec,
	}
	lease := &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: "node", Namespace: corev1.NamespaceNodeLease},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: new("node"), LeaseDurationSeconds: new(int32(40))},
	}
	err = errors.Join(createNamespaces(ctx, cluster, noPolicies, corev1.NamespaceNodeLease),
		cluster.Client.Create(ctx, deployment), cluster.Client.Create(ctx, lease))
	deployment.Spec.Replicas, lease.Spec.RenewTime = new(int32(7)), new(metav1.NowMicro())
	return []*bystander{
		{work: "a Deployment update", target: 25, batch: 150, write: func(ctx context.Context) error {
			return cluster.Client.Update(ctx, deployment.DeepCopy(), client.DryRunAll)
		}},
		{work: "a Pod create", target: 15, batch: 250, write: func(ctx context.Context) error {
			_, err := dryRunCreate(ctx, cluster, noPolicies, pod)
			return err
		}},
		{work: "a node's heartbeat", target: 3, batch: 600, write: func(ctx context.Context) error {
			return cluster.Client.Update(ctx, lease.DeepCopy(), client.DryRunAll)
		}},
	}, err
}
