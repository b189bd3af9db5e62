package changes

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/belay-k8s/belay/internal/plugin/manifest"
)

// list pairs the declared items with the admitted ones, which admission may have moved.
func (w *walker) list(p position) {
	defaulted, _ := p.defaulted.([]any)
	stored, _ := p.stored.([]any)
	admitted := p.admitted.([]any)
	keys := listKeys(p.known, admitted)
	// A list with neither keys nor a set's members is one value, and declaring it declares all of it.
	whole := p.whole || keys == nil && !p.known.hasMembers()
	var nodes []*yaml.Node
	if p.declared != nil {
		if nodes = p.declared.Content; len(nodes) != len(defaulted) {
			defaulted, _ = manifest.ValueOf(p.declared).([]any)
		}
	}

	storedAt := pair(stored, admitted, keys)
	declaredAt := pair(defaulted, admitted, keys)
	// What is left over at the same place on both sides is one item, changed.
	for j, item := range admitted {
		if j < len(defaulted) && declaredAt[j] < 0 && !slices.Contains(declaredAt, j) && (whole || storedAt[j] < 0) && !isGenerated(w.kind, p.path.item(""), item) {
			declaredAt[j] = j
		}
	}

	var rewritten []*yaml.Node
	for j, item := range admitted {
		child := position{path: p.path.item(selector(item, keys, j)), admitted: item, whole: whole}
		child.sent, child.known = p.sent.member(item, keys), p.known.member(item, keys)
		if i := storedAt[j]; i >= 0 {
			child.stored = stored[i]
		}
		switch i := declaredAt[j]; {
		case i >= 0:
			if child.defaulted = defaulted[i]; nodes != nil {
				child.declared = nodes[i]
				rewritten = append(rewritten, nodes[i])
			}
			w.value(child)
		case isGenerated(w.kind, child.path, item) || child.sent != nil:
		case child.stored != nil && (!whole || p.declared == nil):
			w.value(child)
		default:
			w.report(child.path, nil, item)
			if whole {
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
	if !whole {
		rewritten = kept
	} else if len(rewritten) == len(nodes) && len(kept) == len(nodes) && !slices.Equal(rewritten, nodes) {
		w.report(p.path, defaulted, admitted) // only the order has changed
	}
	if !slices.Equal(rewritten, nodes) {
		p.declared.Content, w.tree.Edited = rewritten, true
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
				at[j], taken[i] = i, true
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
		return reflect.DeepEqual(a, b)
	}
	// A key that the manifest leaves out has a default, such as a port's protocol.
	return !slices.ContainsFunc(keys, func(key string) bool { return first[key] != nil && !reflect.DeepEqual(first[key], second[key]) })
}

// listKeys takes a list's keys from managedFields. Where that is silent, distinct names will do.
func listKeys(known Fields, items []any) []string {
	if known != nil {
		return known.keys()
	}
	names := map[string]bool{}
	for _, item := range items {
		fields, _ := item.(map[string]any)
		name, _ := fields["name"].(string)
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
