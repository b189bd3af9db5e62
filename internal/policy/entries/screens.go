package entries

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/belay-k8s/belay/api/v1alpha1"
	"github.com/belay-k8s/belay/internal/policy/expr"
	"github.com/belay-k8s/belay/internal/policy/match"
)

// A Screen says which requests in some namespaces may break a policy's validations. A policy has several where
// overrides or exceptions select namespaces by labels, which no condition can read. No request meets two of them.
type Screen struct {
	// Namespaces narrow the policy's own selectors.
	Namespaces labels.Requirements
	Reach      Reach
	// Condition is nil to send every request.
	Condition *expr.Condition
	// FailsOpen is set where the policy cannot deny.
	FailsOpen bool
}

// Reach says whether a Screen is for cluster-scoped objects, which every namespace selector matches.
type Reach int

// A Namespace counts as lying in itself.
const (
	Everywhere Reach = iota
	InNamespaces
	OutsideNamespaces
)

// MayBeClusterScoped reports whether the policy's rules may select an object that is in no namespace.
func (p Policy) MayBeClusterScoped() bool {
	return slices.ContainsFunc(p.Scope.Rules(), func(rule match.Rule) bool { return !onlyNamespaced(rule) })
}

// MaySendUnmatched reports whether the entry for validations may select a request that the policy does not.
func (p Policy) MaySendUnmatched() bool {
	constraints, resources := p.Scope.Constraints, p.Scope.Resources
	return len(p.Scope.Excludes())+len(resources.Rules) > 0 ||
		!constraints.Objects.Empty() && !resources.Objects.Empty() ||
		slices.ContainsFunc(constraints.Rules, func(rule match.NamedRule) bool {
			return len(rule.ResourceNames) > 0 || match.NamesResource(rule.Rule, match.Wildcard)
		})
}

// Fits reports whether the screen's condition, with the policy's own, keeps to the cost limit on objects of some size.
func (p Policy) Fits(screen Screen) bool {
	return screen.Condition == nil || p.screenTerms(screen).cost(expr.Least) <= expressionBudget
}

// screenTerms keep the policy's own conditions, so that a screen never sends what the plain entry would not.
func (p Policy) screenTerms(screen Screen) terms {
	return append(p.requestTerms(), term{"may-break-a-rule", screen.Condition})
}

// screened returns the webhooks that take the place of the plain one for validations.
func (p Policy) screened(plain Webhook) (webhooks []Webhook) {
	if p.Screens == nil {
		return []Webhook{plain}
	}
	for _, screen := range p.Screens {
		webhook := plain
		webhook.FailClosed = !screen.FailsOpen
		webhook.NamespaceSelector = joinSelectors(p.Scope.Constraints.Namespaces, p.Scope.Resources.Namespaces,
			labels.NewSelector().Add(screen.Namespaces...))
		if screen.Condition != nil {
			webhook.Blocks, webhook.alternatives = v1alpha1.OutageBlocksViolations, []terms{p.screenTerms(screen)}
		}
		switch {
		case screen.Reach == OutsideNamespaces:
			webhook.required = []condition{{Name: "in-no-namespace", Expression: "!" + HasNamespaceExpression}}
		case screen.Reach == InNamespaces && p.MayBeClusterScoped():
			webhook.required = []condition{{Name: "in-a-namespace", Expression: HasNamespaceExpression}}
		}
		webhooks = append(webhooks, webhook)
	}
	return webhooks
}

// ScreenBytes is the length of the conditions that hold rules. An API server compiles them again after each change of
// the configuration, while a request waits.
func (w Webhook) ScreenBytes() int {
	if !w.IsScreened() {
		return 0
	}
	return len(w.parts.alternatives)
}
