package lock

import (
	"maps"
	"slices"
	"strings"

	"github.com/belay-k8s/belay/internal/jsonvalue"
)

const (
	// shownFields is how many changed fields a message names.
	shownFields = 5
	// namingDepth is how far down a change is named. The bound keeps deep nesting linear.
	namingDepth = 16
	// usualDepth has room for a field of a workload's container.
	usualDepth = 8
)

// Fields are the paths of changed fields. They hold keys and list items' names, never other values.
type Fields []string

// String lists the fields for a message.
func (f Fields) String() string {
	if len(f) > shownFields {
		return strings.Join(f[:shownFields], ", ") + " and more"
	}
	return strings.Join(f, ", ")
}

// A differ walks a stored and a proposed value together. Each walk method returns the proposed value with
// its locked parts as they are stored, and whether any had changed. One walk does both jobs, so what is
// refused and what is put back cannot disagree.
type differ struct {
	at      Path
	changes Fields
	// detectOnly is set where only the fact of a change is wanted, not the restored value.
	detectOnly bool
}

func (d *differ) record() {
	if len(d.changes) <= shownFields {
		d.changes = append(d.changes, sanitize(d.at.String(), maxPathText))
	}
}

func (d *differ) walkInto(next step, stored, proposed any, s scope) (any, bool) {
	d.at = append(d.at, next)
	restored, changed := d.walk(stored, proposed, s)
	d.at = d.at[:len(d.at)-1]
	return restored, changed
}

func (d *differ) walk(stored, proposed any, s scope) (any, bool) {
	if s.nothingLocked() || jsonvalue.Equal(stored, proposed) {
		return proposed, false
	}
	if s.everythingLocked() {
		d.at = slices.Grow(d.at, max(0, usualDepth-len(d.at)))
		d.recordDifferences(stored, proposed)
		return stored, true
	}
	if before, after, ok := both[map[string]any](stored, proposed); ok {
		restored, changed := d.walkMap(before, after, s)
		return dropEmptyContainer(stored, proposed, restored, len(restored), changed)
	}
	if before, after, ok := both[[]any](stored, proposed); ok {
		restored, changed := d.walkList(before, after, s)
		return dropEmptyContainer(stored, proposed, restored, len(restored), changed)
	}
	if s.locked || holdsLocked(stored, s) || holdsLocked(proposed, s) {
		d.record()
		return stored, true
	}
	return proposed, false
}

// both returns two values as containers of one type, of which one may be missing.
func both[T map[string]any | []any](stored, proposed any) (before, after T, ok bool) {
	before, storedIs := stored.(T)
	after, proposedIs := proposed.(T)
	return before, after, storedIs && (proposedIs || isNothing(proposed)) || proposedIs && isNothing(stored)
}

// dropEmptyContainer leaves no empty container behind where none was stored.
func dropEmptyContainer(stored, proposed, restored any, size int, changed bool) (any, bool) {
	switch {
	case !changed:
		return proposed, false
	case size == 0 && isNothing(stored):
		return stored, true
	}
	return restored, true
}

// holdsLocked reports whether anything in the value is locked.
func holdsLocked(value any, s scope) bool {
	switch value.(type) {
	case map[string]any, []any:
		_, changed := (&differ{detectOnly: true}).walk(value, absent{}, s)
		return changed
	}
	return s.locked
}

func (d *differ) walkMap(stored, proposed map[string]any, s scope) (map[string]any, bool) {
	restored, changed := proposed, false
	for _, key := range differingKeys(stored, proposed) {
		value, differs := d.walkInto(step{key: key}, lookup(stored, key), lookup(proposed, key), s.field(key))
		if !differs {
			continue
		}
		if !changed {
			restored, changed = make(map[string]any, len(proposed)+1), true
			maps.Copy(restored, proposed)
		}
		set(restored, key, value)
	}
	return restored, changed
}

// recordDifferences records where two wholly locked values differ, as closely as their shapes allow.
func (d *differ) recordDifferences(stored, proposed any) {
	if len(d.changes) > shownFields || !jsonvalue.MayDiffer(stored, proposed) {
		return
	}
	storedMap, proposedMap, areMaps := both[map[string]any](stored, proposed)
	storedList, proposedList, areLists := both[[]any](stored, proposed)
	switch goesDeeper := len(d.at) < namingDepth; {
	case goesDeeper && areMaps && len(storedMap)+len(proposedMap) > 0:
		for _, key := range differingKeys(storedMap, proposedMap) {
			d.recordDifferencesAt(step{key: key}, lookup(storedMap, key), lookup(proposedMap, key))
		}
	case goesDeeper && areLists && len(storedList) > 0 && slices.EqualFunc(storedList, proposedList, sameName):
		for i, item := range storedList {
			d.recordDifferencesAt(itemStep(i, item), item, proposedList[i])
		}
	case !jsonvalue.Equal(stored, proposed):
		d.record()
	}
}

func (d *differ) recordDifferencesAt(next step, stored, proposed any) {
	d.at = append(d.at, next)
	d.recordDifferences(stored, proposed)
	d.at = d.at[:len(d.at)-1]
}

// recordAll is recordDifferences for wholly locked values that were compared as text.
func (d *differ) recordAll(differences []jsonvalue.Difference) {
	for i := range differences {
		difference := &differences[i]
		d.at = append(slices.Grow(d.at, max(0, usualDepth-len(d.at))), stepTo(difference))
		if difference.Inner != nil {
			d.recordAll(difference.Inner)
		} else {
			d.recordDifferences(difference.Before, difference.After)
		}
		d.at = d.at[:len(d.at)-1]
	}
}

func stepTo(difference *jsonvalue.Difference) step {
	switch {
	case difference.IsNamed:
		return step{kind: byMatch, key: "name", value: difference.Key}
	case difference.IsItem:
		return step{kind: byIndex, index: difference.Index}
	}
	return step{key: difference.Key}
}
