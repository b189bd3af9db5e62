package clusterdata

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/cache"
)

const (
	servedLifetime = 5 * time.Second
	servedTimeout  = 2 * time.Second
)

// Serves returns a test of whether the cluster has a version of a resource, which matchPolicy: Equivalent
// needs when a request comes in another version. In doubt the answer is yes.
func Serves(clients Clients) func(schema.GroupVersionResource) bool {
	answers := cache.NewExpiring()
	return func(resource schema.GroupVersionResource) bool {
		if served, ok := answers.Get(resource); ok {
			return served.(bool)
		}
		ctx, cancel := context.WithTimeout(context.Background(), servedTimeout)
		defer cancel()
		all, err := clients.Resources(ctx, resource.GroupVersion())
		served := err != nil || slices.ContainsFunc(all, func(r metav1.APIResource) bool { return r.Name == resource.Resource })
		answers.Set(resource, served, servedLifetime)
		return served
	}
}
