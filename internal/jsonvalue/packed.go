package jsonvalue

import (
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"slices"
	"sort"
	"strings"
)

// Packed is a value in one string, from which any field can be read without decoding the rest. It takes about as much
// memory as its JSON text, where maps take ten times that, and the garbage collector need not look inside it. Equal
// values have equal strings.
//
// Its first byte is a tag. A list or an object then has the number of its items, the offset at which each one ends,
// and the items. An object's are sorted by key, and each starts with the key's length and the key.
type Packed string

const (
	tagNull = iota
	tagFalse
	tagTrue
	tagInteger
	tagFloat
	tagString
	tagList
	tagObject

	offsetSize = 4
)

// Pack panics on a value that is not JSON as this package has it.
func Pack(value any) Packed { return Packed(appendPacked(nil, value)) }

func appendPacked(out []byte, value any) []byte {
	switch value := value.(type) {
	case nil:
		return append(out, tagNull)
	case bool:
		if value {
			return append(out, tagTrue)
		}
		return append(out, tagFalse)
	case int64:
		return binary.AppendVarint(append(out, tagInteger), value)
	case float64:
		return binary.LittleEndian.AppendUint64(append(out, tagFloat), math.Float64bits(value))
	case string:
		return append(append(out, tagString), value...)
	case []any:
		return appendItems(out, tagList, value, appendPacked)
	case map[string]any:
		return appendItems(out, tagObject, slices.Sorted(maps.Keys(value)), func(out []byte, key string) []byte {
			return appendPacked(append(binary.AppendUvarint(out, uint64(len(key))), key...), value[key])
		})
	}
	panic(fmt.Sprintf("a %T is not JSON", value))
}

func appendItems[T any](out []byte, tag byte, items []T, appendItem func([]byte, T) []byte) []byte {
	start := len(out)
	out = binary.LittleEndian.AppendUint32(append(out, tag), uint32(len(items)))
	ends := len(out)
	out = append(out, make([]byte, offsetSize*len(items))...)
	for i, item := range items {
		out = appendItem(out, item)
		binary.LittleEndian.PutUint32(out[ends+offsetSize*i:], uint32(len(out)-start))
	}
	return out
}

// IsObject reports whether the value is an object.
func (p Packed) IsObject() bool { return p[0] == tagObject }

// IsList reports whether the value is a list.
func (p Packed) IsList() bool { return p[0] == tagList }

// Len returns the number of items in a list, or of fields in an object.
func (p Packed) Len() int { return p.numberAt(0) }

func (p Packed) numberAt(i int) int {
	at := 1 + offsetSize*i
	return int(binary.LittleEndian.Uint32([]byte(p[at : at+offsetSize])))
}

// Item returns an item of a list.
func (p Packed) Item(i int) Packed {
	if i == 0 {
		return p[1+offsetSize*(1+p.Len()) : p.numberAt(1)]
	}
	return p[p.numberAt(i):p.numberAt(i+1)]
}

// FieldAt returns a field of an object, in the order of keys.
func (p Packed) FieldAt(i int) (key string, value Packed) {
	field := p.Item(i)
	length, start := uint64(field[0]), 1
	if length > math.MaxInt8 {
		length, start = binary.Uvarint([]byte(field[:binary.MaxVarintLen64]))
	}
	return string(field[start : start+int(length)]), field[start+int(length):]
}

// Field finds a field of an object.
func (p Packed) Field(key string) (value Packed, found bool) {
	i, found := sort.Find(p.Len(), func(i int) int {
		other, _ := p.FieldAt(i)
		return strings.Compare(key, other)
	})
	if found {
		_, value = p.FieldAt(i)
	}
	return value, found
}

// Unpack returns what was packed. Its strings share memory with p.
func (p Packed) Unpack() any {
	switch p[0] {
	case tagFalse, tagTrue:
		return p[0] == tagTrue
	case tagInteger:
		number, _ := binary.Varint([]byte(p[1:]))
		return number
	case tagFloat:
		return math.Float64frombits(binary.LittleEndian.Uint64([]byte(p[1:])))
	case tagString:
		return string(p[1:])
	case tagList:
		items := make([]any, p.Len())
		for i := range items {
			items[i] = p.Item(i).Unpack()
		}
		return items
	case tagObject:
		return p.UnpackObject()
	}
	return nil
}

// UnpackObject is Unpack for an object.
func (p Packed) UnpackObject() map[string]any {
	fields := make(map[string]any, p.Len())
	for i := range p.Len() {
		key, value := p.FieldAt(i)
		fields[key] = value.Unpack()
	}
	return fields
}
