package kube

import (
	"context"
	"net/http"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
)

// review creates a review, which the API server does not store, and fills in its status.
func (c *Client) review(ctx context.Context, resource schema.GroupVersionResource, review any) error {
	body, err := encode(review)
	if err != nil {
		return err
	}
	answer, err := c.send(ctx, true, func() *rest.Request {
		return c.request(http.MethodPost, Ref{Resource: resource}).SetHeader("Content-Type",
			runtime.ContentTypeJSON).Body(body)
	})
	if err != nil {
		return err
	}
	return runtime.DefaultUnstructuredConverter.FromUnstructured(answer.Object, review)
}

// User returns the caller's identity, as the API server sees it.
func (c *Client) User(ctx context.Context) (authenticationv1.UserInfo, error) {
	review := &authenticationv1.SelfSubjectReview{}
	err := c.review(ctx, authenticationv1.SchemeGroupVersion.WithResource("selfsubjectreviews"), review)
	return review.Status.UserInfo, err
}

// Can reports whether the caller may use a verb on an object, or on a whole collection.
func (c *Client) Can(ctx context.Context, verb string, ref Ref) (bool, error) {
	return c.ReviewOwnAccess(ctx,
		authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{
			Verb: verb, Group: ref.Resource.Group, Resource: ref.Resource.Resource, Namespace: ref.Namespace,
			Name: ref.Name,
		}})
}

// ReviewOwnAccess reports whether the caller may do something. Any user may ask.
func (c *Client) ReviewOwnAccess(ctx context.Context, spec authorizationv1.SelfSubjectAccessReviewSpec) (bool, error) {
	review := &authorizationv1.SelfSubjectAccessReview{Spec: spec}
	err := c.review(ctx, authorizationv1.SchemeGroupVersion.WithResource("selfsubjectaccessreviews"), review)
	return review.Status.Allowed, err
}

// ReviewAccess reports whether any user may do something. The caller needs create on subjectaccessreviews.
func (c *Client) ReviewAccess(ctx context.Context, spec authorizationv1.SubjectAccessReviewSpec) (bool, error) {
	review := &authorizationv1.SubjectAccessReview{Spec: spec}
	err := c.review(ctx, authorizationv1.SchemeGroupVersion.WithResource("subjectaccessreviews"), review)
	return review.Status.Allowed, err
}

// Rules returns the RBAC rules that the caller holds in a namespace.
func (c *Client) Rules(ctx context.Context, namespace string) ([]rbacv1.PolicyRule, error) {
	review := &authorizationv1.SelfSubjectRulesReview{}
	review.Spec.Namespace = namespace
	err := c.review(ctx, authorizationv1.SchemeGroupVersion.WithResource("selfsubjectrulesreviews"), review)
	var rules []rbacv1.PolicyRule
	for _, r := range review.Status.ResourceRules {
		rules = append(rules, rbacv1.PolicyRule{
			Verbs: r.Verbs, APIGroups: r.APIGroups, Resources: r.Resources, ResourceNames: r.ResourceNames,
		})
	}
	for _, r := range review.Status.NonResourceRules {
		rules = append(rules, rbacv1.PolicyRule{Verbs: r.Verbs, NonResourceURLs: r.NonResourceURLs})
	}
	return rules, err
}
