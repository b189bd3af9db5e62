package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/belay-k8s/belay/internal/plugin/bundle"
	"github.com/belay-k8s/belay/internal/plugin/helm"
)

// A schedule hands out the steps of one run of Helm.
type schedule struct {
	step Step
	// written holds the items that have been written so far, by their objects.
	written map[bundle.Identity][]*Item
	// replaced holds the objects of which Helm has deleted the stored version so far.
	replaced map[bundle.Identity]bool
}

// schedule gives each item its step: crds/, the namespace, the hooks before, the release's objects, the deletions and
// the hooks after. An item that Helm does not write is checked as if it came after all of those.
func (h *helmRun) schedule(namespace *Item, deletions []*Item) {
	for _, it := range h.Items {
		it.Step = LastStep
		it.Spans = nil
		it.BesideRelease = true
	}
	s := &schedule{written: map[bundle.Identity][]*Item{}, replaced: map[bundle.Identity]bool{}}
	for _, it := range h.crdFiles {
		if h.action == helm.Install {
			s.write(it)
		} else {
			it.NotWritten = "Helm writes crds/ only in an install"
		}
	}
	if namespace != nil {
		s.write(namespace)
	}
	s.runHooks(h.hooks, h.action.Before())
	s.writeObjects(h.objects)
	s.step++
	for _, it := range deletions {
		it.Step = s.step
	}
	s.step++
	for _, it := range deletions {
		if it.NotWritten == "" {
			s.delete(it)
		}
	}
	s.runHooks(h.hooks, h.action.After())

	for _, it := range h.hooks {
		if event, unknown := it.Hook.UnknownEvent(); unknown {
			it.NotWritten = fmt.Sprintf("Helm leaves it out, since it knows no hook %q", event)
			it.Warn([]string{"it is never created"})
		} else if it.Spans == nil {
			it.NotWritten = fmt.Sprintf("it is a %s hook, which this %s does not run",
				strings.Join(it.Hook.Events, " and "), h.action)
			it.NeverRuns = h.installed != nil && it.Hook.OnlyInstalls()
			it.New = it.Hook.DeletedBefore
			it.Step = laterStep
			it.Spans = []Span{{From: laterStep, Until: never}}
		}
	}
}

func (s *schedule) write(it *Item) {
	if it.Spans == nil {
		it.Step = s.step
		it.New = s.replaced[it.ID()]
	}
	it.Spans = append(it.Spans, Span{From: s.step, Until: never})
	s.written[it.ID()] = append(s.written[it.ID()], it)
}

// delete takes away whichever object has an item's name: the stored one, or one that has been written since.
func (s *schedule) delete(it *Item) {
	if it.GetName() == "" {
		return
	}
	it.StoredUntil = min(it.StoredUntil, s.step)
	s.replaced[it.ID()] = true
	for _, written := range s.written[it.ID()] {
		last := &written.Spans[len(written.Spans)-1]
		last.Until = min(last.Until, s.step)
	}
}

func (s *schedule) writeObjects(objects []*Item) {
	first := map[bundle.Identity]*Item{}
	kind := ""
	for _, it := range slices.SortedStableFunc(slices.Values(objects), func(a, b *Item) int {
		return helm.CompareKinds(a.GetKind(), b.GetKind())
	}) {
		if it.GetKind() != kind {
			kind = it.GetKind()
			s.step++
		}
		s.write(it)
		it.BesideRelease = false
		if twin := first[it.ID()]; twin != nil && it.GetName() != "" {
			it.Warn([]string{fmt.Sprintf("it is declared twice, first at %s: Helm applies both, and each was checked "+
				"as if it were the only one", twin.Original.Source)})
		} else {
			first[it.ID()] = it
		}
	}
}

func (s *schedule) runHooks(all []*Item, event string) {
	hooks := slices.DeleteFunc(slices.Clone(all), func(it *Item) bool { return !it.Hook.RunsAt(event) })
	slices.SortStableFunc(hooks, func(a, b *Item) int {
		return cmp.Or(cmp.Compare(a.Hook.Weight, b.Hook.Weight), cmp.Compare(a.GetName(), b.GetName()),
			helm.CompareKinds(a.GetKind(), b.GetKind()))
	})
	for _, it := range hooks {
		s.step++
		if it.Hook.DeletedBefore {
			it.DeletesStored = it.DeletesStored || !s.replaced[it.ID()]
			it.DeletedLater = it.DeletedLater || it.Spans != nil // It has run at the event before, too.
			s.delete(it)
		}
		s.write(it)
	}
	s.step++
	for _, it := range hooks {
		if it.Hook.DeletedAfter {
			it.DeletedLater = true
			s.delete(it)
		}
	}
}
