package expr

import (
	"slices"
	"strings"

	"github.com/google/cel-go/common"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
)

// maxCost is far past any budget, and keeps the cost of nested loops from overflowing.
const maxCost = 1 << 40

// sizeLimits are the most items that a loop walks, and the most text that a function does.
type sizeLimits struct{ items, text int64 }

// A sizedOperand is one that the cost of a call grows with.
type sizedOperand struct {
	ast.Expr
	// size is the operand's own if it is written out, and otherwise the limit that a guard must hold it to.
	size       int64
	needsGuard bool
	// ifString is set where the operand may be of any type, and counts only as a string.
	ifString bool
}

// numeric functions and operators never give a string.
var numeric = strings.Fields("size int uint double has _-_ -_ _*_ _/_ _%_ duration timestamp quantity")

func sized(e ast.Expr, limit int64, ifString bool) sizedOperand {
	operand := sizedOperand{Expr: e, ifString: ifString}
	switch c := asPlainCall(e); {
	case e.Kind() == ast.ListKind || e.Kind() == ast.MapKind:
		operand.size = int64(len(c.operands))
	case e.Kind() == ast.LiteralKind:
		operand.size = 4 * size(e.AsLiteral())
	case !slices.Contains(numeric, c.function):
		operand.size, operand.needsGuard = limit, true
	}
	return operand
}

// sizedOperands covers the trackers of all supported releases, which differ. It is not ok for a function whose cost
// grows with what lies inside its operands.
func (l sizeLimits) sizedOperands(c plainCall) (operands []sizedOperand, ok bool) {
	add := func(limit int64, ifString bool, all ...ast.Expr) {
		for _, e := range all {
			operands = append(operands, sized(e, limit, ifString))
		}
	}
	switch rule := c.costRule(); {
	case c.isLoop():
		add(l.items, false, c.operands[0])
	case rule == flat || rule == authorization:
	case rule == bySizes:
		add(l.text, false, c.operands[0])
	case rule == byText:
		add(l.text, true, c.operands...)
	case rule == bySmaller:
		add(l.text, true, c.operands...)
		operands = []sizedOperand{slices.MinFunc(operands, func(a, b sizedOperand) int { return int(a.size - b.size) })}
	case c.function == operators.In:
		add(l.text, false, c.operands[1])
	case strings.HasPrefix(c.function, "sets."):
		add(l.items, false, c.operands...)
	case rule == bySecond || rule == byProduct:
		add(l.text, false, c.operands[:2]...)
	default:
		return nil, false
	}
	return operands, true
}

// cost is an upper bound for an expression whose sized operands keep to the limits. Every branch counts as taken.
func (l sizeLimits) cost(e ast.Expr) int64 {
	c := asPlainCall(e)
	operands, _ := l.sizedOperands(c)
	total := int64(nodeCost)
	switch rule := c.costRule(); {
	case e.Kind() == ast.LiteralKind:
		return 0
	case e.Kind() == ast.ListKind:
		total = common.ListCreateBaseCost
	case e.Kind() == ast.MapKind || e.Kind() == ast.StructKind || c.variable != nil:
		total = common.StructCreateBaseCost
	case rule == authorization:
		total += upstreamCost("check")
	case c.function == operators.In:
		total += operands[0].size
	case strings.HasPrefix(c.function, "sets."):
		total += 2 * operands[0].size * operands[1].size
	case rule == byProduct:
		total += (operands[0].size/10 + 2) * (operands[1].size/4 + 1)
	default:
		for _, operand := range operands {
			total += operand.size/5 + 1
		}
	}
	var steps int64
	for i, operand := range c.operands {
		if c.isLoop() && i > 0 {
			steps += l.cost(operand)
		} else {
			total += l.cost(operand)
		}
	}
	if c.isLoop() {
		// A step also reads and tests the result so far, and may make a list to add to it.
		total += operands[0].size * (steps + common.ListCreateBaseCost + 3*nodeCost)
	}
	return min(total, maxCost)
}
