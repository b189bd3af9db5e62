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

// skipBoth passes over the next value in both texts. It scans only once what they have in common, also after strings
// that differ, such as the times in managedFields.
func (p *pair) skipBoth() {
	p.differsAt = 0
	if opening := p.a.next(); opening != p.b.next() || opening != '{' && opening != '[' {
		p.a.skip()
		p.b.skip()
		return
	}
	for depth := 0; ; {
		common := scanner{text: p.a.text[:p.a.at+commonPrefix(p.a.text[p.a.at:], p.b.text[p.b.at:])], at: p.a.at}
		depth = common.skipNested(depth)
		p.a.at, p.b.at = common.at, p.b.at+common.at-p.a.at
		switch {
		case depth == 0:
			return
		case p.a.next() != '"' || p.b.next() != '"':
			p.a.closeNested(depth)
			p.b.closeNested(depth)
			return
		}
		p.a.skipString()
		p.b.skipString()
	}
}

func commonPrefix(a, b []byte) (length int) {
	limit := min(len(a), len(b))
	for _, step := range [...]int{256, 16} {
		for length+step <= limit && bytes.Equal(a[length:length+step], b[length:length+step]) {
			length += step
		}
	}
	for length < limit && a[length] == b[length] {
		length++
	}
	return length
}

// key reads the next key in both texts. Most keys are left out of the results, and need never become strings.
func (p *pair) key() (key []byte, same bool) {
	start := p.a.at
	key = p.a.unquoted()
	if p.a.at <= p.differsAt {
		p.b.at += p.a.at - start
		return key, true
	}
	return key, bytes.Equal(key, p.b.unquoted())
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
		key, same := p.key()
		if !same {
			return nil, nil, false
		}
		var below []string
		onSkippedPath := len(skipped) > 0 && string(key) == skipped[0]
		if onSkippedPath {
			below = skipped[1:]
		}
		switch isTop := p.depth == 0; {
		case isTop && string(key) == "status" || onSkippedPath && len(below) == 0:
			p.skipBoth()
		case onSkippedPath:
			name := skipped[0]
			before[name], after[name] = p.differing(below, false)
		default:
			if text, same := p.skipSame(); !same {
				name := string(key)
				before[name], after[name] = p.differing(nil, sparse)
			} else if isTop || sparse && string(key) != "name" {
				// A key that comes twice has its last value.
				if _, repeated := before[string(key)]; repeated {
					delete(before, string(key))
					delete(after, string(key))
				}
			} else {
				name, value := string(key), p.shared(text)
				before[name], after[name] = value, value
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
