package changes

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/belay-k8s/belay/internal/jsonvalue"
	"github.com/belay-k8s/belay/internal/plugin/manifest"
)

// list pairs the declared items with the admitted ones, which admission may have moved.
func (w *walker) list(p position) {
	defaulted, _ := p.defaulted.([]any)
	stored, _ := p.stored.([]any)
	admitted := p.admitted.([]any)
	keys := listKeys(p.managed, admitted)
	// A list that is neither a map by keys nor a set is atomic: a manifest that declares it declares all of it.
	atomic := p.atomic || keys == nil &&
		!slices.ContainsFunc(elementsOf(p.managed), func(e fieldpath.PathElement) bool { return e.Value != nil })
	var nodes []*yaml.Node
	if p.declared != nil {
		nodes = p.declared.Content
		if len(nodes) != len(defaulted) {
			defaulted, _ = manifest.ValueOf(p.declared).([]any)
		}
	}

	storedAt := pair(stored, admitted, keys)
	declaredAt := pair(defaulted, admitted, keys)
	// An unpaired declared item and an unpaired admitted item at the same index are one item that was changed.
	for j, item := range admitted {
		if j < len(defaulted) && declaredAt[j] < 0 && !slices.Contains(declaredAt, j) && (atomic || storedAt[j] < 0) &&
			!isGenerated(w.kind, p.path.item(""), item) {
			declaredAt[j] = j
		}
	}

	var rewritten []*yaml.Node
	for j, item := range admitted {
		child := position{path: p.path.item(selector(item, keys, j)), admitted: item, atomic: atomic}
		child.sent, child.managed = belowItem(p.sent, item, keys), belowItem(p.managed, item, keys)
		if i := storedAt[j]; i >= 0 {
			child.stored = stored[i]
		}
		switch i := declaredAt[j]; {
		case i >= 0:
			child.defaulted = defaulted[i]
			if nodes != nil {
				child.declared = nodes[i]
				rewritten = append(rewritten, nodes[i])
			}
			w.value(child)
		case isGenerated(w.kind, child.path, item) || child.sent != nil:
		case child.stored != nil && (!atomic || p.declared == nil):
			w.value(child)
		default:
			w.report(child.path, nil, item)
			if atomic {
				rewritten = append(rewritten, manifest.ValueNode(item))
			}
		}
	}
	if p.declared == nil {
		return
	}
	var kept []*yaml.Node
	for i, node := range nodes {
		if slices.Contains(declaredAt, i) {
			kept = append(kept, node)
		} else {
			w.report(p.path.item(selector(defaulted[i], keys, i)), defaulted[i], nil)
		}
	}
	if !atomic {
		rewritten = kept
	} else if len(rewritten) == len(nodes) && len(kept) == len(nodes) && !slices.Equal(rewritten, nodes) {
		w.report(p.path, defaulted, admitted) // only the order has changed
	}
	if !slices.Equal(rewritten, nodes) {
		p.declared.Content = rewritten
		w.tree.Edited = true
	}
}

// pair returns, for each admitted item, the index of the same item in others, or -1.
func pair(others, admitted []any, keys []string) []int {
	taken := make([]bool, len(others))
	at := make([]int, len(admitted))
	for j, item := range admitted {
		at[j] = -1
		for i, other := range others {
			if !taken[i] && isSameItem(other, item, keys) {
				at[j] = i
				taken[i] = true
				break
			}
		}
	}
	return at
}

func isSameItem(a, b any, keys []string) bool {
	first, isMap := a.(map[string]any)
	second, bothMaps := b.(map[string]any)
	if keys == nil || !isMap || !bothMaps {
		return jsonvalue.Equal(a, b)
	}
	// A key that the manifest leaves out has a default, such as a port's protocol.
	return !slices.ContainsFunc(keys, func(key string) bool {
		return first[key] != nil && !jsonvalue.Equal(first[key], second[key])
	})
}

// listKeys returns a list's keys from managedFields. If no manager owns the list, distinct names serve as keys.
func listKeys(managed *fieldpath.Set, items []any) []string {
	for _, element := range elementsOf(managed) {
		if element.Key != nil {
			return slices.Sorted(maps.Keys(keyOf(element)))
		}
	}
	if managed != nil {
		return nil
	}
	names := map[string]bool{}
	for _, item := range items {
		name, _ := fieldOf(item, "name").(string)
		if name == "" || names[name] {
			return nil
		}
		names[name] = true
	}
	return []string{"name"}
}

func selector(item any, keys []string, index int) string {
	fields, _ := item.(map[string]any)
	var parts []string
	for _, key := range keys {
		if fields[key] != nil {
			parts = append(parts, fmt.Sprintf("%s=%v", key, fields[key]))
		}
	}
	if parts == nil {
		return fmt.Sprint(index)
	}
	return strings.Join(parts, ",")
}
