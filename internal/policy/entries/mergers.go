package entries

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay-k8s/belay/internal/policy/expr"
	"github.com/belay-k8s/belay/internal/policy/match"
)

// maxAlternatives keeps an expression quick for the API server to compile.
const maxAlternatives = 64

func shareOf(texts ...string) (share float64) {
	for _, text := range texts {
		share += float64(len(text)) / maxSharedBytes
	}
	return share
}

// byConditions merges entries that differ in their policies' conditions alone, to send what meets any of them.
var byConditions = merger{
	family: func(e Entry) (parts, bool) {
		family := e.parts
		family.alternatives = ""
		return family, len(e.alternatives) > 0
	},
	share: func(e Entry) float64 {
		cost := slices.Concat(e.alternatives...).cost(expr.Usual) / expressionBudget
		var text float64 // The guard is left out, since the members share most of it.
		for _, one := range slices.Concat(e.alternatives...) {
			text += shareOf(one.Source)
		}
		return max(cost, text, float64(len(e.alternatives))/maxAlternatives)
	},
	join: func(members []Entry) Webhook {
		joined := members[0].Webhook
		joined.alternatives = nil
		for _, member := range members {
			joined.alternatives = append(joined.alternatives, member.alternatives...)
		}
		return joined
	},
}

// byRules merges entries that differ in their resources alone.
var byRules = merger{
	family: func(e Entry) (family parts, ok bool) {
		family = e.parts
		family.rules, ok = versionsOf(e.Rules)
		return family, ok
	},
	share: func(e Entry) float64 { return shareOf(e.parts.rules) },
	join: func(members []Entry) Webhook {
		joined := members[0].Webhook
		joined.Rules = rulesOf(members)
		return joined
	},
}

// versionsOf is not ok unless all rules name the same. An entry that names two versions of a resource is sent only one.
func versionsOf(rules []match.Rule) (versions string, ok bool) {
	differs := func(rule match.Rule) bool { return !slices.Equal(rule.APIVersions, rules[0].APIVersions) }
	return strings.Join(rules[0].APIVersions, ","), !slices.ContainsFunc(rules, differs)
}

func rulesOf(members []Entry) (rules []match.Rule) {
	seen := map[string]bool{}
	for _, member := range members {
		if !seen[member.parts.rules] {
			seen[member.parts.rules], rules = true, append(rules, member.Rules...)
		}
	}
	return rules
}

// A selectorField gives one of a webhook's two selectors, and its text.
type selectorField func(*Webhook) (**metav1.LabelSelector, *string)

func namespaceSelector(w *Webhook) (**metav1.LabelSelector, *string) {
	return &w.NamespaceSelector, &w.parts.namespaces
}

func objectSelector(w *Webhook) (**metav1.LabelSelector, *string) {
	return &w.ObjectSelector, &w.parts.objects
}

// byValues merges entries that differ only in the values that one selector allows for one label. Where an entry could
// join several families, it joins the largest.
func byValues(entries []Entry, field selectorField) merger {
	familiesOf := func(e Entry) (families []parts) {
		selector, text := field(&e.Webhook)
		for i, requirement := range (*selector).MatchExpressions {
			if requirement.Operator == metav1.LabelSelectorOpIn {
				*text = withoutValues(*selector, func(j int) bool { return j == i })
				families = append(families, e.parts)
			}
		}
		return families
	}
	members := map[parts]int{}
	for _, entry := range entries {
		for _, family := range familiesOf(entry) {
			members[family]++
		}
	}
	return merger{
		family: func(e Entry) (parts, bool) {
			families := familiesOf(e)
			if len(families) == 0 {
				return parts{}, false
			}
			return slices.MaxFunc(families, func(a, b parts) int { return members[a] - members[b] }), true
		},
		share: func(e Entry) float64 {
			selector, _ := field(&e.Webhook)
			return shareOf(valuesOf(*selector)...)
		},
		join: func(members []Entry) Webhook {
			joined := members[0].Webhook
			selector, _ := field(&joined)
			*selector = (*selector).DeepCopy()
			for i := range (*selector).MatchExpressions {
				var values []string
				for _, member := range members {
					other, _ := field(&member.Webhook)
					values = append(values, (*other).MatchExpressions[i].Values...)
				}
				(*selector).MatchExpressions[i].Values = match.Sorted(values)
			}
			return joined
		},
	}
}

// widenings merge entries that select by the same labels, then those on the same resources, and then any. Their
// policies' conditions are dropped, since one could err on a request that only another policy selects.
var widenings = []merger{
	widening(func(e Entry) (parts, bool) {
		all := func(int) bool { return true }
		return parts{
			fixed: e.parts.fixed, rules: e.parts.rules,
			namespaces: withoutValues(e.NamespaceSelector, all), objects: withoutValues(e.ObjectSelector, all),
		}, true
	}),
	widening(func(e Entry) (parts, bool) { return parts{fixed: e.parts.fixed, rules: e.parts.rules}, true }),
	widening(func(e Entry) (parts, bool) {
		versions, ok := versionsOf(e.Rules)
		return parts{fixed: e.parts.fixed, rules: versions}, ok
	}),
}

func widening(family func(Entry) (parts, bool)) merger {
	return merger{
		family: family, widens: true,
		share: func(e Entry) float64 {
			return shareOf(slices.Concat(valuesOf(e.NamespaceSelector), valuesOf(e.ObjectSelector))...) +
				shareOf(e.parts.rules)/2
		},
		join: func(members []Entry) Webhook {
			joined := members[0].Webhook
			joined.Rules, joined.alternatives = rulesOf(members), nil
			for _, field := range []selectorField{namespaceSelector, objectSelector} {
				selectors := make([]*metav1.LabelSelector, len(members))
				for i := range members {
					selector, _ := field(&members[i].Webhook)
					selectors[i] = *selector
				}
				selector, _ := field(&joined)
				*selector = covering(selectors)
			}
			return joined
		},
	}
}
