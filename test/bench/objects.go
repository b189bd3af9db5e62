package main

import (
	"context"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/belay-k8s/belay/test/e2e"
)

// concurrently does work for each number below count, and stops at the first error.
func concurrently(ctx context.Context, count int, work func(ctx context.Context, i int) error) error {
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for i := 0; i < count && groupCtx.Err() == nil; i++ {
		group.Go(func() error { return work(groupCtx, i) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}

// createAll creates those of the objects that do not exist yet.
func createAll(ctx context.Context, cluster *e2e.Cluster, count int, object func(i int) client.Object) error {
	return concurrently(ctx, count, func(ctx context.Context, i int) error {
		return client.IgnoreAlreadyExists(cluster.Client.Create(ctx, object(i)))
	})
}

func createNamespaces(ctx context.Context, cluster *e2e.Cluster, names ...string) error {
	return createAll(ctx, cluster, len(names), func(i int) client.Object {
		return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: names[i]}}
	})
}
