package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay-k8s/belay/test/e2e"
)

// A benchmark is one server answering one kind of review.
type benchmark struct {
	server, work string
	target       target
	review       []byte
	want         string
	// floor is the benchmark of the minimal webhook on a review of the same size.
	floor   *benchmark
	samples []sample
}

// median takes each figure's median over the rounds.
func (c *benchmark) median(of func(round int) float64) float64 {
	values := make([]float64, len(c.samples))
	for round := range values {
		values[round] = of(round)
	}
	return quantile(values, 0.5)
}

// costOver compares CPU round by round, so that a slow spell of the machine hits both sides.
func (c *benchmark) costOver(other *benchmark) float64 {
	return c.median(func(round int) float64 {
		return float64(c.samples[round].cpu) / float64(other.samples[round].cpu)
	})
}

func (c *benchmark) floors() float64 { return c.costOver(c.floor) }

// mebibytes returns the greatest resident and private memory of any round.
func (c *benchmark) mebibytes() (resident, private float64) {
	for _, s := range c.samples {
		resident, private = max(resident, float64(s.resident)/mebibyte), max(private, float64(s.private)/mebibyte)
	}
	return resident, private
}

// benchmarks are the measurements that the targets and the chart refer to.
type benchmarks struct {
	lockFloor, lockStock, lockAllow, lockDeny              benchmark
	podFloor, podStock, podAllow, podMore, podDeny, mutate benchmark
}

func (c *benchmarks) all() []*benchmark {
	return []*benchmark{
		&c.lockStock, &c.lockFloor, &c.lockAllow, &c.lockDeny, &c.podStock,
		&c.podFloor, &c.podAllow, &c.podMore, &c.podDeny, &c.mutate,
	}
}

func (f *figures) measureServers(ctx context.Context, work *inputs, few, many *e2e.Cluster) error {
	// The memory that is measured includes the screens of the other policies.
	onPods := allUnscreened(work.policies)
	if err := errors.Join(
		install(ctx, few, slices.Concat(onPods, mutations())),
		install(ctx, many, slices.Concat(onPods, otherPolicies()))); err != nil {
		return err
	}
	floor, stopFloor, err := startBaseline(ctx, "floor")
	if err != nil {
		return err
	}
	defer stopFloor()
	stock, stopStock, err := startBaseline(ctx, "stock")
	if err != nil {
		return err
	}
	defer stopStock()
	validating, mutating, err := podEntries(ctx, few)
	if err != nil {
		return err
	}
	withManyPolicies, _, err := podEntries(ctx, many)
	if err != nil {
		return err
	}
	locks := validating
	locks.path = "/validate-locks"

	const update, create = "locked update", "Pod create"
	c := &f.benchmarks
	*c = benchmarks{
		lockFloor: benchmark{"floor", update, floor, work.lockAllow, allowed, &c.lockFloor, nil},
		lockStock: benchmark{"stock handler", update, stock, work.lockAllow, allowed, &c.lockFloor, nil},
		lockAllow: benchmark{"Belay", update + ", allowed", locks, work.lockAllow, allowed, &c.lockFloor, nil},
		lockDeny:  benchmark{"Belay", update + ", refused", locks, work.lockDeny, refused, &c.lockFloor, nil},
		podFloor:  benchmark{"floor", create, floor, work.podAllow, allowed, &c.podFloor, nil},
		podStock:  benchmark{"stock handler", create, stock, work.podAllow, allowed, &c.podFloor, nil},
		podAllow: benchmark{
			"Belay", create + ", 20 policies, allowed", validating, work.podAllow, allowed, &c.podFloor, nil,
		},
		podMore: benchmark{
			"Belay", create + ", 20 + 180 policies, allowed",
			withManyPolicies, work.podAllow, allowed, &c.podFloor, nil,
		},
		podDeny: benchmark{
			"Belay", create + ", 20 policies, refused", validating, work.podDeny, refused, &c.podFloor, nil,
		},
		mutate: benchmark{"Belay", create + ", 5 mutations", mutating, work.podAllow, patched, &c.podFloor, nil},
	}
	if err := f.replayByTurns(ctx, c.all()); err != nil {
		return err
	}
	// An entry that ran no policy would allow everything, and cheaply.
	_, err = withManyPolicies.replay(ctx, work.podDeny, refused, 0)
	return err
}

// replayByTurns gives each benchmark a sample for each round.
func (o options) replayByTurns(ctx context.Context, all []*benchmark) error {
	// Round 0 warms the servers up.
	for round := range o.rounds + 1 {
		log.Printf("replaying reviews, round %d of %d", round, o.rounds)
		for _, benchmark := range all {
			length := o.turn
			if round == 0 {
				length = min(length, 300*time.Millisecond)
			}
			measured, err := benchmark.target.replay(ctx, benchmark.review, benchmark.want, length)
			if err != nil {
				return fmt.Errorf("%s, %s: %w", benchmark.server, benchmark.work, err)
			}
			if round > 0 {
				benchmark.samples = append(benchmark.samples, measured)
			}
		}
	}
	return nil
}

// podEntries returns where the API server sends Pods. Each kind of policy must have come to share one entry.
func podEntries(ctx context.Context, cluster *e2e.Cluster) (validating, mutating target, err error) {
	replica, api := cluster.Replicas()[0], cluster.Clientset.AdmissionregistrationV1()
	note := func(
		found *target, rules []admissionregistrationv1.RuleWithOperations,
		config admissionregistrationv1.WebhookClientConfig,
	) {
		if !slices.Contains(rules[0].Resources, "pods") {
			return
		}
		if found.path != "" {
			err = fmt.Errorf("the policies on Pods have two entries of a kind: %s and %s",
				found.path, *config.Service.Path)
		}
		*found = target{
			pid: replica.PID(), address: replica.WebhookAddress, path: *config.Service.Path, authority: config.CABundle,
		}
	}
	validators, validatorsErr := api.ValidatingWebhookConfigurations().Get(ctx, "belay-policies", metav1.GetOptions{})
	mutators, mutatorsErr := api.MutatingWebhookConfigurations().Get(ctx, "belay-policies", metav1.GetOptions{})
	if err := errors.Join(validatorsErr, mutatorsErr); err != nil {
		return validating, mutating, err
	}
	for _, entry := range validators.Webhooks {
		note(&validating, entry.Rules, entry.ClientConfig)
	}
	for _, entry := range mutators.Webhooks {
		note(&mutating, entry.Rules, entry.ClientConfig)
	}
	return validating, mutating, err
}
