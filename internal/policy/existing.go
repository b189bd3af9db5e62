package policy

import (
	"slices"
	"strings"
	"sync"

	"github.com/belay-k8s/belay/internal/install"
	"github.com/belay-k8s/belay/internal/lock"
)

// excuseExisting turns a denial into a warning where the stored object fails the same rule in the same way.
// An error that is not an expression's, such as missing parameters, says nothing of the object: only an update
// that is mere bookkeeping is excused it.
func (s *session) excuseExisting(p *Policy, stored subject, violations []Violation, bookkeeping bool) {
	failsUnchanged := s.failures(p, stored)
	failsAsNew := s.failures(p, subject{AdmissionRequest: stored.AdmissionRequest, object: stored.object})
	// Such updates are how objects get deleted, so no rule on who or how may stop them.
	cleansUp := bookkeeping && (install.IsControlPlane(s.subject.UserInfo) || s.subject.addsNoHold())
	for i := range violations {
		v := &violations[i]
		switch reads := p.readsOf(v.Field); {
		case v.Field == wholePolicy || v.Field == paramRefField:
			v.Existing = bookkeeping
		case cleansUp:
			v.Existing = failsUnchanged(*v)
		case reads.User || reads.Authorizer: // It is this writer who fails it, not the stored object.
		case reads.OldObject: // Beside itself, any object fails a rule that demands a change.
			v.Existing = failsUnchanged(*v) && failsAsNew(*v)
		default:
			v.Existing = failsUnchanged(*v)
		}
		if v.Existing {
			v.warnInstead()
		}
	}
}

// failures returns a test for whether a subject has a violation too. The policy runs at most once.
func (s *session) failures(p *Policy, on subject) func(Violation) bool {
	run := sync.OnceValue(func() (result Result) {
		s.invoke(p, &on, nil, &result, (*invocation).validate)
		return result
	})
	return func(v Violation) bool {
		return slices.ContainsFunc(run().Violations, func(old Violation) bool {
			return old.Field == v.Field && old.Params == v.Params && old.Error == v.Error
		})
	}
}

// readsOf returns what the validation in a field may read, also through variables.
func (p *Policy) readsOf(field string) (reads Reads) {
	i := slices.IndexFunc(p.validations, func(v validation) bool { return v.field == field })
	if i < 0 || p.broken != nil {
		return reads
	}
	reads, sources := p.validations[i].Reads, p.validations[i].Source
	// A variable reads only those before it, so one pass from the last finds them all.
	for _, variable := range slices.Backward(p.variables) {
		if strings.Contains(sources, "variables") && strings.Contains(sources, variable.Name) {
			reads, sources = reads.Or(variable.Program.Reads), sources+"\n"+variable.Program.Source
		}
	}
	return reads
}

// addsNoHold reports whether an update gives an object no new owner or finalizer.
func (s subject) addsNoHold() bool {
	return !lock.GainsOwner(s.old, s.object) && !lock.GainsFinalizer(s.old, s.object)
}
