package main

import (
	"context"
	"encoding/json"
	"errors"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/belay-k8s/belay/test/e2e"
)

// An installation is which of the locks' entries the API server has.
type installation int

const (
	noLocks installation = iota
	allLocks
	narrowLocks
	installations
)

// lockEntries holds what each installation stores in the two configurations of the locks.
type lockEntries struct {
	cluster *e2e.Cluster
	stored  [installations]struct {
		validating admissionregistrationv1.ValidatingWebhookConfiguration
		mutating   admissionregistrationv1.MutatingWebhookConfiguration
	}
	// probes are locked: the first is of a resource that narrow-locks lists, and the second is not.
	probes [2]client.Object
}

func newLockEntries(ctx context.Context, cluster *e2e.Cluster) (*lockEntries, error) {
	locked := metav1.ObjectMeta{
		Name: "locked", Namespace: noPolicies, Annotations: map[string]string{"belay.dev/create-only": "true"},
	}
	l := &lockEntries{cluster: cluster, probes: [2]client.Object{
		&corev1.ConfigMap{ObjectMeta: locked}, &corev1.ServiceAccount{ObjectMeta: locked},
	}}
	err := errors.Join(cluster.Client.Create(ctx, l.probes[0]), cluster.Client.Create(ctx, l.probes[1]))
	for with, components := range map[installation][]string{allLocks: nil, narrowLocks: {"narrow-locks"}} {
		folder, writeErr := e2e.WriteKustomization(cluster.Dir, "standalone", components...)
		key := client.ObjectKey{Name: "belay-locks"}
		err = errors.Join(err, writeErr, cluster.Kubectl(ctx, "", "apply", "-k", folder).Err(),
			cluster.Client.Get(ctx, key, &l.stored[with].validating),
			cluster.Client.Get(ctx, key, &l.stored[with].mutating))
	}
	return l, err
}

// use stores an installation's entries, and waits until the API server goes by them.
func (l *lockEntries) use(ctx context.Context, with installation) error {
	replace := func(configuration client.Object, webhooks any) error {
		patch, err := json.Marshal(map[string]any{"webhooks": webhooks})
		return errors.Join(
			err,
			l.cluster.Client.Patch(ctx, configuration, client.RawPatch(types.MergePatchType, patch)),
		)
	}
	named := metav1.ObjectMeta{Name: "belay-locks"}
	if err := errors.Join(
		replace(&admissionregistrationv1.MutatingWebhookConfiguration{ObjectMeta: named},
			l.stored[with].mutating.Webhooks),
		replace(&admissionregistrationv1.ValidatingWebhookConfiguration{ObjectMeta: named},
			l.stored[with].validating.Webhooks),
	); err != nil {
		return err
	}
	change := client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"labels": {"a": "b"}}}`))
	return e2e.Poll(ctx, func() error {
		for i, wantsCall := range []bool{with != noLocks, with == allLocks} {
			if err := l.cluster.Client.Patch(ctx, l.probes[i], change, client.DryRunAll); (err != nil) != wantsCall {
				return errors.Join(errors.New("the API server does not go by the new entries yet"), err)
			}
		}
		return nil
	})
}
