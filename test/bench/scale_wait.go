package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/belay-k8s/belay/api/v1alpha1"
	"github.com/belay-k8s/belay/test/e2e"
)

const (
	waitBound = 4 * time.Minute
	// statusInterval is more than the time for which the leader holds back a change of status.
	statusInterval = 3 * time.Second
)

// await is e2e.Poll with a longer bound and a chosen pause, since a check that lists thousands of objects takes
// the processor from the server.
func await(ctx context.Context, pause time.Duration, check func() error) error {
	for start := time.Now(); ; {
		err := check()
		if err == nil {
			return nil
		}
		if time.Since(start) > waitBound || sleep(ctx, pause) != nil {
			return fmt.Errorf("gave up after %s: %w", since(start), err)
		}
	}
}

func sleep(ctx context.Context, length time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(length):
	}
	return ctx.Err()
}

// awaitVerdicts waits until each write has got its verdict, since the API server sees a new entry a little late.
func awaitVerdicts(ctx context.Context, writes ...e2e.Write) error {
	ctx, cancel := context.WithTimeout(ctx, waitBound)
	defer cancel()
	return concurrently(ctx, len(writes), func(ctx context.Context, i int) error {
		return e2e.Poll(ctx, func() error { return writes[i].Check(ctx) })
	})
}

// podCreate is a dry run that must get the refusal, or be allowed if that is "".
func podCreate(cluster *e2e.Cluster, namespace string, pod *corev1.Pod, refusal string) e2e.Write {
	return e2e.Write{Refusal: refusal, Send: func(ctx context.Context) error {
		_, err := dryRunCreate(ctx, cluster, namespace, pod)
		return err
	}}
}

func awaitExceptionsReady(ctx context.Context, cluster *e2e.Cluster) error {
	return await(ctx, 2*time.Second, func() error {
		var list v1alpha1.PolicyExceptionList
		if err := cluster.Client.List(ctx, &list); err != nil {
			return err
		}
		for _, exception := range list.Items {
			if !meta.IsStatusConditionTrue(exception.Status.Conditions, v1alpha1.ConditionReady) {
				return fmt.Errorf("the exception %s is not Ready: %+v", exception.Name, exception.Status.Conditions)
			}
		}
		return nil
	})
}

// awaitIdle waits until the leader has stopped writing the status of policies, as it does after background runs.
func awaitIdle(ctx context.Context, cluster *e2e.Cluster) error {
	var last map[string]string
	return await(ctx, statusInterval, func() error {
		var list v1alpha1.PolicyList
		if err := cluster.Client.List(ctx, &list); err != nil {
			return err
		}
		versions := map[string]string{}
		for _, policy := range list.Items {
			versions[policy.Name] = policy.ResourceVersion
		}
		if maps.Equal(versions, last) {
			return nil
		}
		last = versions
		return errors.New("the status of policies keeps changing")
	})
}
