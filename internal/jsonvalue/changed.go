package jsonvalue

// DecodeChanged is DecodeLean of two versions of an object. It leaves out status, and may leave out any other
// top-level field but metadata that is the same in both. The two results share what they can.
func DecodeChanged(beforeText, afterText []byte) (before, after map[string]any, err error) {
	if p, ok := newPair(beforeText, afterText); ok {
		if before, after, ok := p.objects(managedFields); ok && !p.isMalformed() {
			return before, after, nil
		}
	}
	return decodeApart(beforeText, afterText)
}

func decodeApart(beforeText, afterText []byte) (before, after map[string]any, err error) {
	if before, err = DecodeLean(beforeText); err == nil {
		after, err = DecodeLean(afterText)
	}
	delete(before, "status")
	delete(after, "status")
	return before, after, err
}

// differing decodes the next value in both texts.
func (p *pair) differing(skipped []string) (before, after any) {
	if opening, ok := p.sameOpening(); ok {
		start := *p
		p.depth++
		if opening == '{' {
			before, after, ok = p.objects(skipped)
		} else {
			before, after, ok = p.lists()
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
func (p *pair) objects(skipped []string) (before, after map[string]any, ok bool) {
	before, after = map[string]any{}, map[string]any{}
	for p.open(); ; {
		if more, ok := p.more(); !more {
			return before, after, ok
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
			before[name], after[name] = p.differing(below)
		default:
			if text, same := p.skipSame(); !same {
				name := string(key)
				before[name], after[name] = p.differing(nil)
			} else if isTop {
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
func (p *pair) lists() (before, after []any, ok bool) {
	before, after = []any{}, []any{}
	for p.open(); ; {
		if more, ok := p.more(); !more {
			return before, after, ok
		}
		var first, second any
		if text, same := p.skipSame(); !same {
			first, second = p.differing(nil)
		} else {
			first = p.shared(text)
			second = first
		}
		before, after = append(before, first), append(after, second)
	}
}
