package expr

import (
	"slices"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"

	"github.com/belay-k8s/belay/internal/policy/expr/syntax"
)

// A Requirement is something without which a condition is not true: one of the StringsIn the result of Expression is
// among the Values, or starts with one of the Prefixes. Conditions that test the same Expression can thus be told apart
// by evaluating it once.
type Requirement struct {
	Expression       string
	Values, Prefixes []string
	// MayErr is set if the condition can be true although Expression errs.
	MayErr bool
}

type requirement struct {
	Requirement
	tested ast.Expr
}

// RequirementsOf finds those of a condition that compare something with literal strings.
func RequirementsOf(source string) (found []Requirement) {
	for _, r := range requirementsOf(syntax.Parse(source)) {
		found = append(found, r.Requirement)
	}
	return found
}

func requirementsOf(e ast.Expr) (found []requirement) {
	c := syntax.AsCall(e)
	switch c.Function {
	case operators.LogicalAnd:
		return append(requirementsOf(c.Operands[0]), requirementsOf(c.Operands[1])...)
	case operators.LogicalOr:
		others := requirementsOf(c.Operands[1])
		for _, r := range requirementsOf(c.Operands[0]) {
			if i := slices.IndexFunc(others, func(o requirement) bool { return o.Expression == r.Expression }); i >= 0 {
				r.Values, r.Prefixes = append(r.Values, others[i].Values...), append(r.Prefixes, others[i].Prefixes...)
				r.MayErr = r.MayErr || others[i].MayErr
				found = append(found, r)
			}
		}
	case operators.Exists:
		if len(c.Variables) > 1 {
			return nil
		}
		for _, r := range requirementsOf(c.Operands[1]) {
			r.MayErr = true // exists passes over an item that errs, and map does not.
			each := syntax.Method(c.Operands[0], operators.Map, syntax.Name(c.Variables[0]), r.tested)
			found = append(found, on(each, r.Requirement)...)
		}
	case operators.Equals, operators.In:
		for i, operand := range c.Operands {
			if values := literalStrings(operand); len(values) > 0 {
				return on(c.Operands[1-i], Requirement{Values: values})
			}
		}
	case "startsWith":
		if prefixes := literalStrings(c.Operands[1]); len(prefixes) > 0 {
			return on(c.Operands[0], Requirement{Prefixes: prefixes})
		}
	}
	return found
}

func on(tested ast.Expr, r Requirement) []requirement {
	r.Expression = syntax.Text(tested)
	return []requirement{{r, tested}}
}

// literalStrings returns none unless e is a literal string, or a list of them.
func literalStrings(e ast.Expr) (values []string) {
	items := []ast.Expr{e}
	if e.Kind() == ast.ListKind {
		items = e.AsList().Elements()
	}
	for _, item := range items {
		text, ok := item.AsLiteral().(types.String)
		if !ok {
			return nil
		}
		values = append(values, string(text))
	}
	return values
}

// StringsIn returns a string, or those among a list's items or a map's keys, at any depth.
func StringsIn(value ref.Val) (found []string) {
	switch value := value.(type) {
	case types.String:
		return []string{string(value)}
	case traits.Iterable:
		for it := value.Iterator(); it.HasNext() == types.True; {
			found = append(found, StringsIn(it.Next())...)
		}
	}
	return found
}
