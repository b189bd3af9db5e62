package jsonvalue

import "bytes"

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

// newPair is ok if both texts begin with an object.
func newPair(before, after []byte) (p pair, ok bool) {
	p = pair{a: scanner{text: before}, b: scanner{text: after}}
	ok = len(before) > 0 && len(after) > 0 && p.a.next() == '{' && p.b.next() == '{'
	return p, ok
}

func (p *pair) isMalformed() bool { return p.a.malformed || p.b.malformed }

// sameOpening is ok if the next values are containers of one type, into which the walk may go.
func (p *pair) sameOpening() (opening byte, ok bool) {
	opening = p.a.next()
	return opening, opening == p.b.next() && p.depth < pairedDepth && (opening == '{' || opening == '[')
}

func (p *pair) open() { p.a.at, p.b.at = p.a.at+1, p.b.at+1 }

// more reports whether both open containers have another item. It is not ok if only one has.
func (p *pair) more() (more, ok bool) {
	aMore, bMore := p.a.more(), p.b.more()
	return aMore && bMore, aMore == bMore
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
