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
