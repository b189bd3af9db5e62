package policy

import (
	"slices"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/belay-k8s/belay/api/v1alpha1"
	"github.com/belay-k8s/belay/internal/lock"
	"github.com/belay-k8s/belay/internal/policy/match"
)

const lockField = "spec.lock"

type policyLock struct {
	lock.Lock
	// scope is the policy's, for every operation and with no subresources.
	scope match.Scope
	// labels and namespaceLabels are what the policy selects by. Changing them would lift the lock.
	labels, namespaceLabels []lock.Path
}

func (l *policyLock) refuses() bool  { return l.OnUpdate != lock.Warn || l.PreventDelete }
func (l *policyLock) restores() bool { return l.OnUpdate == lock.Ignore }

func (c *compiler) lock(source *v1alpha1.Lock, sc *match.Scope, path *field.Path) *policyLock {
	if source == nil {
		return nil
	}
	l := &policyLock{Lock: lock.Lock{
		LockedFields:   parseAll(c, source.LockedFields, path.Child("lockedFields"), lock.ParsePath),
		UnlockedFields: parseAll(c, source.UnlockedFields, path.Child("unlockedFields"), lock.ParsePath),
		LockedFor:      parseAll(c, source.LockedFor, path.Child("lockedFor"), lock.ParseIdentity),
		UnlockedFor:    parseAll(c, source.UnlockedFor, path.Child("unlockedFor"), lock.ParseIdentity),
		PreventDelete:  source.PreventDelete,
	}}
	if source.OnUpdate != "" {
		var err error
		if l.OnUpdate, err = lock.ParseMode(source.OnUpdate); err != nil {
			c.fail(field.Invalid(path.Child("onUpdate"), field.OmitValueType{}, err.Error()))
		}
	}
	if sc != nil {
		l.scope = *sc
		for _, m := range []*match.Matcher{&l.scope.Constraints, &l.scope.Resources} {
			m.Rules = slices.Clone(m.Rules)
			for i := range m.Rules {
				m.Rules[i].Operations = []match.Operation{admissionregistrationv1.OperationAll}
			}
			l.labels = append(l.labels, labelPaths(m.Objects)...)
			l.namespaceLabels = append(l.namespaceLabels, labelPaths(m.Namespaces)...)
		}
	}
	return l
}

func parseAll[T any](c *compiler, texts []string, path *field.Path, parse func(string) (T, error)) []T {
	var all []T
	for i, text := range texts {
		if parsed, err := parse(text); err != nil {
			c.fail(field.Invalid(path.Index(i), text, err.Error()))
		} else {
			all = append(all, parsed)
		}
	}
	return all
}

func labelPaths(selector labels.Selector) []lock.Path {
	requirements, _ := selector.Requirements()
	var paths []lock.Path
	for _, requirement := range requirements {
		paths = append(paths, lock.FieldPath("metadata", "labels", requirement.Key()))
	}
	return paths
}
