package check

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	psaapi "k8s.io/pod-security-admission/api"

	"github.com/belay-k8s/belay/internal/plugin/kube"
	"github.com/belay-k8s/belay/internal/plugin/memo"
)

var namespacesResource = corev1.SchemeGroupVersion.WithResource("namespaces")

type namespace struct {
	name   string
	labels map[string]string
}

// namespaces is what a check knows of the cluster's namespaces and the bundle's.
type namespaces struct {
	live       memo.Map[string, *namespace]
	candidates memo.Map[struct{}, []*namespace]
	standIns   memo.Map[string, *namespace]
	// changing holds a *namespace for each one that the bundle creates or relabels.
	changing sync.Map
}

func (c *checker) noteNamespace(it *item, h *hearing) {
	labels := labelsOf(h.proposed(submission{item: it, object: it.content()}))
	if !h.existed || h.stored != nil && !maps.Equal(labels, labelsOf(h.stored)) {
		c.changing.Store(it.GetName(), &namespace{it.GetName(), labels})
	}
}

// changed returns a namespace as the bundle will leave it, if that is not how the server sees it now.
func (c *checker) changed(name string) *namespace {
	found, _ := c.changing.Load(name)
	ns, _ := found.(*namespace)
	return ns
}

// namespace returns a namespace as the cluster has it, or nil.
func (c *checker) namespace(ctx context.Context, name string) (*namespace, error) {
	return c.live.Get(name, func() (*namespace, error) {
		object, err := c.api.Get(ctx, kube.Ref{Resource: namespacesResource, Name: name})
		if object == nil {
			return nil, err
		}
		return &namespace{name, labelsOf(object)}, nil
	})
}

// futureNamespace returns a namespace as it will be, or nil if that is not known.
func (c *checker) futureNamespace(ctx context.Context, name string) *namespace {
	if ns := c.changed(name); ns != nil {
		return ns
	}
	ns, _ := c.namespace(ctx, name)
	return ns
}

// standInFor picks the existing namespace that admission will treat most like a new one.
func (c *checker) standInFor(ctx context.Context, name string) (*namespace, error) {
	return c.standIns.Get(name, func() (*namespace, error) {
		if chosen := c.options.StandInNamespace; chosen != "" {
			// If it is absent or out of reach, its dry runs will say so.
			found, _ := c.namespace(ctx, chosen)
			return cmp.Or(found, &namespace{name: chosen}), nil
		}
		candidates, err := c.candidates.Get(struct{}{}, func() ([]*namespace, error) { return c.listCandidates(ctx) })
		if err != nil {
			return nil, err
		}
		if len(candidates) == 0 {
			return nil, errors.New("no namespace of the cluster can stand in for the new one")
		}
		wanted := c.changed(name)
		candidates = slices.SortedFunc(slices.Values(candidates), func(a, b *namespace) int {
			return cmp.Or(unlikeness(a, wanted)-unlikeness(b, wanted), cmp.Compare(a.name, b.name))
		})
		// A LimitRange would change and refuse Pods that the new namespace takes as they are.
		const tries = 5
		for _, candidate := range candidates[:min(tries, len(candidates))] {
			var limits corev1.LimitRangeList
			_, err := c.api.GetInto(ctx, kube.Ref{Resource: corev1.SchemeGroupVersion.WithResource("limitranges"), Namespace: candidate.name}, &limits)
			if err != nil || len(limits.Items) == 0 {
				return candidate, nil //nolint:nilerr // a user who may not look still needs a stand-in
			}
		}
		return candidates[0], nil
	})
}

func (c *checker) listCandidates(ctx context.Context) ([]*namespace, error) {
	var list corev1.NamespaceList
	_, err := c.api.GetInto(ctx, kube.Ref{Resource: namespacesResource}, &list)
	if kube.CauseOf(err) == kube.NotPermitted {
		fallback, _ := c.namespace(ctx, metav1.NamespaceDefault)
		return []*namespace{cmp.Or(fallback, &namespace{name: metav1.NamespaceDefault})}, nil
	}
	var candidates []*namespace
	for _, ns := range list.Items {
		// Webhooks leave the system's namespaces alone, so nothing would be heard there.
		system := strings.HasSuffix(ns.Name, "-system") || ns.Name == corev1.NamespaceNodeLease
		if !system && ns.DeletionTimestamp == nil {
			candidates = append(candidates, &namespace{ns.Name, ns.Labels})
		}
	}
	return candidates, err
}

// unlikeness counts the labels on which two namespaces differ, since selectors and
// Pod Security go by them. Between equals it prefers "default", which is nobody's.
func unlikeness(candidate, wanted *namespace) int {
	const otherLabel, publicNamespace, otherEnforcement = 2, 9, 100
	score := 1
	switch candidate.name {
	case metav1.NamespaceDefault:
		score = 0
	case metav1.NamespacePublic:
		score = publicNamespace
	}
	keys := maps.Clone(wanted.labels)
	if keys == nil {
		keys = map[string]string{}
	}
	maps.Copy(keys, candidate.labels)
	for key := range keys {
		has, wants := candidate.labels[key], wanted.labels[key]
		switch {
		case has == wants || key == corev1.LabelMetadataName:
		case key == psaapi.EnforceLevelLabel && has != "" && has != string(psaapi.LevelPrivileged):
			// It might refuse a Pod before the webhooks are heard.
			score += otherEnforcement
		default:
			score += otherLabel
		}
	}
	return score
}
