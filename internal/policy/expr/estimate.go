package expr

import (
	"strings"

	"github.com/google/cel-go/common"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
)

// An estimator bounds the cost of an expression from above, and notes which inputs must keep to the limits for that
// bound to hold. It covers the trackers of all supported releases, which differ.
type estimator struct {
	limits SizeLimits
	walked []walkedInput
	// failed is set if the size of something that is walked cannot be traced to the inputs.
	failed bool
}

// cost counts every branch as taken.
func (s *estimator) cost(e ast.Expr, names *binding) int64 {
	c := asPlainCall(e)
	total := s.ownCost(e, c, names)
	if c.variable == nil {
		for _, operand := range c.operands {
			total += s.cost(operand, names)
		}
		return min(total, Unbounded)
	}
	// A step also reads and tests the result so far, and may make a list to add to it.
	step, steps := int64(common.ListCreateBaseCost+3*nodeCost), int64(1)
	for _, body := range c.operands[1:] {
		step += s.cost(body, names.in(c))
	}
	if c.isLoop() {
		steps = s.size(c.operands[0], names, asItems)
	}
	return min(total+s.cost(c.operands[0], names)+times(steps, step), Unbounded)
}

// ownCost leaves out the operands' own.
func (s *estimator) ownCost(e ast.Expr, c plainCall, names *binding) int64 {
	text := func(i int) int64 { return s.size(c.operands[i], names, asText) }
	items := func(i int) int64 { return s.size(c.operands[i], names, asItems) }
	var growing int64
	switch rule := c.costRule(); {
	case e.Kind() == ast.LiteralKind:
		return 0
	case e.Kind() == ast.ListKind:
		return common.ListCreateBaseCost
	case e.Kind() == ast.MapKind || e.Kind() == ast.StructKind || c.variable != nil:
		return common.StructCreateBaseCost
	case rule == flat:
	case rule == authorization:
		growing = upstreamCost("check")
	case rule == bySizes:
		growing = text(0) / 5
	case rule == bySmaller && isWrittenOut(c.operands[0]):
		growing = text(0) / 10
	case rule == bySmaller:
		growing = text(1) / 10 // Two lists cost a tenth for each item, which no object is large enough to make count.
	case c.function == operators.In:
		growing = s.size(c.operands[1], names, asMembers)
	case rule == byText || rule == bySecond:
		for i := range c.operands {
			growing += text(i) / 10
		}
	case strings.HasPrefix(c.function, "sets."):
		growing = 2 * times(items(0), items(1))
	case rule == byProduct:
		growing = times(text(0)/10+2, text(1)/4+1)
	case rule == byContents || rule == byResult:
		each := s.sizeOf(originOf(c.operands[0], names).items(), asText)
		for i := range c.operands[1:] {
			each += text(i + 1)
		}
		growing = text(0)/10 + times(items(0), each/5+1)
	default:
		s.failed = true
	}
	return nodeCost + 1 + growing
}

func isWrittenOut(e ast.Expr) bool {
	return e.Kind() == ast.LiteralKind || e.Kind() == ast.ListKind || e.Kind() == ast.MapKind
}

func (s *estimator) size(e ast.Expr, names *binding, as measure) int64 {
	return s.sizeOf(originOf(e, names), as)
}

// sizeOf bounds the size of a value, and notes the inputs that it comes from.
func (s *estimator) sizeOf(value origin, as measure) (size int64) {
	for _, part := range value {
		switch {
		case part.unknown:
			s.failed = true
		case part.path == nil:
			size += part.size
		default:
			if part.isText {
				as = asText // It has no more parts than characters.
			}
			s.walked = append(s.walked, walkedInput{part.path, as})
			size += s.limits.of(as) + part.size
		}
	}
	return size
}

func times(a, b int64) int64 {
	if a > 0 && b > Unbounded/a {
		return Unbounded
	}
	return a * b
}
