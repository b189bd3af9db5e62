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
)

// The forms, as indexes of expr.ItemLimits, by whose cost it is decided whether a condition can be in an entry, and
// whether it can share one.
const (
	cheapestForm = len(expr.ItemLimits) - 1
	sharedForm   = cheapestForm - 1
)

// A term is a match condition that only spares Belay calls: the engine tests the same again.
type term struct {
	name string
	*expr.Portable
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

func (t terms) cost(form int) (total int64) {
	for _, one := range t {
		total += one.Portable[form].Cost
	}
	return total
}

func (t terms) fits(form int, budget int64) bool {
	return t.cost(form) <= budget &&
		!slices.ContainsFunc(t, func(one term) bool { return one.Portable[form].Cost > expressionBudget })
}

// within returns the terms without those that the budget has no room for.
func (t terms) within(budget int64) (kept terms) {
	for _, one := range t {
		if more := append(kept, one); more.fits(cheapestForm, budget) {
			kept = more
		}
	}
	return kept
}

// exactestForm returns the form with the greatest limits that the budget allows.
func (t terms) exactestForm(budget int64) (form int) {
	for form < cheapestForm && !t.fits(form, budget) {
		form++
	}
	return form
}

func (t terms) conditions(form int) []condition {
	conditions := make([]condition, len(t))
	for i, one := range t {
		conditions[i] = condition{Name: one.name, Expression: one.Portable[form].Expression}
	}
	return conditions
}

// conditionsWithin returns as many of the terms, and in as exact a form, as the budget allows.
func (t terms) conditionsWithin(budget int64) []condition {
	kept := t.within(budget)
	return kept.conditions(kept.exactestForm(budget))
}

// narrowingConditions select the requests that meet any of the alternatives. There are none for no alternative.
func narrowingConditions(alternatives []terms) []condition {
	all := slices.Concat(alternatives...)
	if len(alternatives) < 2 {
		return all.conditionsWithin(entryBudget)
	}
	form := all.exactestForm(expressionBudget)
	either := make([]string, len(alternatives))
	for i, alternative := range alternatives {
		either[i] = allOf(bracketed(alternative.conditions(form))...)
	}
	return []condition{{Name: "any-policy", Expression: strings.Join(either, " || ")}}
}

func bracketed(conditions []condition) []string {
	expressions := make([]string, len(conditions))
	for i, c := range conditions {
		expressions[i] = "(" + c.Expression + "\n)" // It may end in a comment.
	}
	return expressions
}
