package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
)

// Resources returns the resources that one version of a group serves now. An error means that the cluster did not
// answer, never that there are none.
func (c *Client) Resources(ctx context.Context, gv schema.GroupVersion) ([]metav1.APIResource, error) {
	resources, err := c.ResourcesAndSubresources(ctx, gv)
	return slices.DeleteFunc(resources, isSubresource), err
}

func isSubresource(r metav1.APIResource) bool { return strings.Contains(r.Name, "/") }

// ResourcesAndSubresources is Resources with an item such as pods/status for each subresource.
func (c *Client) ResourcesAndSubresources(ctx context.Context, gv schema.GroupVersion) ([]metav1.APIResource, error) {
	if len(validation.IsDNS1123Label(gv.Version)) > 0 ||
		gv.Group != "" && len(validation.IsDNS1123Subdomain(gv.Group)) > 0 {
		return nil, nil // No server has it, and it may not be fit for a URL.
	}
	var list metav1.APIResourceList
	if _, err := c.getInto(ctx, func() *rest.Request {
		return c.rest.Get().AbsPath(versionPath(gv))
	}, &list); err != nil {
		return nil, fmt.Errorf("asking which kinds %s has: %w", gv, err)
	}
	return list.APIResources, nil
}

// GroupResources returns the resources that a group serves now, in all of its versions.
func (c *Client) GroupResources(ctx context.Context, name string) ([]metav1.APIResource, error) {
	var group metav1.APIGroup
	request := func() *rest.Request { return c.rest.Get().AbsPath("/apis", name) }
	if _, err := c.getInto(ctx, request, &group); err != nil {
		return nil, fmt.Errorf("asking which versions %s has: %w", name, err)
	}
	var all []metav1.APIResource
	for _, served := range group.Versions {
		resources, err := c.Resources(ctx, schema.GroupVersion{Group: name, Version: served.Version})
		if err != nil {
			return nil, err
		}
		all = append(all, resources...)
	}
	return all, nil
}

// AllResources returns every resource in every version, with Group and Version set and a group's preferred version
// first. It also returns the group versions that did not answer, such as those of an aggregated API that is down.
func (c *Client) AllResources(
	ctx context.Context,
) (all []metav1.APIResource, failed map[schema.GroupVersion]error, err error) {
	groups, lists, err := c.discovery.ServerGroupsAndResourcesWithContext(ctx)
	if partial, ok := errors.AsType[*discovery.ErrGroupDiscoveryFailed](err); ok {
		failed = partial.Groups
	} else if err != nil {
		return nil, nil, err
	}
	byVersion := map[string][]metav1.APIResource{}
	for _, list := range lists { // They come in no order.
		byVersion[list.GroupVersion] = slices.DeleteFunc(list.APIResources, isSubresource)
	}
	for _, group := range groups {
		for _, served := range group.Versions {
			for _, resource := range byVersion[served.GroupVersion] {
				resource.Group, resource.Version = group.Name, served.Version
				all = append(all, resource)
			}
		}
	}
	return all, failed, nil
}

// Kinds returns the kinds of the group versions that answer.
func (c *Client) Kinds() (kinds []schema.GroupVersionKind) {
	resources, _, _ := c.AllResources(context.Background())
	for _, r := range resources {
		kinds = append(kinds, schema.GroupVersionKind{Group: r.Group, Version: r.Version, Kind: r.Kind})
	}
	return kinds
}

// OpenAPI returns the OpenAPI v3 document of a group version, which by default any user may read.
func (c *Client) OpenAPI(ctx context.Context, gv schema.GroupVersion) ([]byte, error) {
	return c.rest.Get().AbsPath("/openapi/v3", versionPath(gv)).DoRaw(ctx)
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
