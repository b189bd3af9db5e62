package expr

import (
	"slices"
	"strings"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
)

// An origin says where a value comes from. The value is no larger than these parts together, and whatever lies in it
// lies in one of them.
type origin []originPart

type originPart struct {
	// path leads from the name of an input to a value in it. It is nil for a value that the expression makes.
	path []pathStep
	// isText is set if the value is made of the string at path, or of pieces of it.
	isText bool
	// size is that of a value which the expression makes, or what the value may have beyond the input's.
	size int64
	// contents, if set, are the items of a list that the expression makes, or the keys and values of a map.
	contents *origin
	unknown  bool
}

// A pathStep is a field, or else each of a container's items or values.
type pathStep struct {
	field string
	kind  stepKind
}

type stepKind int

const (
	oneField stepKind = iota
	// eachItem is what a loop sees: the items of a list, or the keys of a map.
	eachItem
	// eachValue is what an index can give: the items of a list, or the values of a map.
	eachValue
)

// scalarText is the longest that a number, a time or a bool is as a string.
const scalarText = 40

// A binding is the variable of a loop, with those of the loops around it.
type binding struct {
	name   string
	origin origin
	outer  *binding
}

// in returns the names that the body of a macro sees.
func (b *binding) in(c plainCall) *binding {
	bound := originOf(c.operands[0], b)
	if c.isLoop() {
		bound = bound.items()
	}
	return &binding{c.variable.AsIdent(), bound, b}
}

// These functions give their first operand, one of their operands, a part of a string, or a value that has no size.
var (
	keeping  = strings.Fields("dyn value filter optional.of optional.ofNonZeroValue")
	choosing = strings.Fields("_+_ or orValue")
	cutting  = strings.Fields("lowerAscii upperAscii trim substring charAt split find findAll string")
	sizeless = strings.Fields(`size int uint double bool type duration timestamp quantity has hasValue optional.none
		all exists exists_one startsWith endsWith contains matches indexOf lastIndexOf sum allowed errored
		asInteger asApproximateFloat compareTo isGreaterThan isLessThan isInteger isQuantity isURL isSorted
		getFullYear getMonth getDayOfYear getDayOfMonth getDate getDayOfWeek getHours getMinutes getSeconds
		_-_ -_ _*_ _/_ _%_ !_ _&&_ _||_ _==_ _!=_ _<_ _<=_ _>_ _>=_ @in`)
)

func originOf(e ast.Expr, names *binding) origin {
	c := asPlainCall(e)
	all := func(operands ...ast.Expr) (joined origin) {
		for _, operand := range operands {
			joined = append(joined, originOf(operand, names)...)
		}
		return joined
	}
	switch {
	case e.Kind() == ast.LiteralKind:
		return origin{{size: 4 * size(e.AsLiteral())}}
	case e.Kind() == ast.IdentKind:
		return names.originOf(e.AsIdent())
	case e.Kind() == ast.SelectKind:
		return all(c.operands[0]).below(pathStep{field: e.AsSelect().FieldName()})
	case isWrittenOut(e):
		return origin{{size: int64(len(c.operands)), contents: new(all(c.operands...))}}
	case c.function == operators.OptSelect || c.function == operators.Index || c.function == operators.OptIndex:
		if field, isField := c.operands[1].AsLiteral().(types.String); isField {
			return all(c.operands[0]).below(pathStep{field: string(field)})
		}
		return all(c.operands[0]).below(pathStep{kind: eachValue})
	case c.function == operators.Conditional:
		return all(c.operands[1:]...)
	case c.function == operators.Map:
		// The list is as long as the one that it was made of.
		mapped, contents := slices.Clone(all(c.operands[0])), originOf(c.operands[len(c.operands)-1], names.in(c))
		for i := range mapped {
			mapped[i].contents = &contents
		}
		return mapped
	case slices.Contains(optionalMaps, c.function):
		return originOf(c.operands[1], names.in(c))
	case slices.Contains(keeping, c.function):
		return all(c.operands[0])
	case slices.Contains(choosing, c.function):
		return all(c.operands...)
	case slices.Contains(cutting, c.function):
		pieces := slices.Clone(all(c.operands[0]))
		for i := range pieces {
			pieces[i].isText = true
		}
		return append(pieces, originPart{size: scalarText, isText: true})
	case slices.Contains(sizeless, c.function):
		return nil
	}
	return origin{{unknown: true}}
}

func (b *binding) originOf(name string) origin {
	for ; b != nil; b = b.outer {
		if b.name == name {
			return b.origin
		}
	}
	if name = strings.TrimPrefix(name, "."); name == Object || name == OldObject || name == Request {
		return origin{{path: []pathStep{{field: name}}}}
	}
	return nil // It is a type, or the authorizer.
}

func (o origin) items() origin { return o.below(pathStep{kind: eachItem}) }

func (o origin) below(step pathStep) (inner origin) {
	for _, part := range o {
		switch {
		case part.contents != nil:
			inner = append(inner, *part.contents...)
		case part.unknown || part.isText:
			inner = append(inner, part)
		case part.path != nil:
			inner = append(inner, originPart{path: append(slices.Clip(part.path), step)})
		}
	}
	if len(inner) > maxOriginParts {
		return origin{{unknown: true}}
	}
	return inner
}

// maxOriginParts keeps loops over lists of one another from taking exponential time.
const maxOriginParts = 256
