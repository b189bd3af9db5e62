package expr

import (
	"slices"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
)

// A guarder rewrites a condition, so that it tests the size of each list and string before it walks one.
//
// CEL cannot catch an error, so a test may err only where the condition itself would. Tests therefore stand as close
// to their operand as the boolean operators allow.
type guarder struct {
	ast.ExprFactory
	limits sizeLimits
	// guarded is set once a test has been added, and failed if one could not be.
	guarded, failed bool
}

// logical returns a boolean expression that, where one of its parts meets something too large, takes that part to be
// whatever leads towards the result ifLarge.
func (g *guarder) logical(e ast.Expr, ifLarge bool) ast.Expr {
	c := asPlainCall(e)
	var tests []ast.Expr
	switch c.function {
	case operators.LogicalAnd, operators.LogicalOr:
		return g.call(c.function, g.logical(c.operands[0], ifLarge), g.logical(c.operands[1], ifLarge))
	case operators.LogicalNot:
		return g.call(c.function, g.logical(c.operands[0], !ifLarge))
	case operators.Conditional:
		tests = g.tests(c.operands[0])
		e = g.call(c.function, c.operands[0], g.logical(c.operands[1], ifLarge), g.logical(c.operands[2], ifLarge))
	case operators.All, operators.Exists:
		tests = append(g.tests(c.operands[0]), g.ownTests(c)...)
		e = g.NewMemberCall(0, c.function, c.operands[0], c.variable, g.logical(c.operands[1], ifLarge))
	default:
		tests = g.tests(e)
	}
	if len(tests) == 0 {
		return e
	}
	g.guarded = true
	if ifLarge {
		return g.anyOf(append(tests, e))
	}
	return g.call(operators.LogicalAnd, g.call(operators.LogicalNot, g.anyOf(tests)), e)
}

// tests returns expressions of which one is true if evaluating e would walk something too large. Each may be evaluated
// only if those before it are false.
func (g *guarder) tests(e ast.Expr) []ast.Expr {
	c := asPlainCall(e)
	below := make([][]ast.Expr, len(c.operands))
	for i, operand := range c.operands {
		below[i] = g.tests(operand)
	}
	tests := slices.Concat(below...)
	switch {
	case c.isLoop():
		return slices.Concat(below[0], g.ownTests(c), g.loopTests(c, below[1:]))
	case len(tests) == 0:
	case c.function == operators.LogicalAnd || c.function == operators.LogicalOr:
		// An error on the left is lost if the right decides, and a test of the left would bring it back.
		g.failed = g.failed || len(below[0]) > 0
		goesOn := c.operands[0]
		if c.function == operators.LogicalOr {
			goesOn = g.call(operators.LogicalNot, goesOn)
		}
		return g.onlyIf(goesOn, below[1])
	case c.function == operators.Conditional:
		return slices.Concat(below[0], g.onlyIf(c.operands[0], below[1]),
			g.onlyIf(g.call(operators.LogicalNot, c.operands[0]), below[2]))
	case c.function == "or" || c.function == "orValue" || c.variable != nil:
		g.failed = g.failed || len(below[1]) > 0 // The second operand is not always evaluated.
	}
	return append(tests, g.ownTests(c)...)
}

// loopTests takes the tests of a loop's bodies. A map with two bodies filters by the first.
func (g *guarder) loopTests(c plainCall, bodies [][]ast.Expr) []ast.Expr {
	tests := bodies[0]
	if len(bodies) > 1 {
		tests = append(tests, g.onlyIf(c.operands[1], bodies[1])...)
	}
	if len(tests) == 0 {
		return nil
	}
	// These two lose the error of one item if another decides.
	g.failed = g.failed || c.function == operators.All || c.function == operators.Exists
	return []ast.Expr{g.NewMemberCall(0, operators.Exists, c.operands[0], c.variable, g.anyOf(tests))}
}

// ownTests are for the operands that a call walks itself.
func (g *guarder) ownTests(c plainCall) (tests []ast.Expr) {
	operands, ok := g.limits.sizedOperands(c)
	g.failed = g.failed || !ok
	for _, operand := range operands {
		if !operand.needsGuard {
			continue
		}
		value, limit := operand.Expr, g.NewLiteral(0, types.Int(operand.size))
		if !operand.ifString {
			tests = append(tests, g.call(operators.Greater, g.call("size", value), limit))
			continue
		}
		value = g.call("dyn", value)
		if isOptional(operand.Expr) {
			value = g.NewMemberCall(0, "orValue", value, g.call("dyn", g.NewLiteral(0, types.NullValue)))
		}
		tests = append(tests, g.call(operators.LogicalAnd,
			g.call(operators.Equals, g.call("type", value), g.NewIdent(0, "string")),
			g.call(operators.Greater, g.call("size", value), limit)))
	}
	return tests
}

func (g *guarder) onlyIf(condition ast.Expr, tests []ast.Expr) []ast.Expr {
	if len(tests) == 0 {
		return nil
	}
	return []ast.Expr{g.call(operators.LogicalAnd, condition, g.anyOf(tests))}
}

func (g *guarder) anyOf(tests []ast.Expr) ast.Expr {
	either := tests[0]
	for _, test := range tests[1:] {
		either = g.call(operators.LogicalOr, either, test)
	}
	return either
}

// call gives no ID, since the result is only written out as text.
func (g *guarder) call(function string, args ...ast.Expr) ast.Expr {
	return g.NewCall(0, function, args...)
}
