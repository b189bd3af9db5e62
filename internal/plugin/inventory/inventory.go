// Package inventory pages through the objects of a cluster, so that memory does not grow with their number.
package inventory

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"

	"github.com/belay-k8s/belay/internal/plugin/kube"
	"github.com/belay-k8s/belay/internal/policy/match"
)

// A Resource is one version of something that can be listed.
type Resource struct {
	schema.GroupVersionResource
	Kind       string
	Namespaced bool
}

// A Gap is a part of the cluster that could not be listed.
type Gap struct {
	What string `json:"what"`
	// Forbidden is set if a permission would mend it. Otherwise a retry may.
	Forbidden bool   `json:"forbidden"`
	Message   string `json:"message"`
}

// An Inventory lists one namespace, or with none the whole cluster. It is not safe for concurrent use.
type Inventory struct {
	// Gaps holds what the calls so far have had to leave out.
	Gaps []Gap

	namespace string
	pageSize  int64
	discovery *discovery.DiscoveryClient
	dynamic   dynamic.Interface
	metadata  metadata.Interface
}

// New does not contact the cluster.
func New(config *rest.Config, namespace string, pageSize int64) (i *Inventory, err error) {
	config = kube.Tuned(config)
	i = &Inventory{namespace: namespace, pageSize: pageSize}
	if i.discovery, err = discovery.NewDiscoveryClientForConfig(config); err != nil {
		return nil, err
	}
	if i.dynamic, err = dynamic.NewForConfig(config); err != nil {
		return nil, err
	}
	i.metadata, err = metadata.NewForConfig(config)
	return i, err
}

// Resources returns every version of each resource, with the preferred one first. An API group that does
// not answer is a Gap if it matters.
func (i *Inventory) Resources(ctx context.Context, matters func(group string) bool) ([]Resource, error) {
	if i.namespace != "" {
		// A list in a namespace that does not exist is empty, and would pass. Not every caller may ask.
		if _, err := i.metadata.Resource(schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}).Get(ctx, i.namespace, metav1.GetOptions{}); apierrors.IsNotFound(err) {
			return nil, err
		}
	}
	groups, lists, err := i.discovery.ServerGroupsAndResourcesWithContext(ctx)
	if failed, partly := errors.AsType[*discovery.ErrGroupDiscoveryFailed](err); partly {
		for _, version := range slices.SortedFunc(maps.Keys(failed.Groups), func(a, b schema.GroupVersion) int { return strings.Compare(a.String(), b.String()) }) {
			if matters(version.Group) {
				i.Gaps = append(i.Gaps, Gap{What: version.String(), Message: failed.Groups[version].Error()})
			}
		}
	} else if err != nil {
		return nil, fmt.Errorf("asking which kinds the cluster has: %w", err)
	}
	var resources []Resource
	for _, group := range groups {
		for _, version := range group.Versions {
			n := slices.IndexFunc(lists, func(list *metav1.APIResourceList) bool { return list.GroupVersion == version.GroupVersion })
			if n < 0 {
				continue
			}
			for _, r := range lists[n].APIResources {
				// What cannot be written, such as metrics, meets no admission.
				written := slices.Contains(r.Verbs, "create") || slices.Contains(r.Verbs, "update")
				if written && slices.Contains(r.Verbs, "list") && !strings.Contains(r.Name, "/") && (r.Namespaced || i.namespace == "") {
					resources = append(resources, Resource{schema.GroupVersionResource{Group: group.Name, Version: version.Version, Resource: r.Name}, r.Kind, r.Namespaced})
				}
			}
		}
	}
	slices.SortStableFunc(resources, func(a, b Resource) int {
		return strings.Compare(a.GroupResource().String(), b.GroupResource().String())
	})
	return resources, nil
}

// Each visits a resource's objects, or only their metadata. A list that the API server refuses is a Gap.
func (i *Inventory) Each(ctx context.Context, resource Resource, metadataOnly bool, visit func(object map[string]any) error) error {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		if metadataOnly {
			return i.metadata.Resource(resource.GroupVersionResource).Namespace(i.namespace).List(ctx, options)
		}
		return i.dynamic.Resource(resource.GroupVersionResource).Namespace(i.namespace).List(ctx, options)
	})
	pages.PageSize, pages.PageBufferSize = i.pageSize, 1
	var stopped error
	err := pages.EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		var object map[string]any
		if object, stopped = runtime.DefaultUnstructuredConverter.ToUnstructured(item); stopped == nil {
			object["apiVersion"], object["kind"] = resource.GroupVersion().String(), resource.Kind
			stopped = visit(object)
		}
		return stopped
	})
	if stopped != nil || !errors.As(err, new(apierrors.APIStatus)) {
		return err
	}
	if !apierrors.IsNotFound(err) { // Its CRD has just gone.
		i.Gaps = append(i.Gaps, Gap{What: resource.GroupResource().String(), Forbidden: apierrors.IsForbidden(err), Message: err.Error()})
	}
	return nil
}

// ForRules returns the resource as a rule is compared with it.
func (r Resource) ForRules() match.Resource {
	return match.Resource{GroupVersionResource: r.GroupVersionResource, Namespaced: r.Namespaced}
}

// An Object names one in a report.
type Object struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace"`
	Name       string `json:"name"`
}

// Identify returns the name of one of the resource's objects.
func (r Resource) Identify(object metav1.Object) Object {
	return Object{APIVersion: r.GroupVersion().String(), Kind: r.Kind, Namespace: object.GetNamespace(), Name: object.GetName()}
}

// QualifiedName is NAMESPACE/NAME, or NAME.
func (o Object) QualifiedName() string { return strings.TrimPrefix(o.Namespace+"/"+o.Name, "/") }

func (o Object) String() string { return o.Kind + " " + o.QualifiedName() }
