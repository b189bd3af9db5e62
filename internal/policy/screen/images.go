package screen

import (
	"fmt"
	"slices"
	"strings"

	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/belay-k8s/belay/internal/policy/expr"
	"github.com/belay-k8s/belay/internal/policy/expr/syntax"
	"github.com/belay-k8s/belay/internal/policy/match"
	"github.com/belay-k8s/belay/internal/policy/workload"
)

// An exception for images hides their containers from a policy. A condition cannot edit the object, so a screen binds
// hiddenImages to the object's images that are excepted. For each list of containers it binds an optional, named by
// keptPrefix and a number, which is the list without them. That has no value if nothing is hidden, or the list is
// absent.
const (
	hiddenImages = "hidden"
	keptPrefix   = "kept"
	oneImage     = "image"
)

// containerLists returns the paths of the lists of containers in the objects that the rules select, and a test of
// whether a request is for such an object.
func containerLists(rules []match.Rule) (paths [][]string, hasThem syntax.Expr) {
	var resources []any
	add := func(resource schema.GroupResource, templatePath []string) {
		reaches := func(rule match.Rule) bool { return match.Reaches(rule.Rule, resource.Group, resource.Resource) }
		if slices.ContainsFunc(rules, reaches) {
			resources = append(resources, resource.Group+"/"+resource.Resource)
			paths = append(paths, workload.ContainerLists(templatePath)...)
		}
	}
	add(schema.GroupResource{Resource: "pods"}, nil)
	for _, kind := range workload.Kinds() {
		add(kind.Resource(), kind.TemplatePath)
	}
	slices.SortFunc(paths, slices.Compare)
	return slices.CompactFunc(paths, slices.Equal), syntax.Function(operators.In,
		syntax.Parse("request.resource.group + '/' + request.resource.resource"), syntax.Literal(resources))
}

// imagesOf returns the images of an object's containers. It does not err, since those kinds have a schema.
func imagesOf(object string, rules []match.Rule) syntax.Expr {
	paths, hasThem := containerLists(rules)
	if len(paths) == 0 {
		return syntax.List()
	}
	lists := make([]string, len(paths))
	for i, path := range paths {
		lists[i] = object + ".?" + strings.Join(path, ".?") + ".orValue([])"
	}
	images := syntax.Parse(fmt.Sprintf("(%s).map(c, c.?image.orValue(''))", strings.Join(lists, " + ")))
	return syntax.Function(operators.Conditional, hasThem, images, syntax.List())
}

// isAmong tests oneImage against an exception's images.
func isAmong(patterns []string) syntax.Expr {
	var exact []any
	var tests []syntax.Expr
	for _, pattern := range patterns {
		if prefix, isPrefix := strings.CutSuffix(pattern, match.Wildcard); isPrefix {
			tests = append(tests, syntax.Method(syntax.Name(oneImage), "startsWith", syntax.Literal(prefix)))
		} else {
			exact = append(exact, pattern)
		}
	}
	if exact != nil {
		tests = append(tests, syntax.Function(operators.In, syntax.Name(oneImage), syntax.Literal(exact)))
	}
	return syntax.Or(tests...)
}

// A hider rewrites an expression to see no container with one of the hiddenImages.
type hider struct {
	lists [][]string
	// read has the indexes of the lists that the expressions read.
	read []int
	// failed is set if the expression may reach containers in some other way than by their path in the new object.
	failed bool
}

func (h *hider) rewrite(e syntax.Expr) syntax.Expr {
	c := syntax.AsCall(e)
	onlyTests := c.Function == operators.Has ||
		(c.Function == operators.Equals || c.Function == operators.NotEquals) &&
			c.Operands[1].AsLiteral() == types.NullValue
	if onlyTests && syntax.PathOf(c.Operands[0]) != nil {
		return e
	}
	if path := syntax.PathOf(e); path != nil && (path[0] == expr.Object || path[0] == expr.OldObject) {
		switch i := slices.IndexFunc(h.lists, func(list []string) bool { return isPrefix(path[1:], list) }); {
		case i < 0:
		case path[0] == expr.Object && slices.Equal(path[1:], h.lists[i]):
			return h.kept(i, e)
		default:
			h.failed = true
		}
		return e
	}
	c.Operands = slices.Clone(c.Operands)
	for i, operand := range c.Operands {
		c.Operands[i] = h.rewrite(operand)
	}
	return syntax.Rebuild(e, c)
}

// kept falls back on the path as it was written, which errs where it did before.
func (h *hider) kept(list int, path syntax.Expr) syntax.Expr {
	if !slices.Contains(h.read, list) {
		h.read = append(h.read, list)
	}
	if isOptional(path) {
		return syntax.Method(keptName(list), "or", path)
	}
	return syntax.Method(keptName(list), "orValue", path)
}

func keptName(list int) syntax.Expr { return syntax.Name(fmt.Sprint(keptPrefix, list)) }

// bind gives a rewritten test its names. It reads no list unless an image is hidden, since in another kind of object
// the same path may lead to something else.
func (h *hider) bind(hidden, test syntax.Expr) syntax.Expr {
	for _, list := range h.read {
		kept := syntax.Parse(fmt.Sprintf("%[1]s == [] ? optional.none() : "+
			"object.?%[2]s.optMap(all, dyn(all.filter(c, !(c.?image.orValue('') in %[1]s))))",
			hiddenImages, strings.Join(h.lists[list], ".?")))
		test = syntax.Method(syntax.List(kept), operators.Exists, keptName(list), test)
	}
	return syntax.Method(syntax.List(hidden), operators.Exists, syntax.Name(hiddenImages), test)
}

func isOptional(path syntax.Expr) bool {
	selection, ok := syntax.AsSelection(path)
	return ok && (selection.Optional || isOptional(selection.From))
}
