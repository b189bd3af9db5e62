package kube

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
)

// Resources returns the resources that one version of a group serves now, without
// subresources. An error means that the cluster did not say, never that there are none.
func (c *Client) Resources(ctx context.Context, gv schema.GroupVersion) ([]metav1.APIResource, error) {
	if len(validation.IsDNS1123Label(gv.Version)) > 0 || gv.Group != "" && len(validation.IsDNS1123Subdomain(gv.Group)) > 0 {
		return nil, nil // no server has it, and it may not be fit for a URL
	}
	answer, err := c.send(ctx, true, func() *rest.Request { return c.rest.Get().AbsPath(versionPath(gv)) })
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	var list metav1.APIResourceList
	if err == nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(answer.Object, &list)
	}
	if err != nil {
		return nil, fmt.Errorf("asking which kinds %s has: %w", gv, err)
	}
	return slices.DeleteFunc(list.APIResources, func(r metav1.APIResource) bool { return strings.Contains(r.Name, "/") }), nil
}

// Kinds returns the kinds that the cluster serves, as far as it will say.
func (c *Client) Kinds() []schema.GroupVersionKind {
	_, lists, _ := discovery.NewDiscoveryClient(c.rest).ServerGroupsAndResources()
	var kinds []schema.GroupVersionKind
	for _, list := range lists {
		for _, resource := range list.APIResources {
			if !strings.Contains(resource.Name, "/") {
				kinds = append(kinds, schema.FromAPIVersionAndKind(list.GroupVersion, resource.Kind))
			}
		}
	}
	return kinds
}

// Version returns the API server's Kubernetes version.
func (c *Client) Version(ctx context.Context) (*version.Version, error) {
	answer, err := c.send(ctx, true, func() *rest.Request { return c.rest.Get().AbsPath("/version") })
	if err != nil {
		return nil, err
	}
	text, _ := answer.Object["gitVersion"].(string)
	return version.ParseGeneric(text)
}

// GroupResources returns the resources of every version of a group.
func (c *Client) GroupResources(ctx context.Context, group string) ([]metav1.APIResource, error) {
	answer, err := c.send(ctx, true, func() *rest.Request { return c.rest.Get().AbsPath("/apis", group) })
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	var found metav1.APIGroup
	if err == nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(answer.Object, &found)
	}
	var all []metav1.APIResource
	for _, served := range found.Versions {
		resources, err := c.Resources(ctx, schema.GroupVersion{Group: group, Version: served.Version})
		if err != nil {
			return nil, err
		}
		all = append(all, resources...)
	}
	return all, err
}
