package syntax

import (
	"maps"
	"slices"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
)

var factory = ast.NewExprFactory()

// The two values that And, Or and Not simplify by.
var (
	True  = Literal(true)
	False = Literal(false)
)

// IsTrue reports whether e is the literal true.
func IsTrue(e Expr) bool { return e.AsLiteral() == types.True }

// IsFalse reports whether e is the literal false.
func IsFalse(e Expr) bool { return e.AsLiteral() == types.False }

// Name returns an identifier.
func Name(name string) Expr { return factory.NewIdent(0, name) }

// Field returns from.name.
func Field(from Expr, name string) Expr { return factory.NewSelect(0, asOperand(from), name) }

// OptionalField returns from.?name.
func OptionalField(from Expr, name string) Expr {
	return Function(operators.OptSelect, from, Literal(name))
}

// Function returns a call of a function or an operator.
func Function(name string, arguments ...Expr) Expr {
	switch name {
	case operators.LogicalNot, operators.Negate, operators.Index, operators.OptIndex, operators.OptSelect:
		arguments = slices.Concat([]Expr{asOperand(arguments[0])}, arguments[1:])
	}
	return factory.NewCall(0, name, arguments...)
}

// Method returns target.name(arguments).
func Method(target Expr, name string, arguments ...Expr) Expr {
	return factory.NewMemberCall(0, name, asOperand(target), arguments...)
}

// asOperand makes up for cel-go's printer, which writes (-a).b as -a.b, and !(!a) as !!a, which the parser takes for a.
func asOperand(e Expr) Expr {
	if name := e.AsCall().FunctionName(); name == operators.LogicalNot || name == operators.Negate {
		return Dyn(e)
	}
	return e
}

// Dyn returns dyn(e).
func Dyn(e Expr) Expr { return factory.NewCall(0, "dyn", WithoutDyn(e)) }

// List returns a list of the items, which must be of one declared type.
func List(items ...Expr) Expr { return factory.NewList(0, items, nil) }

// OptionalList returns [?item].
func OptionalList(item Expr) Expr { return factory.NewList(0, []Expr{item}, []int32{0}) }

// Not is for a bool.
func Not(e Expr) Expr {
	switch {
	case IsTrue(e):
		return False
	case IsFalse(e):
		return True
	case e.AsCall().FunctionName() == operators.LogicalNot:
		return e.AsCall().Args()[0]
	}
	return Function(operators.LogicalNot, e)
}

// And is for bools. In CEL a false one hides the errors of the others, wherever it stands.
func And(all ...Expr) Expr { return join(operators.LogicalAnd, all, True, False) }

// Or is for bools. In CEL a true one hides the errors of the others, wherever it stands.
func Or(all ...Expr) Expr { return join(operators.LogicalOr, all, False, True) }

// If returns condition ? then : otherwise.
func If(condition, then, otherwise Expr) Expr {
	if IsTrue(condition) {
		return then
	}
	return Function(operators.Conditional, condition, then, otherwise)
}

func join(operator string, all []Expr, neutral, deciding Expr) Expr {
	joined := neutral
	for _, e := range all {
		switch {
		case e.AsLiteral() == deciding.AsLiteral():
			return deciding
		case e.AsLiteral() == neutral.AsLiteral():
		case joined == neutral:
			joined = e
		default:
			joined = Function(operator, joined, e)
		}
	}
	return joined
}

// Literal writes out JSON. Items and values go into dyn unless all are strings, since an API server refuses a list or a
// map of mixed types.
func Literal(value any) Expr {
	each := func(values []any) []Expr {
		literals := make([]Expr, len(values))
		mixed := slices.ContainsFunc(values, func(v any) bool { _, isString := v.(string); return !isString })
		for i, v := range values {
			if literals[i] = Literal(v); mixed {
				literals[i] = Dyn(literals[i])
			}
		}
		return literals
	}
	switch value := value.(type) {
	case []any:
		return List(each(value)...)
	case map[string]any:
		keys := slices.Sorted(maps.Keys(value))
		values, entries := make([]any, len(keys)), make([]ast.EntryExpr, len(keys))
		for i, key := range keys {
			values[i] = value[key]
		}
		for i, literal := range each(values) {
			entries[i] = factory.NewMapEntry(0, Literal(keys[i]), literal, false)
		}
		return factory.NewMap(0, entries)
	}
	return factory.NewLiteral(0, types.DefaultTypeAdapter.NativeToValue(value))
}
