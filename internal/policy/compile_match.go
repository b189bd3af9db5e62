package policy

import (
	"slices"
	"strings"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/belay-k8s/belay/internal/policy/match"
)

// matcher refuses whatever the API server would refuse in a webhook entry, where one bad rule would keep
// every policy's entries from being written.
func (c *compiler) matcher(source *admissionregistrationv1.MatchResources, path *field.Path) match.Matcher {
	if source == nil {
		return match.Matcher{Namespaces: labels.Everything(), Objects: labels.Everything()}
	}
	for i, r := range source.ResourceRules {
		c.checkRule(r, path.Child("resourceRules").Index(i))
	}
	for i, r := range source.ExcludeResourceRules {
		c.checkRule(r, path.Child("excludeResourceRules").Index(i))
	}
	return match.Matcher{
		Rules:    source.ResourceRules,
		Excludes: source.ExcludeResourceRules,
		Exact: choice(c, source.MatchPolicy, path.Child("matchPolicy"),
			admissionregistrationv1.Equivalent, admissionregistrationv1.Exact) == admissionregistrationv1.Exact,
		Namespaces: c.selector(source.NamespaceSelector, path.Child("namespaceSelector")),
		Objects:    c.selector(source.ObjectSelector, path.Child("objectSelector")),
	}
}

// selector takes an absent selector to select everything.
func (c *compiler) selector(selector *metav1.LabelSelector, path *field.Path) labels.Selector {
	if selector == nil {
		return labels.Everything()
	}
	c.fail(metavalidation.ValidateLabelSelector(selector, metavalidation.LabelSelectorValidationOptions{}, path)...)
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return labels.Nothing()
	}
	return parsed
}

func (c *compiler) checkRule(r match.NamedRule, path *field.Path) {
	checkList(c, r.Operations, path.Child("operations"))
	checkList(c, r.APIGroups, path.Child("apiGroups"))
	checkList(c, r.APIVersions, path.Child("apiVersions"))
	for i := range r.Operations {
		choice(c, &r.Operations[i], path.Child("operations").Index(i), admissionregistrationv1.OperationAll,
			admissionregistrationv1.Create, admissionregistrationv1.Update, admissionregistrationv1.Delete,
			admissionregistrationv1.Connect)
	}
	if i := slices.Index(r.APIVersions, ""); i >= 0 {
		c.fail(field.Required(path.Child("apiVersions").Index(i), ""))
	}
	choice(c, r.Scope, path.Child("scope"),
		admissionregistrationv1.AllScopes, admissionregistrationv1.NamespacedScope,
		admissionregistrationv1.ClusterScope)

	if len(r.Resources) == 0 {
		c.fail(field.Required(path.Child("resources"), ""))
	}
	for i, resource := range r.Resources {
		at := path.Child("resources").Index(i)
		if resource == "" {
			c.fail(field.Required(at, ""))
		} else if resource != strings.ToLower(resource) {
			c.warn(at, "%q matches nothing: a resource is named in lower case and in the plural, such as pods",
				resource)
		}
		for j, other := range r.Resources {
			if i != j && strings.Contains(other, match.Wildcard) && subsumes(other, resource) {
				c.fail(field.Invalid(at, resource, "is already covered by "+other))
			}
		}
	}
}

func checkList[T ~string](c *compiler, items []T, path *field.Path) {
	if len(items) == 0 {
		c.fail(field.Required(path, ""))
	} else if len(items) > 1 && slices.Contains(items, match.Wildcard) {
		c.fail(field.Invalid(path, items, "if '*' is present, it must be the only item"))
	}
}

// subsumes says which resource patterns the API server does not allow side by side.
func subsumes(wide, narrow string) bool {
	wideResource, wideSub, wideHasSub := strings.Cut(wide, "/")
	resource, sub, hasSub := strings.Cut(narrow, "/")
	return wide == "*/*" || wideHasSub == hasSub &&
		(wideResource == match.Wildcard || wideResource == resource) && (wideSub == match.Wildcard || wideSub == sub)
}

// choice checks a value from a closed set, whose first member is the default.
func choice[T ~string](c *compiler, value *T, path *field.Path, allowed ...T) T {
	if value == nil {
		return allowed[0]
	}
	if !slices.Contains(allowed, *value) {
		c.fail(field.NotSupported(path, *value, allowed))
		return allowed[0]
	}
	return *value
}
