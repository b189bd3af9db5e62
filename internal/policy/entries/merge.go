package entries

import (
	"slices"

	"github.com/belay-k8s/belay/internal/policy/match"
)

// A merger is one way to make an entry of several.
type merger struct {
	// family returns the parts that entries must agree in. It is not ok for one that cannot be merged this way.
	family func(Entry) (family parts, ok bool)
	// share is how much of a merged entry's room a member takes, where all of it is 1.
	share func(Entry) float64
	// join returns the webhook for the members, which need not be sealed.
	join   func(members []Entry) Webhook
	widens bool
}

// merge keeps the entries in order, each merged one in the place of its first member.
func (m merger) merge(entries []Entry, choose choice) []Entry {
	families, familyOf := map[parts][]Entry{}, make([]parts, len(entries))
	for i, entry := range entries {
		if family, ok := m.family(entry); ok && entry.Size() <= LargeEntry {
			families[family], familyOf[i] = append(families[family], entry), family
		}
	}
	choose(families)

	type group struct {
		members []Entry
		filled  float64
		chosen  bool
	}
	var groups []group
	open := map[parts]int{}
	for i, entry := range entries {
		if families[familyOf[i]] == nil {
			groups = append(groups, group{members: entries[i : i+1]})
			continue
		}
		at, isOpen := open[familyOf[i]]
		share := m.share(entry)
		// A mutation may move ahead only of those that never meet the same request.
		overtakes := func(later group) bool { return slices.ContainsFunc(later.members, entry.mayOverlap) }
		if !isOpen || groups[at].filled+share > 1 || entry.Mutating && slices.ContainsFunc(groups[at+1:], overtakes) {
			at, open[familyOf[i]] = len(groups), len(groups)
			groups = append(groups, group{chosen: true})
		}
		groups[at].members = append(groups[at].members, entry)
		groups[at].filled += share
	}

	merged := make([]Entry, len(groups))
	for i, g := range groups {
		merged[i] = g.members[0]
		if len(g.members) > 1 || g.chosen && m.widens && len(merged[i].alternatives) > 0 {
			merged[i] = m.entryOf(g.members)
		}
	}
	return withDistinctKeys(merged)
}

func (m merger) entryOf(members []Entry) Entry {
	entry, seen := Entry{Webhook: m.join(members).sealed(), Widened: m.widens}, map[string]bool{}
	for _, member := range members {
		entry.Widened = entry.Widened || member.Widened
		entry.merged = append(entry.merged, member.Unmerged()...)
		for _, name := range member.Policies {
			if !seen[name] {
				seen[name], entry.Policies = true, append(entry.Policies, name)
			}
		}
	}
	return entry
}

// withDistinctKeys is for a merged entry that comes out equal to another. No two in a configuration may share a name.
func withDistinctKeys(entries []Entry) []Entry {
	taken := map[string]bool{}
	for i := range entries {
		for taken[entries[i].Key] {
			entries[i].Key = digest(entries[i].Key)
		}
		taken[entries[i].Key] = true
	}
	return entries
}

// mayOverlap reports whether one request may be sent by both entries. The object's labels say nothing of that, since a
// mutation can change them, and the same holds for the labels of a Namespace that is being written.
func (e Entry) mayOverlap(other Entry) bool {
	apart := areDisjoint(e.NamespaceSelector, other.NamespaceSelector)
	return slices.ContainsFunc(e.Rules, func(rule match.Rule) bool {
		return slices.ContainsFunc(other.Rules, func(otherRule match.Rule) bool {
			return (!apart || !onlyNamespaced(rule)) && len(match.IntersectRules(rule, otherRule)) > 0
		})
	})
}
