package entries

import (
	"slices"
	"strings"

	celconfig "k8s.io/apiserver/pkg/apis/cel"

	"github.com/belay-k8s/belay/internal/policy/expr"
)

// An API server that runs out of an entry's budget fails the request even if a condition is false, and so even while
// the emergency switch is on. Policies get what is left beside the switch and Belay's other conditions.
const (
	// switchCost is that of the two authorizer checks in install.EnforcingCondition.
	switchCost        = 2 * 350_000
	ownConditionsCost = 50_000
	entryBudget       = expr.ConditionBudget - switchCost - ownConditionsCost
	expressionBudget  = celconfig.PerCallLimit - ownConditionsCost
	halfBudget        = expressionBudget / 2
)

// A term is a match condition that only spares Belay calls: the engine tests the same again.
type term struct {
	name string
	*expr.Condition
}

// terms must all be true for one policy to apply.
type terms []term

// fixedTerms leaves out the conditions that have no expression.
func fixedTerms(conditions ...condition) (all terms) {
	for _, c := range conditions {
		if c.Expression != "" {
			all = append(all, term{c.Name, expr.Fixed(c.Expression)})
		}
	}
	return all
}

func (t terms) all() []*expr.Condition {
	conditions := make([]*expr.Condition, len(t))
	for i, one := range t {
		conditions[i] = one.Condition
	}
	return conditions
}

// cost includes the guard's.
func (t terms) cost(limits expr.Limits) float64 { return expr.GuardedCost(t.all()...).At(limits) }

// areSeparate reports whether each term can be a condition of its own, with a limit of its own. Terms with a guard
// cannot: one that it made true would no longer hide another's error.
func (t terms) areSeparate() bool {
	isTooCostly := func(one term) bool { return !one.Cost.IsFixed() || one.Cost.At(expr.Least) > expressionBudget }
	return !slices.ContainsFunc(t, isTooCostly) && t.cost(expr.Least) <= entryBudget
}

func (t terms) conditions() []condition {
	conditions := make([]condition, len(t))
	for i, one := range t {
		conditions[i] = condition{Name: one.name, Expression: one.Source}
	}
	return conditions
}

// narrowingConditions select the requests that meet any of the alternatives. There are none for no alternative.
func narrowingConditions(alternatives []terms) []condition {
	if all := slices.Concat(alternatives...); len(alternatives) < 2 && all.areSeparate() {
		return all.conditions()
	}
	return []condition{{Name: "any-policy", Expression: anyAlternative(alternatives, expressionBudget)}}
}

// anyAlternative is one expression, whose guard has the greatest limits that the budget allows.
func anyAlternative(alternatives []terms, budget float64) string {
	all := slices.Concat(alternatives...).all()
	var either []string
	if tooLarge := expr.NewGuard(all...).Expression(expr.GuardedCost(all...).Within(budget)); tooLarge != "" {
		either = append(either, tooLarge)
	}
	for _, alternative := range alternatives {
		either = append(either, allOf(bracketed(alternative.conditions())...))
	}
	return strings.Join(either, " || ")
}

func bracketed(conditions []condition) []string {
	expressions := make([]string, len(conditions))
	for i, c := range conditions {
		expressions[i] = "(" + c.Expression + "\n)" // It may end in a comment.
	}
	return expressions
}
