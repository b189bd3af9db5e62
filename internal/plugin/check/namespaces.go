package check

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	psaapi "k8s.io/pod-security-admission/api"

	"github.com/belay-k8s/belay/internal/plugin/kube"
	"github.com/belay-k8s/belay/internal/plugin/plan"
)

var namespacesResource = corev1.SchemeGroupVersion.WithResource("namespaces")

type namespace struct {
	name   string
	labels map[string]string
}

func labelsOf(object map[string]any) map[string]string {
	return (&unstructured.Unstructured{Object: object}).GetLabels()
}

// changedNamespace returns a namespace as the bundle has left it by a step, or nil if the bundle has not changed it.
func (c *checker) changedNamespace(step plan.Step, name string) *namespace {
	found, _ := c.changedNamespaces.Load(c.Find(step, plan.KindNamespace, "", name))
	ns, _ := found.(*namespace)
	return ns
}

// liveNamespace returns a namespace as the cluster has it, or nil. Where files stand for the cluster, every namespace
// is taken to exist.
func (c *checker) liveNamespace(ctx context.Context, name string) (*namespace, error) {
	found, err := c.Cluster.Namespace(ctx, name)
	if err != nil || found.UID == "" && c.API != nil {
		return nil, err
	}
	return &namespace{name, found.Labels}, nil
}

// futureNamespace returns a namespace as it will be at a step, or nil if that is not known.
func (c *checker) futureNamespace(ctx context.Context, step plan.Step, name string) *namespace {
	if ns := c.changedNamespace(step, name); ns != nil {
		return ns
	}
	ns, _ := c.liveNamespace(ctx, name)
	return ns
}

// standInFor picks the existing namespace that admission will treat most like a new one.
func (c *checker) standInFor(ctx context.Context, step plan.Step, name string) (*namespace, error) {
	wanted := c.changedNamespace(step, name)
	return c.standIns.Get(wanted, func() (*namespace, error) {
		if chosen := c.Options.StandInNamespace; chosen != "" {
			// If it is absent or out of reach, its dry runs will say so.
			found, _ := c.liveNamespace(ctx, chosen)
			return cmp.Or(found, &namespace{name: chosen}), nil
		}
		candidates, err := c.standInCandidates.Get(struct{}{}, func() ([]*namespace, error) {
			return c.listCandidates(ctx)
		})
		if err != nil {
			return nil, err
		}
		if len(candidates) == 0 {
			return nil, errors.New("no namespace of the cluster can stand in for the new one")
		}
		candidates = slices.SortedFunc(slices.Values(candidates), func(a, b *namespace) int {
			return cmp.Or(labelDistance(a, wanted)-labelDistance(b, wanted), cmp.Compare(a.name, b.name))
		})
		// Prefer a namespace with no LimitRange, which would change or refuse Pods that the new namespace accepts.
		const tries = 5
		for _, candidate := range candidates[:min(tries, len(candidates))] {
			var limits corev1.LimitRangeList
			_, err := c.API.GetInto(ctx, kube.Ref{
				Resource: corev1.SchemeGroupVersion.WithResource("limitranges"), Namespace: candidate.name,
			}, &limits)
			if err != nil || len(limits.Items) == 0 {
				return candidate, nil //nolint:nilerr // a user who may not look still needs a stand-in
			}
		}
		return candidates[0], nil
	})
}

func (c *checker) listCandidates(ctx context.Context) ([]*namespace, error) {
	var list corev1.NamespaceList
	_, err := c.API.GetInto(ctx, kube.Ref{Resource: namespacesResource}, &list)
	if kube.CauseOf(err) == kube.NotPermitted {
		fallback, _ := c.liveNamespace(ctx, metav1.NamespaceDefault)
		return []*namespace{cmp.Or(fallback, &namespace{name: metav1.NamespaceDefault})}, nil
	}
	var candidates []*namespace
	for _, ns := range list.Items {
		// Most webhooks exempt the system's namespaces, so a dry run there would not call them.
		system := strings.HasSuffix(ns.Name, "-system") || ns.Name == corev1.NamespaceNodeLease
		if !system && ns.DeletionTimestamp == nil {
			candidates = append(candidates, &namespace{ns.Name, ns.Labels})
		}
	}
	return candidates, err
}

// labelDistance scores how much two namespaces differ in their labels, which selectors and Pod Security go by. In a tie
// it prefers "default", which belongs to no team.
func labelDistance(candidate, wanted *namespace) int {
	const otherLabel, publicNamespace, otherEnforcement = 2, 9, 100
	score := 1
	switch candidate.name {
	case metav1.NamespaceDefault:
		score = 0
	case metav1.NamespacePublic:
		score = publicNamespace
	}
	for key := range sets.KeySet(wanted.labels).Union(sets.KeySet(candidate.labels)) {
		has, wants := candidate.labels[key], wanted.labels[key]
		switch {
		case has == wants || key == corev1.LabelMetadataName:
		case key == psaapi.EnforceLevelLabel && has != "" && has != string(psaapi.LevelPrivileged):
			// Its Pod Security level might refuse a Pod before any validating webhook is called.
			score += otherEnforcement
		default:
			score += otherLabel
		}
	}
	return score
}
