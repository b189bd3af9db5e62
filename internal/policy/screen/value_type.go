package screen

import (
	"slices"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
)

// A valueType is what is sure of a value that did not err. CEL's checker cannot say: it takes a list(dyn) plus a
// list(string) for a list(string). The zero value is any JSON.
type valueType struct {
	name string
	// item is that of a list's items, a map's values or an optional's value, and key that of a map's keys. Nil is JSON.
	item, key *valueType
	// texts, if not nil, are all the values that a string can have.
	texts []string
}

// These names are CEL's own.
const (
	boolType     = "bool"
	intType      = "int"
	doubleType   = "double"
	stringType   = "string"
	nullType     = "null_type"
	listType     = "list"
	mapType      = "map"
	optionalType = "optional_type"

	anyJSON = ""
	// objectType is an input: it has fields, or is null.
	objectType = "object"
	// opaque may be anything, and noValue is the item of an empty list.
	opaque  = "?"
	noValue = "-"
)

// These bound valueType.texts, and each text that is made of others.
const (
	maxTexts     = 256
	maxTextBytes = 4 << 10
)

func typeOfLiteral(value ref.Val) valueType {
	t := valueType{name: value.Type().TypeName()}
	if text, ok := value.(types.String); ok {
		t.texts = []string{string(text)}
	}
	return t
}

func containing(name string, item valueType) valueType { return valueType{name: name, item: &item} }

func orJSON(t *valueType) valueType {
	if t == nil {
		return valueType{}
	}
	return *t
}

// inside returns the type of what an index or a field gives.
func (t valueType) inside() valueType {
	if t.name == opaque {
		return t
	}
	return orJSON(t.item)
}

// selected is inside for a field or an index that is not optional. CEL opens an optional only at the start of a chain
// of selections, so one that lies further in does not behave as the others do.
func (t valueType) selected() valueType {
	if t.inside().name == optionalType {
		return valueType{name: opaque}
	}
	return t.inside()
}

// mayHoldInputNumber is false for a number that the expression makes itself, whose type is sure.
func (t valueType) mayHoldInputNumber() bool {
	switch t.name {
	case anyJSON, objectType, opaque:
		return true
	case listType, mapType, optionalType:
		return t.inside().mayHoldInputNumber()
	}
	return false
}

// walked returns the type of a loop's only variable.
func (t valueType) walked() valueType {
	if t.name == mapType {
		return orJSON(t.key)
	}
	return t.inside()
}

func (t valueType) isJSON() bool {
	switch t.name {
	case anyJSON, objectType, noValue, boolType, intType, doubleType, stringType, nullType:
		return true
	case listType, mapType:
		return (t.item == nil || t.item.isJSON()) && (t.key == nil || t.key.isJSON())
	}
	return false
}

// or returns the type of a value that is one of two.
func (t valueType) or(other valueType) valueType {
	switch {
	case t.name == noValue:
		return other
	case other.name == noValue:
		return t
	case t.name != other.name && t.isJSON() && other.isJSON():
		return valueType{}
	case t.name != other.name:
		return valueType{name: opaque}
	}
	either := valueType{name: t.name}
	if t.item != nil || other.item != nil {
		either.item = new(orJSON(t.item).or(orJSON(other.item)))
	}
	if t.key != nil || other.key != nil {
		either.key = new(orJSON(t.key).or(orJSON(other.key)))
	}
	if t.texts != nil && other.texts != nil && len(t.texts)+len(other.texts) <= maxTexts {
		either.texts = slices.Concat(t.texts, other.texts)
	}
	return either
}

// followedBy returns the type of two strings added.
func (t valueType) followedBy(other valueType) valueType {
	sum := valueType{name: stringType}
	if t.name == noValue || other.name == noValue {
		sum.texts = []string{}
	} else if len(t.texts)*len(other.texts) <= maxTexts {
		for _, a := range t.texts {
			for _, b := range other.texts {
				if len(a)+len(b) > maxTextBytes {
					return valueType{name: stringType}
				}
				sum.texts = append(sum.texts, a+b)
			}
		}
	}
	return sum
}
