package simulate

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"

	"github.com/belay-k8s/belay/internal/plugin/kube"
	"github.com/belay-k8s/belay/internal/plugin/memo"
	"github.com/belay-k8s/belay/internal/policy"
)

// live is a source that reads a cluster. The reviews that it creates are not stored.
type live struct {
	typed   *kubernetes.Clientset
	dynamic dynamic.Interface

	groups    memo.Map[struct{}, *metav1.APIGroupList]
	resources memo.Map[schema.GroupVersion, []metav1.APIResource]
	caller    memo.Map[struct{}, string]
	answers   memo.Map[string, bool]
}

func newLive(config *rest.Config) (l *live, err error) {
	config = kube.Tuned(config)
	l = &live{}
	if l.typed, err = kubernetes.NewForConfig(config); err == nil {
		l.dynamic, err = dynamic.NewForConfig(config)
	}
	return l, err
}

func (l *live) resourcesOf(ctx context.Context, version schema.GroupVersion) ([]metav1.APIResource, error) {
	return l.resources.Get(version, func() ([]metav1.APIResource, error) {
		list, err := l.typed.ServerResourcesForGroupVersionWithContext(ctx, version.String())
		if apierrors.IsNotFound(err) {
			return nil, nil
		} else if err != nil {
			return nil, fmt.Errorf("asking which kinds %s has: %w", version, err)
		}
		return list.APIResources, nil
	})
}

func (l *live) kind(ctx context.Context, kind schema.GroupVersionKind) (Kind, bool, error) {
	resources, err := l.resourcesOf(ctx, kind.GroupVersion())
	for _, resource := range resources {
		if resource.Kind == kind.Kind && !strings.Contains(resource.Name, "/") {
			return Kind{Resource: kind.GroupVersion().WithResource(resource.Name), Namespaced: resource.Namespaced}, true, nil
		}
	}
	return Kind{}, false, err
}

func (l *live) inAnyVersion(ctx context.Context, kind schema.GroupKind) (found Kind, served bool, err error) {
	groups, err := l.groups.Get(struct{}{}, func() (*metav1.APIGroupList, error) { return l.typed.ServerGroupsWithContext(ctx) })
	if err != nil {
		return Kind{}, false, fmt.Errorf("asking which versions %s has: %w", kind.Group, err)
	}
	for _, group := range groups.Groups {
		for _, version := range group.Versions {
			if group.Name == kind.Group && !served && err == nil {
				found, served, err = l.kind(ctx, kind.WithVersion(version.Version))
			}
		}
	}
	return found, served, err
}

func (l *live) serves(ctx context.Context, resource schema.GroupVersionResource) bool {
	resources, err := l.resourcesOf(ctx, resource.GroupVersion())
	return err != nil || slices.ContainsFunc(resources, func(r metav1.APIResource) bool { return r.Name == resource.Resource })
}

// definition rebuilds a CRD from OpenAPI, which any user may read.
func (l *live) definition(ctx context.Context, kind schema.GroupVersionKind) (*apiextensionsv1.CustomResourceDefinition, error) {
	found, served, err := l.kind(ctx, kind)
	if !served {
		return nil, err
	}
	text, err := l.typed.RESTClient().Get().AbsPath(path.Join("/openapi/v3/apis", kind.GroupVersion().String())).SetHeader("Accept", runtime.ContentTypeJSON).DoRaw(ctx)
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return nil, nil
	}
	var document struct {
		Components struct {
			Schemas map[string]*apiextensionsv1.JSONSchemaProps `json:"schemas"`
		} `json:"components"`
	}
	if err == nil {
		err = json.Unmarshal(text, &document)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the schema of %s: %w", kind.GroupVersion(), err)
	}
	// The API server names a custom kind's schema by its group, reversed.
	parts := strings.Split(kind.Group, ".")
	slices.Reverse(parts)
	root := document.Components.Schemas[strings.Join(append(parts, kind.Version, kind.Kind), ".")]
	if root == nil || root.Properties == nil {
		return nil, nil
	}
	root.Properties["metadata"] = apiextensionsv1.JSONSchemaProps{Type: "object"}
	version := apiextensionsv1.CustomResourceDefinitionVersion{Name: kind.Version, Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: root}}
	if l.serves(ctx, kind.GroupVersion().WithResource(found.Resource.Resource+"/status")) {
		version.Subresources = &apiextensionsv1.CustomResourceSubresources{Status: &apiextensionsv1.CustomResourceSubresourceStatus{}}
	}
	crd := &apiextensionsv1.CustomResourceDefinition{}
	crd.Spec.Versions, crd.Spec.Scope = append(crd.Spec.Versions, version), apiextensionsv1.ClusterScoped
	if found.Namespaced {
		crd.Spec.Scope = apiextensionsv1.NamespaceScoped
	}
	return crd, nil
}

func (l *live) get(ctx context.Context, kind schema.GroupVersionKind, namespace, name string) (map[string]any, error) {
	found, served, err := l.kind(ctx, kind)
	if !served && err == nil {
		found, served, err = l.inAnyVersion(ctx, kind.GroupKind())
	}
	if !served {
		return nil, err
	}
	if !found.Namespaced {
		namespace = ""
	}
	object, err := l.dynamic.Resource(found.Resource).Namespace(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, readError(err, found, namespace)
	}
	return object.Object, nil
}

func (l *live) list(ctx context.Context, query policy.Query) (objects []map[string]any, err error) {
	found, served, err := l.kind(ctx, query.Kind)
	if !served {
		return nil, err
	}
	if !found.Namespaced {
		query.Namespace = ""
	}
	if query.Name != "" {
		object, err := l.get(ctx, query.Kind, query.Namespace, query.Name)
		if object == nil {
			return nil, err
		}
		return []map[string]any{object}, nil
	}
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return l.dynamic.Resource(found.Resource).Namespace(query.Namespace).List(ctx, options)
	})
	err = pages.EachListItem(ctx, metav1.ListOptions{LabelSelector: query.Selector.String()}, func(item runtime.Object) error {
		objects = append(objects, item.(*unstructured.Unstructured).Object)
		return nil
	})
	return objects, readError(err, found, query.Namespace)
}

// readError is nil for what is absent.
func readError(err error, kind Kind, namespace string) error {
	what := kind.Resource.GroupResource().String()
	if namespace != "" {
		what += " in namespace " + namespace
	}
	switch {
	case err == nil, apierrors.IsNotFound(err):
		return nil
	case apierrors.IsForbidden(err):
		return &UnseenError{What: what, Forbidden: true}
	}
	return fmt.Errorf("reading %s: %w", what, err)
}

// allows needs no permission to ask about the caller.
func (l *live) allows(ctx context.Context, a authorizer.Attributes) (bool, error) {
	spec := policy.AccessReviewSpec(a)
	return l.answers.Get(spec.String(), func() (bool, error) {
		caller, err := l.caller.Get(struct{}{}, func() (string, error) {
			review, err := l.typed.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
			return review.Status.UserInfo.Username, err
		})
		if err != nil {
			return false, err
		}
		if caller == spec.User {
			review, err := l.typed.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
				Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: spec.ResourceAttributes, NonResourceAttributes: spec.NonResourceAttributes},
			}, metav1.CreateOptions{})
			return review.Status.Allowed, err
		}
		review, err := l.typed.AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{Spec: spec}, metav1.CreateOptions{})
		if apierrors.IsForbidden(err) {
			return false, &UnseenError{What: permissionsOf(a), Forbidden: true}
		}
		return review.Status.Allowed, err
	})
}
