package jsonvalue

import (
	"slices"
	"strings"
)

// maxInner bounds the search for a repeated key. A container that differs in more places is decoded.
const maxInner = 16

// A Difference is a field or a list item whose text is not the same in two versions. Its values may still be Equal.
type Difference struct {
	// Key is that of a field. For a list item, it is the item's name, which is the same in both versions.
	Key string
	// IsItem tells a list item from a field, and IsNamed whether the item has a name.
	IsItem, IsNamed bool
	Index           int
	// Inner is where two maps with the same keys differ, by key, or two lists with the same names, by index.
	Inner []Difference
	// Before and After are the values, if there is no Inner.
	Before, After any
}

// DecodeDifferences is DecodeChanged for a caller that only asks whether and where two objects differ. If it returns
// differences, they stand for all top-level fields but metadata, which is then the only field of before and after.
func DecodeDifferences(beforeText, afterText []byte) (before, after map[string]any, others []Difference, err error) {
	if p, ok := newPair(beforeText, afterText); ok {
		if before, after, others, ok = p.topLevel(); ok && !p.isMalformed() {
			return before, after, others, nil
		}
	}
	before, after, err = decodeApart(beforeText, afterText)
	return before, after, nil, err
}

func (p *pair) topLevel() (before, after map[string]any, others []Difference, ok bool) {
	before, after = map[string]any{}, map[string]any{}
	for p.open(); ; {
		if more, ok := p.more(); !more {
			return before, after, sortedByKey(others), ok
		}
		switch key, same := p.key(); {
		case !same:
			return nil, nil, nil, false
		case string(key) == "status":
			p.skipBoth()
		case string(key) == "metadata":
			before["metadata"], after["metadata"] = p.differing(managedFields[1:])
		default:
			if others, _, ok = p.compareField(key, others); !ok {
				return nil, nil, nil, false
			}
		}
	}
}

func sortedByKey(fields []Difference) []Difference {
	slices.SortFunc(fields, func(a, b Difference) int { return strings.Compare(a.Key, b.Key) })
	return fields
}

// compareField adds the next value to the differences, or returns its text if that is the same in both.
func (p *pair) compareField(key []byte, found []Difference) (_ []Difference, sameText []byte, ok bool) {
	for i := range found {
		if found[i].Key == string(key) {
			return nil, nil, false
		}
	}
	if text, same := p.skipSame(); same {
		return found, text, true
	}
	if len(found) == maxInner {
		return nil, nil, false
	}
	difference, _ := p.difference()
	difference.Key = string(key)
	return append(found, difference), nil, true
}

// An itemName is what two versions of a value have under the key "name".
type itemName struct {
	// text is empty if neither has a name.
	text    []byte
	differs bool
}

// difference reads the next value in both texts, which must differ. The name is set only along with Inner.
func (p *pair) difference() (Difference, itemName) {
	if opening, ok := p.sameOpening(); ok {
		start := *p
		var inner []Difference
		var name itemName
		p.depth++
		if opening == '{' {
			inner, name, ok = p.fieldDifferences()
		} else {
			inner, ok = p.itemDifferences()
		}
		p.depth--
		if ok && len(inner) > 0 {
			return Difference{Inner: inner}, name
		}
		*p = start
	}
	p.differsAt = 0
	return Difference{Before: p.a.value(nil), After: p.b.value(nil)}, itemName{}
}

// fieldDifferences is not ok if the two have other keys, or the same in another order.
func (p *pair) fieldDifferences() (found []Difference, name itemName, ok bool) {
	for p.open(); ; {
		if more, ok := p.more(); !more {
			return sortedByKey(found), name, ok
		}
		key, same := p.key()
		if !same {
			return nil, name, false
		}
		var text []byte
		if found, text, ok = p.compareField(key, found); !ok {
			return nil, name, false
		}
		if string(key) == "name" {
			name = itemName{text: text, differs: text == nil}
		}
	}
}

// itemDifferences is not ok if the two have other lengths, or if an item that differs may have two names.
func (p *pair) itemDifferences() (found []Difference, ok bool) {
	p.open()
	for index := 0; ; index++ {
		if more, ok := p.more(); !more {
			return found, ok
		}
		if _, same := p.skipSame(); same {
			continue
		}
		item, name := p.difference()
		item.IsItem, item.Index = true, index
		if item.Key, item.IsNamed, ok = p.nameOf(item, name); !ok || len(found) == maxInner {
			return nil, false
		}
		found = append(found, item)
	}
}

// nameOf is ok if both versions of an item have the same string as their name, or neither has a name.
func (p *pair) nameOf(item Difference, inner itemName) (name string, isNamed, ok bool) {
	var before, after any
	if len(inner.text) > 0 {
		before = p.shared(inner.text)
		after = before
	} else {
		beforeFields, _ := item.Before.(map[string]any)
		afterFields, _ := item.After.(map[string]any)
		before, after = beforeFields["name"], afterFields["name"]
	}
	name, isNamed = before.(string)
	return name, isNamed, !inner.differs && (isNamed || before == nil) && before == after
}
