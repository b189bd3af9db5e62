package kube

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/pager"

	"github.com/belay-k8s/belay/internal/policy/match"
)

// DefaultPageSize is kubectl's default for --chunk-size.
const DefaultPageSize = 500

// ListOptions say what a list returns, and how.
type ListOptions struct {
	LabelSelector string
	MetadataOnly  bool
	// PageSize is how many objects to ask for at a time. Zero asks for all at once.
	PageSize int64
}

// List visits the objects of a collection page by page, so that memory does not grow with their number.
func (c *Client) List(
	ctx context.Context, ref Ref, options ListOptions, visit func(object map[string]any) error,
) error {
	if err := c.request(http.MethodGet, ref).Error(); err != nil {
		return apierrors.NewBadRequest(err.Error())
	}
	pages := pager.New(func(ctx context.Context, page metav1.ListOptions) (runtime.Object, error) {
		if options.MetadataOnly {
			return c.metadata.Resource(ref.Resource).Namespace(ref.Namespace).List(ctx, page)
		}
		return dynamic.New(c.rest).Resource(ref.Resource).Namespace(ref.Namespace).List(ctx, page)
	})
	pages.PageSize = options.PageSize
	pages.PageBufferSize = 1
	return pages.EachListItem(ctx, metav1.ListOptions{LabelSelector: options.LabelSelector},
		func(item runtime.Object) error {
			object, err := runtime.DefaultUnstructuredConverter.ToUnstructured(item)
			if err != nil {
				return err
			}
			return visit(object)
		})
}

// A Lister lists many resources, and goes on after one that cannot be listed. It is not safe for concurrent use.
type Lister struct {
	Client *Client
	// Namespace is empty for the whole cluster.
	Namespace string
	PageSize  int64
	// Unseen holds what the calls so far have had to leave out.
	Unseen []Unseen
}

// Unseen is a part of the cluster that could not be read.
type Unseen struct {
	What string `json:"what"`
	// Forbidden is set if the caller lacks a permission. Otherwise a retry may help.
	Forbidden bool   `json:"forbidden"`
	Message   string `json:"message"`
}

// Resources returns every version of each resource that can be listed and written, with the preferred version
// first. An API group that does not answer is added to Unseen if it is wanted.
func (l *Lister) Resources(ctx context.Context, wanted func(group string) bool) ([]Resource, error) {
	if l.Namespace != "" {
		// A list in a namespace that does not exist is empty, so a misspelt name would look like a clean result.
		// Other errors are ignored, since not every caller may get Namespaces.
		namespaces := l.Client.metadata.Resource(schema.GroupVersionResource{Version: "v1", Resource: "namespaces"})
		if _, err := namespaces.Get(ctx, l.Namespace, metav1.GetOptions{}); apierrors.IsNotFound(err) {
			return nil, err
		}
	}
	served, failed, err := l.Client.AllResources(ctx)
	if err != nil {
		return nil, fmt.Errorf("asking which kinds the cluster has: %w", err)
	}
	for _, version := range slices.SortedFunc(maps.Keys(failed), func(a, b schema.GroupVersion) int {
		return strings.Compare(a.String(), b.String())
	}) {
		if wanted(version.Group) {
			l.Unseen = append(l.Unseen, Unseen{What: version.String(), Message: failed[version].Error()})
		}
	}
	var resources []Resource
	for _, r := range served {
		// What cannot be written, such as metrics, never goes through admission.
		writable := slices.Contains(r.Verbs, "create") || slices.Contains(r.Verbs, "update")
		if writable && slices.Contains(r.Verbs, "list") && (r.Namespaced || l.Namespace == "") {
			resources = append(resources, Resource{
				schema.GroupVersionResource{Group: r.Group, Version: r.Version, Resource: r.Name}, r.Kind, r.Namespaced,
			})
		}
	}
	slices.SortStableFunc(resources, func(a, b Resource) int {
		return strings.Compare(a.GroupResource().String(), b.GroupResource().String())
	})
	return resources, nil
}

// Each visits a resource's objects, or only their metadata. A list that the API server refuses is added to Unseen.
func (l *Lister) Each(
	ctx context.Context, resource Resource, metadataOnly bool, visit func(object map[string]any) error,
) error {
	var visitErr error
	ref := Ref{Resource: resource.GroupVersionResource, Namespace: l.Namespace}
	err := l.Client.List(ctx, ref, ListOptions{MetadataOnly: metadataOnly, PageSize: l.PageSize},
		func(object map[string]any) error {
			object["apiVersion"], object["kind"] = resource.GroupVersion().String(), resource.Kind
			visitErr = visit(object)
			return visitErr
		})
	if visitErr != nil || !errors.As(err, new(apierrors.APIStatus)) {
		return err
	}
	if !apierrors.IsNotFound(err) { // NotFound means that its CRD has just been deleted.
		l.Unseen = append(l.Unseen, Unseen{
			What: resource.GroupResource().String(), Forbidden: apierrors.IsForbidden(err), Message: err.Error(),
		})
	}
	return nil
}

// A Resource is one version of an API resource.
type Resource struct {
	schema.GroupVersionResource
	Kind       string
	Namespaced bool
}

// ForRules returns the resource in the form that package match compares with a rule.
func (r Resource) ForRules() match.Resource {
	return match.Resource{GroupVersionResource: r.GroupVersionResource, Namespaced: r.Namespaced}
}

// An Object identifies an object in a report.
type Object struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace"`
	Name       string `json:"name"`
}

// Identify returns the identity of one of the resource's objects.
func (r Resource) Identify(object metav1.Object) Object {
	return Object{
		APIVersion: r.GroupVersion().String(), Kind: r.Kind, Namespace: object.GetNamespace(), Name: object.GetName(),
	}
}

// QualifiedName is NAMESPACE/NAME, or NAME.
func (o Object) QualifiedName() string { return cache.NewObjectName(o.Namespace, o.Name).String() }

func (o Object) String() string { return o.Kind + " " + o.QualifiedName() }
