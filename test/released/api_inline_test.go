package released

import (
	"go/token"
	"go/types"
	"slices"
	"strings"
)

// serverOnlyFields can be set only from within this module, so their types may change. They must still exist.
var serverOnlyFields = []string{"webhooks.Options.Policies"}

// inlineInternalTypes returns a copy of a package's exported API, as if the package itself declared each type that it
// takes from internal/. apidiff compares the types of other packages only by name. It would refuse a type that moves
// behind an alias, and from then on miss that the type loses a field or a method.
func inlineInternalTypes(pkg *types.Package) *types.Package {
	in := inliner{from: pkg, to: types.NewPackage(pkg.Path(), pkg.Name()), copies: map[*types.Named]*types.Named{}}
	for _, name := range pkg.Scope().Names() {
		if token.IsExported(name) {
			in.to.Scope().Insert(in.copyObject(pkg.Scope().Lookup(name)))
		}
	}
	return in.to
}

type inliner struct {
	from, to *types.Package
	copies   map[*types.Named]*types.Named
}

func (in inliner) copyObject(object types.Object) types.Object {
	name, copied := object.Name(), in.copyType(object.Type())
	switch object := object.(type) {
	case *types.Const:
		return types.NewConst(token.NoPos, in.to, name, copied, object.Val())
	case *types.Func:
		return types.NewFunc(token.NoPos, in.to, name, copied.(*types.Signature))
	case *types.TypeName:
		return types.NewTypeName(token.NoPos, in.to, name, copied)
	default:
		return types.NewVar(token.NoPos, in.to, name, copied)
	}
}

func (in inliner) copyType(original types.Type) types.Type {
	switch t := types.Unalias(original).(type) {
	case *types.Named:
		return in.copyNamed(t)
	case *types.Pointer:
		return types.NewPointer(in.copyType(t.Elem()))
	case *types.Slice:
		return types.NewSlice(in.copyType(t.Elem()))
	case *types.Array:
		return types.NewArray(in.copyType(t.Elem()), t.Len())
	case *types.Map:
		return types.NewMap(in.copyType(t.Key()), in.copyType(t.Elem()))
	case *types.Chan:
		return types.NewChan(t.Dir(), in.copyType(t.Elem()))
	case *types.Signature:
		return in.copySignature(nil, t)
	case *types.Struct:
		return in.copyStruct("", t)
	case *types.Interface:
		var methods []*types.Func
		for method := range t.Methods() {
			signature := in.copySignature(nil, method.Signature())
			methods = append(methods, types.NewFunc(token.NoPos, in.to, method.Name(), signature))
		}
		return types.NewInterfaceType(methods, nil).Complete()
	default:
		return t
	}
}

// copyNamed leaves generic types where they are, so that apidiff refuses a move of one.
func (in inliner) copyNamed(original *types.Named) *types.Named {
	home, name := original.Obj().Pkg(), original.Obj().Name()
	ours := home == in.from || home != nil && strings.HasPrefix(home.Path(), module+"/internal/")
	if !ours || original.TypeParams().Len() > 0 {
		return original
	}
	if copied := in.copies[original]; copied != nil {
		return copied
	}
	copied := types.NewNamed(types.NewTypeName(token.NoPos, in.to, name, nil), nil, nil)
	in.copies[original] = copied
	if fields, isStruct := original.Underlying().(*types.Struct); isStruct {
		copied.SetUnderlying(in.copyStruct(name, fields))
	} else {
		copied.SetUnderlying(in.copyType(original.Underlying()))
	}
	for method := range original.Methods() {
		if method.Exported() {
			receiver := types.NewParam(token.NoPos, in.to, "", in.copyType(method.Signature().Recv().Type()))
			signature := in.copySignature(receiver, method.Signature())
			copied.AddMethod(types.NewFunc(token.NoPos, in.to, method.Name(), signature))
		}
	}
	return copied
}

func (in inliner) copyStruct(name string, original *types.Struct) *types.Struct {
	var fields []*types.Var
	for field := range original.Fields() {
		fieldType := field.Type() // An unexported field matters only to whether the struct is comparable.
		switch {
		case slices.Contains(serverOnlyFields, in.to.Name()+"."+name+"."+field.Name()):
			fieldType = types.NewInterfaceType(nil, nil)
		case field.Exported() || field.Embedded():
			fieldType = in.copyType(fieldType)
		}
		fields = append(fields, types.NewField(token.NoPos, in.to, field.Name(), fieldType, field.Embedded()))
	}
	return types.NewStruct(fields, nil)
}

func (in inliner) copySignature(receiver *types.Var, original *types.Signature) *types.Signature {
	copyTuple := func(tuple *types.Tuple) *types.Tuple {
		var variables []*types.Var
		for variable := range tuple.Variables() {
			variables = append(variables, types.NewParam(token.NoPos, in.to, "", in.copyType(variable.Type())))
		}
		return types.NewTuple(variables...)
	}
	params, results := copyTuple(original.Params()), copyTuple(original.Results())
	return types.NewSignatureType(receiver, nil, nil, params, results, original.Variadic())
}
