package clusterdata

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/singleflight"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/cache"
)

// Versions asks the API server which versions of a group it serves. An unknown group has none.
func (c Clients) Versions(ctx context.Context, group string) (versions []string, err error) {
	if group == "" {
		return []string{"v1"}, nil
	}
	var served metav1.APIGroup
	err = c.Discovery.RESTClient().Get().AbsPath("/apis", group).Do(ctx).Into(&served)
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("discovering %s: %w", group, err)
	}
	for _, version := range served.Versions {
		versions = append(versions, version.Version)
	}
	return versions, nil
}

// Resources asks the API server what it serves in a group and version. An unknown one has nothing.
func (c Clients) Resources(ctx context.Context, version schema.GroupVersion) ([]metav1.APIResource, error) {
	list, err := c.Discovery.ServerResourcesForGroupVersionWithContext(ctx, version.String())
	switch {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("discovering %s: %w", version, err)
	}
	return list.APIResources, nil
}

// ResourceFor finds the resource of a kind. It asks each time, since a CRD may come, go or change scope.
func (c Clients) ResourceFor(ctx context.Context, kind schema.GroupVersionKind) (metav1.APIResource, error) {
	resources, err := c.Resources(ctx, kind.GroupVersion())
	if err != nil {
		return metav1.APIResource{}, err
	}
	for _, resource := range resources {
		if resource.Kind == kind.Kind && !strings.Contains(resource.Name, "/") {
			return resource, nil
		}
	}
	return metav1.APIResource{}, &meta.NoKindMatchError{
		GroupKind: kind.GroupKind(), SearchedVersions: []string{kind.Version},
	}
}

const (
	servedLifetime = 5 * time.Second
	servedTimeout  = 2 * time.Second
)

// Serves returns a test of whether the cluster has a version of a resource, which matchPolicy: Equivalent needs when a
// request comes in another version. If discovery fails or ctx ends first, the answer is yes.
func Serves(clients Clients) func(context.Context, schema.GroupVersionResource) bool {
	answers := cache.NewExpiring()
	var asking singleflight.Group
	ask := func(resource schema.GroupVersionResource) bool {
		// Requests share this call, so none of their deadlines may end it.
		ctx, cancel := context.WithTimeout(context.Background(), servedTimeout)
		defer cancel()
		all, err := clients.Resources(ctx, resource.GroupVersion())
		served := err != nil ||
			slices.ContainsFunc(all, func(r metav1.APIResource) bool { return r.Name == resource.Resource })
		answers.Set(resource, served, servedLifetime)
		return served
	}
	return func(ctx context.Context, resource schema.GroupVersionResource) bool {
		if served, ok := answers.Get(resource); ok {
			return served.(bool)
		}
		select {
		case <-ctx.Done():
			return true
		case answer := <-asking.DoChan(resource.String(), func() (any, error) { return ask(resource), nil }):
			return answer.Val.(bool)
		}
	}
}
