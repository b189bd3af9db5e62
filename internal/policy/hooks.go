package policy

import (
	"encoding/json"
	"slices"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A Hook is the part of a webhook entry that follows from a policy. It lets through all that the policy
// matches, and as little else as the API server can tell apart. It does not exempt namespaces.
type Hook struct {
	Mutating   bool
	FailClosed bool
	// Reinvoke is reinvocationPolicy: IfNeeded.
	Reinvoke    bool
	Rules       []admissionregistrationv1.RuleWithOperations
	MatchPolicy admissionregistrationv1.MatchPolicyType
	// The selectors are never nil.
	NamespaceSelector, ObjectSelector *metav1.LabelSelector
	// MatchConditions leaves room for a few more under the API server's limit.
	MatchConditions []admissionregistrationv1.MatchCondition

	key string
}

// An Entry is a Hook with the policies that share it.
type Entry struct {
	Hook
	// Key depends on the Hook alone, and is fit for a DNS label.
	Key string
	// Policies are in order.
	Policies []string
}

// entriesOf takes policies by name, and so returns entries by the name of their first.
func entriesOf(policies []*Policy) []Entry {
	var entries []Entry
	places := map[string]int{}
	for _, p := range policies {
		for _, hook := range p.hooks {
			i, ok := places[hook.key]
			if !ok {
				i, places[hook.key] = len(entries), len(entries)
				entries = append(entries, Entry{Hook: hook, Key: hook.key})
			}
			entries[i].Policies = append(entries[i].Policies, p.Name())
		}
	}
	return entries
}

func (p *Policy) buildHooks() []Hook {
	if p.scope == nil {
		return nil
	}
	closed := !p.ignoresErrors
	rules := p.scope.webhookRules()
	var hooks []Hook
	add := func(hook Hook) {
		if len(hook.Rules) > 0 {
			hooks = append(hooks, p.completed(hook))
		}
	}

	if p.validates() {
		add(Hook{FailClosed: closed && p.denies(), Rules: rules, MatchConditions: p.requestConditions()})
	}
	if p.podTemplates {
		add(Hook{FailClosed: closed && p.denies(), Rules: workloadRules(), ObjectSelector: &metav1.LabelSelector{}, MatchConditions: p.templateConditions()})
	}
	var restoreRules, scaleRules []webhookRule
	if p.lock != nil {
		locked := p.lock.scope.webhookRules()
		restoreRules = lockRules(locked, false)
		if p.lock.mayHoldReplicas(locked) {
			scaleRules = scaleRulesOf(locked)
		}
		hook := Hook{FailClosed: closed && p.denies() && p.lock.refuses(), Rules: lockRules(locked, p.lock.PreventDelete), MatchConditions: p.lockConditions()}
		add(hook)
		add(p.forNamespaces(hook))
		// A Scale has no labels to select by, so this entry fails open: an outage must stop no scaling.
		add(Hook{Rules: scaleRules, ObjectSelector: &metav1.LabelSelector{}, MatchConditions: conditions(notControlPlane)})
	}

	// No request may reach a policy's mutations by two entries. A restore fails closed with its lock: a change
	// that is not put back can get the API server's own 422 first, on which force-appliers delete the object.
	restoreScale := Hook{Mutating: true, Reinvoke: true, Rules: scaleRules, ObjectSelector: &metav1.LabelSelector{}, MatchConditions: conditions(notControlPlane)}
	switch {
	case p.mutates() && p.restores():
		mutable := mutableRules(rules)
		add(Hook{Mutating: true, FailClosed: closed, Reinvoke: p.reinvoked, Rules: slices.Concat(mutable, restoreRules), MatchConditions: []condition{{
			Name: "mutated-or-locked", Expression: within(mutable, p.requestConditions()) + " || " + within(restoreRules, p.lockConditions()),
		}}})
		if !slices.ContainsFunc(mutable, reachesScale) {
			add(restoreScale)
		}
	case p.mutates():
		add(Hook{Mutating: true, FailClosed: closed, Reinvoke: p.reinvoked, Rules: mutableRules(rules), MatchConditions: p.requestConditions()})
	case p.restores():
		add(Hook{Mutating: true, FailClosed: closed, Reinvoke: true, Rules: restoreRules, MatchConditions: p.lockConditions()})
		add(restoreScale)
	}
	return hooks
}

// forNamespaces adapts the hook of a lock that selects Namespaces by a namespaceSelector. The API server applies that
// to the new labels alone, so an update that drops one would not be sent. An objectSelector sees the old too.
func (p *Policy) forNamespaces(locks Hook) Hook {
	hook := Hook{
		FailClosed: locks.FailClosed, MatchConditions: locks.MatchConditions, NamespaceSelector: &metav1.LabelSelector{},
		ObjectSelector: bothSelectors(p.scope.constraints.namespaces, p.scope.resources.namespaces),
	}
	namespaces := newRule(admissionregistrationv1.Rule{APIGroups: []string{""}, Scope: new(admissionregistrationv1.ClusterScope)},
		operations{admissionregistrationv1.Update}, "namespaces/*")
	for _, r := range locks.Rules {
		if len(p.lock.namespaceLabels) > 0 {
			hook.Rules = append(hook.Rules, intersectRules(rule{RuleWithOperations: r}, rule{RuleWithOperations: namespaces})...)
		}
	}
	return hook
}

// completed adds what all of a policy's hooks have.
func (p *Policy) completed(hook Hook) Hook {
	hook.MatchPolicy = admissionregistrationv1.Equivalent
	if p.scope.constraints.exact {
		hook.MatchPolicy = admissionregistrationv1.Exact
	}
	if hook.NamespaceSelector == nil {
		hook.NamespaceSelector = bothSelectors(p.scope.constraints.namespaces, p.scope.resources.namespaces)
	}
	if hook.ObjectSelector == nil {
		hook.ObjectSelector = p.scope.objectSelector()
	}
	hook.MatchConditions = slices.Concat(exemptionConditions(hook.Rules), hook.MatchConditions)
	text, _ := json.Marshal(hook) // API types always marshal.
	hook.key = shortHash(text)
	return hook
}

// objectSelector cannot join two selectors: in an update, each may be met by a different one of the objects.
func (sc *scope) objectSelector() *metav1.LabelSelector {
	if sc.resources.objects.Empty() {
		return bothSelectors(sc.constraints.objects)
	}
	return bothSelectors(sc.resources.objects)
}

// mayHoldReplicas is true of any lock on a custom resource, whose /scale can set any field.
func (l *policyLock) mayHoldReplicas(rules []webhookRule) bool {
	return slices.ContainsFunc(rules, reachesCustomResources) || len(scaleChanges(l.Lock, nil, 0, 1)) > 0
}
