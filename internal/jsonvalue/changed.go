package jsonvalue

import "bytes"

// DecodeChanged is DecodeLean of two versions of an object. It leaves out status, and may leave out any other
// top-level field but metadata that is the same in both. The two results share what they can.
func DecodeChanged(beforeText, afterText []byte) (before, after map[string]any, err error) {
	return decodePair(beforeText, afterText, false)
}

// DecodeDifferences is like DecodeChanged, and also leaves out what is the same at any depth, except in metadata.
// A list item keeps its index, and one that differs keeps its name. The results only tell whether and where the two
// objects differ.
func DecodeDifferences(beforeText, afterText []byte) (before, after map[string]any, err error) {
	return decodePair(beforeText, afterText, true)
}

func decodePair(beforeText, afterText []byte, sparse bool) (before, after map[string]any, err error) {
	p := pair{a: scanner{text: beforeText}, b: scanner{text: afterText}}
	if len(beforeText) > 0 && len(afterText) > 0 && p.a.next() == '{' && p.b.next() == '{' {
		if before, after, ok := p.objects(managedFields, sparse); ok && !p.a.malformed && !p.b.malformed {
			return before, after, nil
		}
	}
	if before, err = DecodeLean(beforeText); err == nil {
		after, err = DecodeLean(afterText)
	}
	delete(before, "status")
	delete(after, "status")
	return before, after, err
}

// pairedDepth is how far down two texts are walked together. Each level may scan its text again.
const pairedDepth = 12

// A pair walks two texts in step, for as long as they have the same shape. The API server writes both
// versions of an object in the same order, so they mostly do.
type pair struct {
	a, b  scanner
	depth int
	// From the scanners' positions up to the offset differsAt in a, both texts are known to have the same bytes.
	differsAt int
}

// skipSame passes over the next value in both texts, and returns it, if it has the same bytes in both.
func (p *pair) skipSame() (text []byte, same bool) {
	p.a.next()
	p.b.next()
	if p.differsAt <= p.a.at {
		p.differsAt = p.a.at + commonPrefix(p.a.text[p.a.at:], p.b.text[p.b.at:])
	}
	ahead := scanner{text: p.a.text[:p.differsAt], at: p.a.at}
	text = ahead.skip()
	// The byte after the value must be the same too, or 1 would be taken as equal to 12.
	if ahead.malformed || ahead.at == p.differsAt {
		return nil, false
	}
	p.a.at, p.b.at = ahead.at, p.b.at+len(text)
	return text, true
}

func commonPrefix(a, b []byte) (length int) {
	for _, step := range [...]int{256, 16, 1} {
		for length+step <= min(len(a), len(b)) && bytes.Equal(a[length:length+step], b[length:length+step]) {
			length += step
		}
	}
	return length
}

// shared decodes what skipSame returned.
func (p *pair) shared(text []byte) any {
	s := scanner{text: text}
	value := s.value(nil)
	p.a.malformed = p.a.malformed || s.malformed
	return value
}

// differing decodes the next value in both texts.
func (p *pair) differing(skipped []string, sparse bool) (before, after any) {
	if opening := p.a.next(); opening == p.b.next() && p.depth < pairedDepth && (opening == '{' || opening == '[') {
		start, ok := *p, false
		p.depth++
		if opening == '{' {
			before, after, ok = p.objects(skipped, sparse)
		} else {
			before, after, ok = p.lists(sparse)
		}
		p.depth--
		if ok {
			return before, after
		}
		*p = start
	}
	p.differsAt = 0
	return p.a.value(skipped), p.b.value(skipped)
}

// objects is not ok if the two have other keys, or the same in another order.
func (p *pair) objects(skipped []string, sparse bool) (before, after map[string]any, ok bool) {
	before, after = map[string]any{}, map[string]any{}
	for p.a.at, p.b.at = p.a.at+1, p.b.at+1; ; {
		if aMore, bMore := p.a.more(), p.b.more(); !aMore || !bMore {
			return before, after, aMore == bMore
		}
		key := p.a.string()
		if key != p.b.string() {
			return nil, nil, false
		}
		var below []string
		onSkippedPath := len(skipped) > 0 && key == skipped[0]
		if onSkippedPath {
			below = skipped[1:]
		}
		switch isTop := p.depth == 0; {
		case isTop && key == "status" || onSkippedPath && len(below) == 0:
			if _, same := p.skipSame(); !same {
				p.a.skip()
				p.b.skip()
				p.differsAt = 0
			}
		case onSkippedPath:
			before[key], after[key] = p.differing(below, false)
		default:
			if text, same := p.skipSame(); !same {
				before[key], after[key] = p.differing(nil, sparse)
			} else if isTop || sparse && key != "name" {
				// A key that comes twice has its last value.
				delete(before, key)
				delete(after, key)
			} else {
				value := p.shared(text)
				before[key], after[key] = value, value
			}
		}
	}
}

// lists is not ok if the two have other lengths.
func (p *pair) lists(sparse bool) (before, after []any, ok bool) {
	before, after = []any{}, []any{}
	for p.a.at, p.b.at = p.a.at+1, p.b.at+1; ; {
		if aMore, bMore := p.a.more(), p.b.more(); !aMore || !bMore {
			return before, after, aMore == bMore
		}
		var first, second any
		if text, same := p.skipSame(); !same {
			first, second = p.differing(nil, sparse)
		} else if !sparse {
			first = p.shared(text)
			second = first
		}
		before, after = append(before, first), append(after, second)
	}
}
