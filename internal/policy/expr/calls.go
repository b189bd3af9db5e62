package expr

import (
	"slices"
	"sync"

	"github.com/google/cel-go/common"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/parser"
)

// plainParser leaves macros as calls, which are simpler to follow than their loops, and can be written back as text.
var plainParser = sync.OnceValue(func() *parser.Parser {
	return must(parser.NewParser(parser.EnableOptionalSyntax(true)))
})

// parsePlain is for an expression that is known to compile.
func parsePlain(source string) ast.Expr {
	parsed, _ := plainParser().Parse(common.NewTextSource(source))
	return parsed.Expr()
}

// A plainCall is a call in an expression that plainParser has read.
type plainCall struct {
	// function has its namespace, as in sets.contains.
	function string
	// operands start with the target, if there is one. In a macro that binds a name, the name is left out.
	operands []ast.Expr
	// variable is the name that a macro binds.
	variable ast.Expr
}

var (
	loops        = []string{operators.All, operators.Exists, operators.ExistsOne, operators.Map, operators.Filter}
	optionalMaps = []string{"optMap", "optFlatMap"}
)

// asPlainCall returns only the operands for anything but a call.
func asPlainCall(e ast.Expr) (c plainCall) {
	switch e.Kind() {
	case ast.SelectKind:
		c.operands = []ast.Expr{e.AsSelect().Operand()}
	case ast.ListKind:
		c.operands = e.AsList().Elements()
	case ast.MapKind:
		for _, entry := range e.AsMap().Entries() {
			c.operands = append(c.operands, entry.AsMapEntry().Key(), entry.AsMapEntry().Value())
		}
	case ast.StructKind:
		for _, field := range e.AsStruct().Fields() {
			c.operands = append(c.operands, field.AsStructField().Value())
		}
	case ast.CallKind:
		call := e.AsCall()
		c.function, c.operands = call.FunctionName(), call.Args()
		if !call.IsMemberFunction() {
			break
		}
		if qualified := call.Target().AsIdent() + "." + c.function; costRules[qualified] != unbounded {
			c.function = qualified
			break
		}
		if len(c.operands) > 1 && (c.isLoop() || slices.Contains(optionalMaps, c.function)) {
			c.variable, c.operands = c.operands[0], c.operands[1:]
		}
		c.operands = slices.Concat([]ast.Expr{call.Target()}, c.operands)
	}
	return c
}

func (c plainCall) isLoop() bool { return slices.Contains(loops, c.function) }

func (c plainCall) costRule() costRule {
	if c.function == "" || c.function == operators.Has || c.variable != nil {
		return flat
	}
	return costRules[c.function]
}
