package check

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/belay-k8s/belay/internal/jsonvalue"
	"github.com/belay-k8s/belay/internal/plugin/kube"
)

// hearClaims adds to a new StatefulSet's hearing what admission says to its first replica's claims.
// Those of one that exists cannot change.
func (c *checker) hearClaims(ctx context.Context, it *item, set *hearing) {
	if !it.is("StatefulSet.apps") || set.existed || set.refused() {
		return
	}
	object := set.proposed(submission{item: it, object: it.content()})
	for _, value := range jsonvalue.At[[]any](object, "spec", "volumeClaimTemplates") {
		template, _ := value.(map[string]any)
		metadata := overlay(withoutMetadata(template), map[string]any{"metadata": map[string]any{
			"name":      fmt.Sprintf("%s-%s-0", text(template, "metadata", "name"), text(object, "metadata", "name")),
			"namespace": it.ref.Namespace,
			"labels":    jsonvalue.At[map[string]any](object, "spec", "selector", "matchLabels"),
		}})["metadata"]
		claim := c.hear(ctx, submission{
			item: it, create: true, derived: true,
			ref:    kube.Ref{Resource: corev1.SchemeGroupVersion.WithResource("persistentvolumeclaims"), Namespace: it.ref.Namespace},
			object: map[string]any{"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": template["spec"]},
		})
		if claim.refusedFor(kube.NotPermitted) {
			set.warnings = append(set.warnings, "its claims were not checked: you may not create PersistentVolumeClaims here")
			return
		}
		set.include(claim, "claim")
	}
}
