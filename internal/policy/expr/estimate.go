package expr

import (
	"strings"

	"github.com/google/cel-go/common"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"

	"github.com/belay-k8s/belay/internal/policy/expr/syntax"
)

// An estimator bounds the cost of an expression from above, and notes the inputs whose sizes that bound grows with. It
// covers the trackers of all supported releases, which differ.
type estimator struct {
	walked []walkedInput
	// failed is set if the size of something that is walked cannot be traced to the inputs.
	failed bool
}

// cost counts both sides of && and ||, and the dearer branch of a conditional.
func (s *estimator) cost(e syntax.Expr, names *binding) Cost {
	c := syntax.AsCall(e)
	total := s.ownCost(e, c, names)
	switch {
	case c.Function == operators.Conditional:
		return total.plus(s.cost(c.Operands[0], names)).
			plus(s.cost(c.Operands[1], names).or(s.cost(c.Operands[2], names)))
	case c.Variables == nil:
		for _, operand := range c.Operands {
			total = total.plus(s.cost(operand, names))
		}
		return total
	}
	// A step also reads and tests the result so far, and may make a list to add to it.
	target, step := originOf(c.Operands[0], names), costOf(common.ListCreateBaseCost+3*nodeCost)
	for _, body := range c.Operands[1:] {
		step = step.plus(s.cost(body, names.in(c, target)))
	}
	if c.IsLoop() {
		step = step.times(s.sizeOf(target, asItems))
	} else {
		total = total.plus(s.cost(c.Operands[0], names)) // optMap reads its target twice.
	}
	return total.plus(s.cost(c.Operands[0], names)).plus(step)
}

// ownCost leaves out the operands' own.
func (s *estimator) ownCost(e syntax.Expr, c syntax.Call, names *binding) Cost {
	text := func(i int) Cost { return s.size(c.Operands[i], names, asText) }
	items := func(i int) Cost { return s.size(c.Operands[i], names, asItems) }
	var growing Cost
	switch rule := costRules[c.Function]; {
	case e.Kind() == ast.LiteralKind:
		return Cost{}
	case e.Kind() == ast.ListKind:
		return costOf(common.ListCreateBaseCost)
	case c.Function == "sortBy" || c.Function == "transformMapEntry":
		s.failed = true
	case e.Kind() == ast.MapKind || e.Kind() == ast.StructKind || c.Variables != nil:
		return costOf(common.StructCreateBaseCost)
	case rule == flat || c.Function == "" || c.Function == operators.Has:
	case rule == authorization:
		growing = costOf(upstreamCost("check"))
	case rule == bySizes:
		growing = text(0).per(5)
	case rule == bySmaller && isWrittenOut(c.Operands[0]):
		growing = text(0).per(10)
	case rule == bySmaller:
		growing = text(
			1,
		).per(10)
		// Two lists cost a tenth for each item, which no object is large enough to make count.
	case c.Function == operators.In:
		growing = s.size(c.Operands[1], names, asMembers)
	case rule == byText || rule == bySecond:
		for i := range c.Operands {
			growing = growing.plus(text(i).per(10))
		}
	case strings.HasPrefix(c.Function, "sets."):
		growing = items(0).times(items(1)).times(costOf(2))
	case rule == byProduct:
		growing = text(0).per(10).plus(costOf(2)).times(text(1).per(4).plus(costOf(1)))
	case rule == byContents || rule == byResult:
		each := s.sizeOf(originOf(c.Operands[0], names).items(), asText)
		for i := range c.Operands[1:] {
			each = each.plus(text(i + 1))
		}
		growing = text(0).per(10).plus(items(0).times(each.per(5).plus(costOf(1))))
	default:
		s.failed = true
	}
	return growing.plus(costOf(nodeCost + 1))
}

func isWrittenOut(e syntax.Expr) bool {
	return e.Kind() == ast.LiteralKind || e.Kind() == ast.ListKind || e.Kind() == ast.MapKind
}

func (s *estimator) size(e syntax.Expr, names *binding, as measure) Cost {
	return s.sizeOf(originOf(e, names), as)
}

// sizeOf bounds the size of a value, and notes the inputs that it comes from.
func (s *estimator) sizeOf(value origin, as measure) (size Cost) {
	for _, part := range value {
		switch {
		case part.unknown:
			s.failed = true
		case part.path == nil:
			size = size.plus(costOf(part.size))
		default:
			input := walkedInput{part.path, as}
			if part.isText {
				input.as = asText // It has no more parts than characters.
			}
			s.walked = append(s.walked, input)
			if !part.uncounted {
				size = size.plus(costOfSize(sizeAt(input.path, input.as)).times(costOf(1 + part.size)))
			}
		}
	}
	return size
}
