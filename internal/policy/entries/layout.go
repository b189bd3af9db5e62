package entries

import (
	"cmp"
	"maps"
	"slices"
)

const (
	// manyEntries is how many entries must differ in one part alone before they are merged. Fewer are not worth it:
	// the API server calls validating entries side by side, so that a slow policy holds up no other.
	manyEntries = 17
	// maxSharedBytes bounds the part that merged entries bring with them. An entry past LargeEntry is so by its own
	// policy, and is no reason to widen the others.
	maxSharedBytes = 32 << 10
	LargeEntry     = 4 * maxSharedBytes
	// smallLayout fits in any configuration.
	smallLayout = 64 << 10

	// What a stored entry takes beside its parts: the switch, the address and managedFields.
	entryOverhead     = 1536
	conditionOverhead = 128
)

// Size is at least how many bytes the entry adds to a stored configuration, beside its caBundle.
func (e Entry) Size() int {
	size := entryOverhead + conditionOverhead*len(e.MatchConditions) + len(e.parts.fixed) + len(e.parts.rules) +
		len(e.parts.namespaces) + len(e.parts.objects) + len(e.parts.alternatives)
	if e.Mutating {
		for _, name := range e.Policies {
			size += len(name) + 1 // They are in its path.
		}
	}
	return size
}

func sizeOf(entries []Entry) (total int) {
	for _, entry := range entries {
		if size := entry.Size(); size <= LargeEntry {
			total += size
		}
	}
	return total
}

// Layouts returns ways to register the entries of one configuration, from the best to the smallest. All give the same
// verdicts, and run mutations in the same order. The first two send just what the entries would, in fewer calls; each
// of the rest sends more, in at most half the room of the one before if it can.
func Layouts(entries []Entry) [][]Entry {
	layouts := [][]Entry{mergeExactly(entries, worthMerging)}
	next := func(smaller func([]Entry) []Entry) bool {
		last := layouts[len(layouts)-1]
		if sizeOf(last) <= smallLayout {
			return false
		}
		layout := smaller(last)
		if sizeOf(layout) >= sizeOf(last) {
			return false
		}
		layouts = append(layouts, layout)
		return true
	}
	next(func(last []Entry) []Entry { return byRules.merge(mergeExactly(last, mergeable), mergeable) })
	for next(func(last []Entry) []Entry { return widen(last, sizeOf(last)/2) }) {
	}
	return layouts
}

func mergeExactly(entries []Entry, choose choice) []Entry {
	entries = byValues(entries, namespaceSelector).merge(entries, choose)
	entries = byValues(entries, objectSelector).merge(entries, choose)
	return byConditions.merge(entries, choose)
}

// widen merges as few entries as bring the size down, and first those that lose the least by it.
func widen(entries []Entry, size int) []Entry {
	for _, way := range widenings {
		if excess := sizeOf(entries) - size; excess > 0 {
			entries = way.merge(entries, largest(excess))
		}
	}
	return entries
}

// A choice removes the families that are to stay as they are.
type choice func(families map[parts][]Entry)

func mergeable(families map[parts][]Entry) {
	maps.DeleteFunc(families, func(_ parts, members []Entry) bool { return len(members) < 2 })
}

// worthMerging leaves out entries that are reinvoked. Belay reinvokes within an entry too, so they would run more
// often. Screened entries are always worth it: they are seldom called, and each costs the API server a conversion.
func worthMerging(families map[parts][]Entry) {
	maps.DeleteFunc(families, func(_ parts, members []Entry) bool {
		if members[0].IsScreened() {
			return len(members) < 2
		}
		return len(members) < manyEntries || members[0].Reinvoke
	})
}

// largest chooses families until widening them would save about so many bytes.
func largest(bytes int) choice {
	return func(families map[parts][]Entry) {
		savings := map[parts]int{}
		for family, members := range families {
			savings[family] = sizeOf(members[1:])
			if len(members[0].alternatives) > 0 {
				savings[family] += len(members[0].parts.alternatives)
			}
		}
		// Every replica must choose the same.
		for _, family := range slices.SortedFunc(maps.Keys(families), func(a, b parts) int {
			return cmp.Or(savings[b]-savings[a], cmp.Compare(families[a][0].Key, families[b][0].Key))
		}) {
			if bytes <= 0 || savings[family] == 0 {
				delete(families, family)
			}
			bytes -= savings[family]
		}
	}
}
