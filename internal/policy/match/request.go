package match

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// A Request is what rules can see of an admission request.
type Request struct {
	// Resource is in the version in which the request's objects are.
	Resource
	// RequestedVersion is the version that the client wrote, before the API server converted the objects.
	RequestedVersion string
	Operation        Operation
	Name             string
	// SkippedByWildcards is set if a policy matches the request only by a rule that names its resource.
	SkippedByWildcards bool
	// Serves says whether a version of a resource exists, and so is equivalent to the others. If nil, all do.
	Serves func(schema.GroupVersionResource) bool
}

func (r *Request) isCoveredInAnyVersion(rule *NamedRule) bool {
	return Contains(rule.Operations, r.Operation) && CoversInAnyVersion(rule.Rule, r.Resource) &&
		(len(rule.ResourceNames) == 0 || slices.Contains(rule.ResourceNames, r.Name))
}

func (r *Request) isServedIn(version string) bool {
	return r.Serves == nil || r.Serves(r.GroupResource().WithVersion(version))
}

// A Matcher is a MatchResources with its selectors parsed.
type Matcher struct {
	// Rules is empty to match any resource.
	Rules, Excludes []NamedRule
	// Exact is matchPolicy: Exact.
	Exact bool
	// The selectors are never nil. The engine applies them, since it has the objects and reads the namespaces.
	Namespaces, Objects labels.Selector
}

// Selects reports whether the rules select a request, in whichever version of the resource it came.
func (m *Matcher) Selects(request *Request) bool {
	covers := func(rule NamedRule) bool {
		return request.isCoveredInAnyVersion(&rule) && (Contains(rule.APIVersions, request.RequestedVersion) ||
			!m.Exact && slices.ContainsFunc(rule.APIVersions, request.isServedIn))
	}
	return (len(m.Rules) == 0 || slices.ContainsFunc(m.Rules, covers)) && !slices.ContainsFunc(m.Excludes, covers)
}

// A Scope is a policy's matchConstraints and matchResources. A request must match both.
type Scope struct{ Constraints, Resources Matcher }

// A Result says whether a policy's rules match a request.
type Result int

// The results.
const (
	No Result = iota
	// AfterConversion is a match in another version of the resource, to which only an API server can convert.
	AfterConversion
	Yes
)

// Match compares the rules with a request. The constraints say in which version expressions see the object.
func (s *Scope) Match(request *Request) Result {
	if !s.Resources.Selects(request) || !s.Constraints.Selects(request) {
		return No
	}
	result := No
	for i := range s.Constraints.Rules {
		switch rule := &s.Constraints.Rules[i]; {
		case !request.isCoveredInAnyVersion(rule):
		case request.SkippedByWildcards && !NamesResource(rule.Rule, request.Resource.Resource):
		case Contains(rule.APIVersions, request.Version):
			return Yes
		default:
			result = AfterConversion
		}
	}
	return result
}

// Excludes returns the excludeResourceRules of both matchers.
func (s *Scope) Excludes() []NamedRule {
	return slices.Concat(s.Constraints.Excludes, s.Resources.Excludes)
}
