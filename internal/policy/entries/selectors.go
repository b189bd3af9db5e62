package entries

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/belay-k8s/belay/internal/policy/match"
)

func (p Policy) namespaceSelector() *metav1.LabelSelector {
	return joinSelectors(p.Scope.Constraints.Namespaces, p.Scope.Resources.Namespaces)
}

// objectSelector picks one of the two. They cannot be joined: in an update, the old object may meet one of them and
// the new object the other.
func (p Policy) objectSelector() *metav1.LabelSelector {
	if p.Scope.Resources.Objects.Empty() {
		return joinSelectors(p.Scope.Constraints.Objects)
	}
	return joinSelectors(p.Scope.Resources.Objects)
}

var selectorOperators = map[selection.Operator]metav1.LabelSelectorOperator{
	selection.Equals:       metav1.LabelSelectorOpIn,
	selection.In:           metav1.LabelSelectorOpIn,
	selection.NotIn:        metav1.LabelSelectorOpNotIn,
	selection.Exists:       metav1.LabelSelectorOpExists,
	selection.DoesNotExist: metav1.LabelSelectorOpDoesNotExist,
}

// joinSelectors returns a selector for what all of these select, in one form however they were written.
func joinSelectors(selectors ...labels.Selector) *metav1.LabelSelector {
	joined := &metav1.LabelSelector{}
	for _, selector := range selectors {
		requirements, _ := selector.Requirements()
		for _, r := range requirements {
			joined.MatchExpressions = append(joined.MatchExpressions, metav1.LabelSelectorRequirement{
				Key: r.Key(), Operator: selectorOperators[r.Operator()], Values: match.Sorted(r.ValuesUnsorted()),
			})
		}
	}
	slices.SortFunc(joined.MatchExpressions, func(a, b metav1.LabelSelectorRequirement) int {
		return strings.Compare(a.String(), b.String())
	})
	return joined
}

// withoutValues returns a selector as text, without the values of the requirements at some indexes.
func withoutValues(selector *metav1.LabelSelector, at func(int) bool) string {
	var text strings.Builder
	for i, r := range selector.MatchExpressions {
		text.WriteString(r.Key + " " + string(r.Operator))
		if !at(i) {
			text.WriteString(" (" + strings.Join(r.Values, ",") + ")")
		}
		text.WriteString(";")
	}
	return text.String()
}

func valuesOf(selector *metav1.LabelSelector) (values []string) {
	for _, r := range selector.MatchExpressions {
		values = append(values, r.Values...)
	}
	return values
}

// covering returns a selector for all that any of these select. It has the requirements that they all have, in the
// weakest of their forms.
func covering(selectors []*metav1.LabelSelector) *metav1.LabelSelector {
	covered := &metav1.LabelSelector{}
	for _, r := range selectors[0].MatchExpressions {
		r.Values = slices.Clone(r.Values)
		inAll := true
		for _, other := range selectors[1:] {
			values, found := valuesFor(other, r.Key, r.Operator)
			inAll = inAll && found
			if r.Operator == metav1.LabelSelectorOpIn {
				r.Values = append(r.Values, values...)
			} else {
				r.Values = match.Intersect(r.Values, values)
			}
		}
		r.Values = match.Sorted(r.Values)
		if inAll && (len(r.Values) > 0 || r.Operator != metav1.LabelSelectorOpNotIn) {
			covered.MatchExpressions = append(covered.MatchExpressions, r)
		}
	}
	return covered
}

func valuesFor(selector *metav1.LabelSelector, key string, operator metav1.LabelSelectorOperator) ([]string, bool) {
	for _, r := range selector.MatchExpressions {
		if r.Key == key && r.Operator == operator {
			return r.Values, true
		}
	}
	return nil, false
}

// areDisjoint reports whether two selectors allow one label no common value.
func areDisjoint(a, b *metav1.LabelSelector) bool {
	return slices.ContainsFunc(a.MatchExpressions, func(r metav1.LabelSelectorRequirement) bool {
		values, found := valuesFor(b, r.Key, metav1.LabelSelectorOpIn)
		return found && r.Operator == metav1.LabelSelectorOpIn && len(match.Intersect(r.Values, values)) == 0
	})
}
