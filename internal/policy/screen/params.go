package screen

import (
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"

	"github.com/belay-k8s/belay/internal/policy/expr/syntax"
)

// A parameter is what a path into the inline parameters gives.
type parameter struct {
	value            any
	optional, absent bool
}

// lookUp is not ok where a path errs, or leads through anything but a map. CEL then decides.
func (in *inliner) lookUp(path syntax.Expr) (p parameter, ok bool) {
	if path.Kind() == ast.IdentKind {
		if in.params != nil {
			p.value = in.params
		}
		return p, true
	}
	selection, _ := syntax.AsSelection(path)
	if p, ok = in.lookUp(selection.From); !ok || p.absent {
		return p, ok
	}
	fields, isMap := p.value.(map[string]any)
	value, found := fields[selection.Field]
	p = parameter{value: value, optional: p.optional || selection.Optional, absent: !found}
	return p, isMap && (found || p.optional)
}

// parameter writes out just the part of the parameters that e reads, which is a path into them, has(path) or
// path.orValue(...). It returns nil to have e rewritten piece by piece.
func (in *inliner) parameter(e syntax.Expr, c syntax.Call, loops *renamed) syntax.Expr {
	switch c.Function {
	case operators.Has:
		selection, _ := syntax.AsSelection(c.Operands[0])
		parent, ok := in.lookUp(selection.From)
		if fields, isMap := parent.value.(map[string]any); ok && isMap && !parent.optional {
			_, found := fields[selection.Field]
			return syntax.Literal(found)
		}
		return syntax.Function(operators.Has, syntax.Field(in.rewrite(selection.From, loops), selection.Field))
	case "orValue":
		switch p, ok := in.lookUp(c.Operands[0]); {
		case !ok || !p.optional:
			return nil
		case p.absent:
			return syntax.Dyn(in.rewrite(c.Operands[1], loops))
		default:
			return syntax.Dyn(syntax.Literal(p.value))
		}
	}
	switch p, ok := in.lookUp(e); {
	case !ok:
		return nil
	case p.absent:
		return syntax.OptionalField(syntax.Dyn(syntax.Literal(map[string]any{})), "absent")
	case p.optional:
		return syntax.Function("optional.of", syntax.Dyn(syntax.Literal(p.value)))
	default:
		return syntax.Dyn(syntax.Literal(p.value))
	}
}
