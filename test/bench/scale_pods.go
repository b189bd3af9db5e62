package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/belay-k8s/belay/api/v1alpha1"
	"github.com/belay-k8s/belay/test/e2e"
)

// Each of these names a policy on ConfigMaps and the namespace that it selects.
const (
	withLookup    = "with-lookup"
	withoutLookup = "without-lookup"
)

// lookupPolicy allows a ConfigMap that states how many Pods there are, in all and on a node. So its verdicts show
// that the lookup has every Pod. The last argument is the lookup's further fields.
const lookupPolicy = `{"apiVersion": "belay.dev/v1alpha1", "kind": "Policy", "metadata": {"name": %[1]q}, "spec": {
  "background": {"enabled": false},
  "matchConstraints": {
    "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": %[1]q}},
    "resourceRules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]}]
  },
  "validations": [
    {"expression": "size(lookups.pods) == int(object.data.pods)", "message": "it miscounts the Pods"},
    {"expression": "size(lookups.pods.filter(p, p.spec.nodeName == object.data.node)) == int(object.data.onNode)",
     "message": "it miscounts the node's Pods"}
  ],
  "lookups": [{"name": "pods", "apiVersion": "v1", "kind": "Pod"%[2]s}]
}}`

func (s *scaleRun) measurePods(ctx context.Context) error {
	count := s.scaled(7500, podsPerNode)
	limit := fmt.Sprintf("--data-memory-limit=%dKi", s.scaled(8<<10, 16))
	whole := s.addRow("under 250 MiB", "peak resident memory with a lookup on %d Pods", count)
	trimmed := s.addRow("under 125 MiB", "the same, with `fields: [\"spec.nodeName\"]`")
	limited := s.addRow("`DataTooLarge`, replica alive, another policy judged",
		"the same, without `fields`, under `%s`", limit)

	cluster, _, err := s.sharedCluster(ctx)
	if err != nil {
		return err
	}
	if err := errors.Join(
		createNamespaces(ctx, cluster, withLookup, withoutLookup), createRunningPods(ctx, cluster, count),
	); err != nil {
		return err
	}
	whole.fail(s.measureLookup(ctx, whole, count, "", 250))
	trimmed.fail(s.measureLookup(ctx, trimmed, count, `, "fields": ["spec.nodeName"]`, 125))
	limited.fail(s.passDataLimit(ctx, limited, limit))
	return nil
}

func applyLookupPolicy(ctx context.Context, cluster *e2e.Cluster, fields string) error {
	return apply(ctx, cluster, []json.RawMessage{fmt.Appendf(nil, lookupPolicy, withLookup, fields)})
}

func (s *scaleRun) measureLookup(ctx context.Context, result *row, count int, fields string, mebibytes uint64) error {
	cluster, replica, err := s.sharedCluster(ctx)
	if err != nil {
		return err
	}
	if err := applyLookupPolicy(ctx, cluster, fields); err != nil {
		return err
	}
	stating := func(onNode int, refusal string) e2e.Write {
		return configMapCreate(cluster, withLookup, refusal,
			map[string]string{"pods": strconv.Itoa(count), "node": nodeName(0), "onNode": strconv.Itoa(onNode)})
	}
	right, wrong := stating(podsPerNode, ""), stating(podsPerNode+1, "it miscounts the node's Pods")
	if err := await(ctx, time.Second, func() error { return wrong.Check(ctx) }); err != nil {
		return err
	}
	// Requests that walk the list count too, since a server may decode what it keeps only then.
	for range 10 {
		if err := errors.Join(right.Check(ctx), wrong.Check(ctx)); err != nil {
			return err
		}
	}
	used, err := usageOf(replica.PID())
	if err == nil {
		result.set(used.resident < mebibytes*mebibyte, "%d MiB", used.resident/mebibyte)
	}
	return err
}

func (s *scaleRun) passDataLimit(ctx context.Context, result *row, limit string) error {
	cluster, replica, err := s.sharedCluster(ctx, limit)
	if err != nil {
		return err
	}
	other := inNamespace(withoutLookup, validating(withoutLookup, "", "configmaps", "has(object.data)"))
	if err := install(ctx, cluster, []v1alpha1.Policy{other}); err != nil {
		return err
	}
	good := configMapCreate(cluster, withoutLookup, "", map[string]string{"a": "b"})
	bad := configMapCreate(cluster, withoutLookup, "it breaks "+withoutLookup, nil)
	if err := awaitVerdicts(ctx, good, bad); err != nil {
		return err
	}
	if err := applyLookupPolicy(ctx, cluster, ""); err != nil {
		return err
	}
	if err := e2e.Poll(ctx, func() error {
		var policy v1alpha1.Policy
		if err := cluster.Client.Get(ctx, client.ObjectKey{Name: withLookup}, &policy); err != nil {
			return err
		}
		tooLarge := func(condition metav1.Condition) bool { return condition.Reason == "DataTooLarge" }
		if isReady(policy) || !slices.ContainsFunc(policy.Status.Conditions, tooLarge) {
			return fmt.Errorf("the policy's conditions are %+v", policy.Status.Conditions)
		}
		return nil
	}); err != nil {
		return err
	}
	if err := errors.Join(
		good.Check(ctx), bad.Check(ctx), replica.Probe("/healthz"), replica.Probe("/readyz"),
	); err != nil {
		return err
	}
	used, err := usageOf(replica.PID())
	if err == nil {
		result.set(true, "all three, with a peak of %d MiB", used.resident/mebibyte)
	}
	return err
}

func configMapCreate(cluster *e2e.Cluster, namespace, refusal string, data map[string]string) e2e.Write {
	return e2e.Write{Refusal: refusal, Send: func(ctx context.Context) error {
		return cluster.Client.Create(ctx,
			&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "counts", Namespace: namespace}, Data: data},
			client.DryRunAll)
	}}
}
