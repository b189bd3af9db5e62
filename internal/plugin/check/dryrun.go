package check

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/belay-k8s/belay/internal/plugin/bundle"
	"github.com/belay-k8s/belay/internal/plugin/kube"
	"github.com/belay-k8s/belay/internal/plugin/secrets"
)

// askServer dry-runs a submission, with stand-ins for what the bundle has yet to create.
func (c *checker) askServer(ctx context.Context, s submission) *hearing {
	h := &hearing{by: bundle.ByServer}
	newNamespace := c.brings(kindNamespace, "", s.ref.Namespace)
	if newNamespace || !s.item.served {
		// No dry run will put these questions for the place where the object really goes.
		if c.checkAccess(ctx, s, h); h.refused() {
			return h
		}
	}
	if !s.item.served {
		h.by = bundle.ByLocal
		c.checkNamespaceExists(ctx, s, h)
		return h
	}

	stand := standIns{submission: s}
	if newNamespace {
		c.swapNamespace(ctx, &stand, h)
	}
	if s.isPod() {
		c.swapPodDependencies(&stand, h)
		if len(h.swaps) > 0 && !newNamespace && !s.create {
			// Admission looks up a Pod's dependencies only in a create.
			if stored, _ := c.stored(ctx, s.item); stored != nil {
				stand, h = standIns{submission: s}, &hearing{by: bundle.ByServer}
			}
		}
	}
	if newNamespace && h.standIn == nil {
		return h
	}
	answer, err := c.dryRun(ctx, stand.submission, h)
	if kube.CauseOf(err) == kube.Missing && c.swapRole(ctx, &stand, h) {
		answer, err = c.dryRun(ctx, stand.submission, h)
	}
	h.sent = stand.submission
	if len(h.swaps) > 0 && !h.refused() {
		h.by = bundle.ByStandIn
	}
	h.warnings = append(h.warnings, answer.Warnings...)
	switch cause := kube.CauseOf(err); {
	case err == nil:
		h.admitted = stand.restore(answer.Object)
	case cause == kube.AlreadyExists:
		// Storage is the last to refuse, so admission has accepted the object.
		if h.existed = h.standIn == nil && s.ref.Name != ""; h.existed && !s.create {
			c.judgeAsUpdate(ctx, s, h)
		}
	case cause == kube.DeniedByQuota && h.standIn != nil:
		// The quota is the stand-in's, and is the last of admission's checks.
	default:
		if secrets.Is(s.object) {
			c.readStored(ctx, s, h) // a refusal may quote the stored values too
		}
		h.fail(err)
	}
	return h
}

func (c *checker) dryRun(ctx context.Context, s submission, h *hearing) (kube.Answer, error) {
	write := kube.Write{Manager: c.options.FieldManager, DryRun: true, Force: c.conflicts == forceConflicts}
	switch {
	case s.create:
		return c.api.Create(ctx, s.ref, s.object, write)
	case len(h.swaps) > 0:
		return c.dryRunAsNew(ctx, s, write)
	}
	// An object that changes between the two requests would pass for one that the bundle changes.
	for attempt := 1; ; attempt++ {
		answer, err := c.applyAs(ctx, s.item, write)
		if kube.CauseOf(err) == kube.FieldConflict && c.conflicts == warnOfConflicts {
			h.warnings = append(h.warnings, "a server-side apply as "+write.Manager+" needs --force-conflicts: "+
				strings.TrimPrefix(err.Error(), "Apply failed with "))
			write.Force = true
			answer, err = c.applyAs(ctx, s.item, write)
		}
		if err != nil || answer.Created {
			return answer, err
		}
		// A user who may not read it is told "configured".
		h.existed = true
		h.stored, _ = c.api.Get(ctx, s.ref)
		if h.stored == nil || attempt == 3 || fingerprintOf(h.stored) == fingerprintOf(answer.Object) ||
			text(h.stored, "metadata", "resourceVersion") == text(answer.Object, "metadata", "resourceVersion") {
			return answer, nil
		}
	}
}

// applyAs applies an item. A manager's own plain create counts as another manager to
// the API server, so a conflict with nobody else is forced.
func (c *Client) applyAs(ctx context.Context, it *item, write kube.Write) (kube.Answer, error) {
	answer, err := c.api.Apply(ctx, it.ref, it.content(), write)
	if kube.ConflictsOnlyWith(err, write.Manager) {
		write.Force = true
		return c.api.Apply(ctx, it.ref, it.content(), write)
	}
	return answer, err
}

// dryRunAsNew is for an object with stand-ins, which must not be taken for an update
// of whatever has its name there. It tries an apply first, which is the stricter.
func (c *checker) dryRunAsNew(ctx context.Context, s submission, write kube.Write) (kube.Answer, error) {
	answer, err := c.api.Apply(ctx, s.ref, s.object, write)
	if answer.Created {
		return answer, err
	}
	if err != nil {
		if namesake, unread := c.api.Get(ctx, s.ref); namesake == nil && unread == nil {
			return answer, err
		}
	}
	answer, err = c.api.Create(ctx, s.ref, s.object, write)
	if kube.CauseOf(err) != kube.AlreadyExists || c.accepted == nil {
		return answer, err
	}
	// The caller wants the admitted object, which only another name will yield.
	renamed := standIns{submission: s}
	renamed.swap(nil, "metadata", "name")
	renamed.swap(s.ref.Name, "metadata", "generateName")
	if again, failed := c.api.Create(ctx, s.ref, renamed.object, write); failed == nil {
		again.Object = renamed.restore(again.Object)
		return again, nil
	}
	return answer, err
}

// judgeAsUpdate is for an object that exists, and that the server could hear only as
// a create: a binding whose role is yet to come.
func (c *checker) judgeAsUpdate(ctx context.Context, s submission, h *hearing) {
	h.by = bundle.ByLocal
	if c.readStored(ctx, s, h); h.stored == nil {
		return
	}
	for _, field := range []string{"kind", "name"} {
		if text(h.stored, "roleRef", field) != text(s.object, "roleRef", field) {
			h.refuseLocally(kube.NotValid, errors.New("roleRef: cannot change roleRef; delete the binding, or give the new one another name"))
			return
		}
	}
}

func (c *checker) checkAccess(ctx context.Context, s submission, h *hearing) {
	verbs := []string{"create", "patch"}
	if s.create {
		verbs = verbs[:1]
	}
	for _, verb := range verbs {
		allowed, err := c.can(ctx, verb, s.ref)
		if err != nil {
			h.fail(err)
			return
		}
		if !allowed {
			where := "in this cluster"
			if s.ref.Namespace != "" {
				where = fmt.Sprintf("in the namespace %q", s.ref.Namespace)
			}
			h.by = bundle.ByNone
			h.refusals = append(h.refusals, refusal{kube.NotPermitted, fmt.Errorf("you may not %s %s %s", verb, s.ref.Resource.GroupResource(), where)})
			return
		}
	}
}

func (c *checker) checkNamespaceExists(ctx context.Context, s submission, h *hearing) {
	name := s.ref.Namespace
	if name == "" || c.find(kindNamespace, "", name) != nil {
		return
	}
	switch found, err := c.namespace(ctx, name); {
	case found == nil && err == nil:
		h.refuseLocally(kube.Missing, explain(kube.Missing, fmt.Errorf("namespaces %q not found", name)))
	case err != nil && kube.CauseOf(err) != kube.NotPermitted:
		h.fail(err)
	}
}
