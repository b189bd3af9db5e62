package plan

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/belay-k8s/belay/internal/plugin/bundle"
)

// CreateNamespace adds an item for the default namespace, if neither the cluster nor the bundle has it.
func (p *Plan) CreateNamespace(ctx context.Context) {
	if p.declaredAs(KindNamespace, "", p.Options.Namespace) == nil && p.lacksNamespace(ctx) {
		p.addNamespace(map[string]any{})
		p.resolveAll(ctx)
	}
}

// lacksNamespace reports whether the cluster is known not to have the default namespace.
func (p *Plan) lacksNamespace(ctx context.Context) bool {
	stored, err := p.Cluster.Stored(ctx, corev1.SchemeGroupVersion.WithKind(KindNamespace), "", p.Options.Namespace)
	return stored == nil && err == nil
}

func (p *Plan) addNamespace(labels map[string]any) *Item {
	it := newItem(bundle.Object{
		Unstructured: &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "v1", "kind": KindNamespace,
			"metadata": map[string]any{"name": p.Options.Namespace, "labels": labels},
		}},
		Source: bundle.Source{File: "--create-namespace"},
	})
	p.Items = append(p.Items, it)
	return it
}
