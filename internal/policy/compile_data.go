package policy

import (
	"slices"
	"strings"

	"github.com/google/cel-go/common/types"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/belay-k8s/belay/api/v1alpha1"
	"github.com/belay-k8s/belay/internal/jsonvalue"
	"github.com/belay-k8s/belay/internal/lock"
	"github.com/belay-k8s/belay/internal/policy/expr"
)

func (c *compiler) settings(actions []Action, params *runtime.RawExtension, path *field.Path) settings {
	var compiled settings
	for i, action := range actions {
		at := path.Child("validationActions").Index(i)
		if slices.Contains(actions[:i], action) {
			c.fail(field.Duplicate(at, action))
		}
		compiled.actions = append(compiled.actions, choice(c, &action, at, Deny, Warn, Audit))
	}
	if slices.Contains(actions, Deny) && slices.Contains(actions, Warn) {
		c.fail(field.Invalid(path.Child("validationActions"), actions, "Deny and Warn may not be combined"))
	}
	if params != nil {
		var err error
		if compiled.params, err = jsonvalue.Decode(params.Raw); err != nil {
			c.fail(field.Invalid(path.Child("params"), field.OmitValueType{}, "must be an object"))
		}
	}
	return compiled
}

func (c *compiler) overrides(overrides []v1alpha1.Override, path *field.Path) []override {
	compiled := make([]override, len(overrides))
	for i, source := range overrides {
		at := path.Index(i)
		if source.NamespaceSelector == nil {
			c.fail(field.Required(at.Child("namespaceSelector"), ""))
		}
		if len(source.ValidationActions) == 0 && source.Params == nil {
			c.fail(field.Required(at, "an override needs validationActions, params or both"))
		}
		compiled[i] = override{
			namespaces: c.selector(source.NamespaceSelector, at.Child("namespaceSelector")),
			settings:   c.settings(source.ValidationActions, source.Params, at),
		}
	}
	return compiled
}

func (c *compiler) paramRef(spec *v1alpha1.PolicySpec, path *field.Path) *paramRef {
	ref, at := spec.ParamRef, path.Child("paramRef")
	if spec.ParamKind == nil {
		if ref != nil {
			c.warn(at, "has no effect without paramKind")
		}
		return nil
	}
	before := len(c.errs)
	kind := c.kind(spec.ParamKind.APIVersion, spec.ParamKind.Kind, path.Child("paramKind"))
	if spec.Params != nil {
		c.fail(field.Forbidden(path.Child("params"), "use either params or paramKind"))
	}
	if ref == nil {
		c.warn(path.Child("paramKind"), "params is null, since there is no paramRef")
		return nil
	}
	if (ref.Name == "") == (ref.Selector == nil) {
		c.fail(field.Invalid(at, field.OmitValueType{}, "needs either name or selector"))
	}
	compiled := &paramRef{
		Query: Query{
			Kind: kind, Namespace: ref.Namespace, Name: ref.Name,
			Selector: c.selector(ref.Selector, at.Child("selector")),
		},
		required: choice(c, ref.ParameterNotFoundAction, at.Child("parameterNotFoundAction"),
			admissionregistrationv1.DenyAction,
			admissionregistrationv1.AllowAction) == admissionregistrationv1.DenyAction,
	}
	if len(c.errs) > before {
		return nil
	}
	return compiled
}

func (c *compiler) lookups(lookups []v1alpha1.Lookup, path *field.Path) []Lookup {
	compiled, seen := make([]Lookup, len(lookups)), map[string]bool{}
	for i, source := range lookups {
		at, fields := path.Index(i), ptr.Deref(source.Fields, nil)
		c.name(source.Name, seen, at.Child("name"), content.IsCIdentifier)
		compiled[i] = Lookup{LookupName: source.Name, Query: Query{
			Kind:         c.kind(source.APIVersion, source.Kind, at),
			Namespace:    source.Namespace,
			Selector:     c.selector(source.LabelSelector, at.Child("labelSelector")),
			MetadataOnly: source.MetadataOnly,
			fields:       parseAll(c, fields, at.Child("fields"), lock.ParsePath),
			index:        c.index(source.Index, at.Child("index")),
			shape:        strings.Join(append([]string{source.Index}, fields...), "\x00"),
		}}
	}
	return compiled
}

// index has a compiler of its own, since its "object" is not the request's.
func (c *compiler) index(source string, path *field.Path) *expr.Program {
	if source == "" {
		return nil
	}
	own := &compiler{cel: expr.NewCompiler(nil, nil)}
	program := own.program(source, path, expr.Declarations{OnlyObject: true})
	c.fail(own.errs...)
	if program != nil &&
		!program.MayBe(types.StringKind, types.IntKind, types.BoolKind, types.ListKind, types.OpaqueKind) {
		c.fail(field.Invalid(path, field.OmitValueType{},
			"1:1: must evaluate to a key or a list of keys, which are strings, ints or bools"))
	}
	return program
}

func (c *compiler) kind(apiVersion, kind string, path *field.Path) schema.GroupVersionKind {
	groupVersion, err := schema.ParseGroupVersion(apiVersion)
	if err != nil || groupVersion.Version == "" {
		c.fail(field.Invalid(path.Child("apiVersion"), apiVersion, "must be VERSION or GROUP/VERSION"))
	}
	if kind == "" {
		c.fail(field.Required(path.Child("kind"), ""))
	}
	return groupVersion.WithKind(kind)
}
