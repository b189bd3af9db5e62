package expr

import (
	"math"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/parser"
)

// ItemLimits are the lengths of list up to which the forms of a Portable condition are exact, the greatest first.
var ItemLimits = [...]int64{8192, 1024, 256, 128, 64, 32, 16}

// textPerItem gives the limit on a string's length.
const textPerItem = 16

// A Portable is a condition as an API server can evaluate it, in one Form for each of ItemLimits.
type Portable [len(ItemLimits)]Form

// A Form is true wherever its condition is, and also where a list or a string that the condition would walk is past a
// limit. Anywhere else it has the condition's result. So its cost has a bound, whatever the request.
type Form struct {
	Expression string
	Cost       int64
}

// plainParser leaves macros as calls, which can be written back as they were.
var plainParser = sync.OnceValue(func() *parser.Parser {
	return must(parser.NewParser(parser.EnableOptionalSyntax(true)))
})

func unparse(e ast.Expr) (string, error) {
	return parser.Unparse(e, ast.NewSourceInfo(nil), parser.WrapOnColumn(math.MaxInt))
}

// NewPortable returns nil unless every supported API server accepts the condition in a webhook entry, and its cost can
// be bounded.
func NewPortable(source string) *Portable {
	parsed, issues := plainParser().Parse(common.NewTextSource(source))
	if len(issues.GetErrors()) > 0 || !isWebhookCondition(source) {
		return nil
	}
	var forms Portable
	for i, items := range ItemLimits {
		g := &guarder{ExprFactory: ast.NewExprFactory(), limits: sizeLimits{items, items * textPerItem}}
		guarded := g.logical(parsed.Expr(), true)
		text, err := source, error(nil)
		if g.guarded {
			text, err = unparse(guarded)
		}
		if err != nil || g.failed {
			return nil
		}
		forms[i] = Form{Expression: text, Cost: g.limits.cost(guarded)}
	}
	if text := forms[0].Expression; text != source && !isWebhookCondition(text) {
		return nil
	}
	return &forms
}

// Fixed returns the forms of a condition of Belay's own, which has no loop and reads no string of any length. No step
// of such an expression costs more than twice its text.
func Fixed(expression string) *Portable {
	var forms Portable
	for i := range forms {
		forms[i] = Form{Expression: expression, Cost: 2 * int64(len(expression))}
	}
	return &forms
}

func isWebhookCondition(source string) bool {
	checked, issues := webhookEnv().Compile(source)
	return issues.Err() == nil && checked.OutputType().IsExactType(cel.BoolType)
}
