package main

import (
	"go/token"
	"go/types"
	"reflect"
	"strings"
)

// typeCopier moves a module's types into one package. Generic ones stay where they are.
type typeCopier struct {
	module string
	into   *types.Package
	copies map[*types.Named]*types.Named
}

// name is exported only if a program can spell the original.
func (c typeCopier) name(object types.Object) string {
	name := strings.TrimPrefix(object.Pkg().Path(), c.module) + "/" + object.Name()
	prefix := "pkg"
	if object.Exported() && !strings.Contains(name, "/internal/") {
		prefix = "Pkg"
	}
	return prefix + strings.ReplaceAll(name, "/", "_")
}

func (c typeCopier) object(object types.Object) types.Object {
	name, copied := c.name(object), c.copy(object.Type())
	switch object := object.(type) {
	case *types.Const:
		return types.NewConst(token.NoPos, c.into, name, copied, object.Val())
	case *types.Func:
		return types.NewFunc(token.NoPos, c.into, name, copied.(*types.Signature))
	case *types.TypeName:
		if named, isNamed := copied.(*types.Named); isNamed && named.Obj().Name() == name {
			return named.Obj()
		}
		return types.NewTypeName(token.NoPos, c.into, name, copied)
	}
	return types.NewVar(token.NoPos, c.into, name, copied)
}

func (c typeCopier) copy(original types.Type) types.Type {
	switch original := types.Unalias(original).(type) {
	case *types.Named:
		return c.named(original)
	case *types.Pointer:
		return types.NewPointer(c.copy(original.Elem()))
	case *types.Slice:
		return types.NewSlice(c.copy(original.Elem()))
	case *types.Array:
		return types.NewArray(c.copy(original.Elem()), original.Len())
	case *types.Chan:
		return types.NewChan(original.Dir(), c.copy(original.Elem()))
	case *types.Map:
		return types.NewMap(c.copy(original.Key()), c.copy(original.Elem()))
	case *types.Signature:
		if original.TypeParams().Len() == 0 {
			return c.signature(nil, original)
		}
	case *types.Struct:
		var fields []*types.Var
		for i := range original.NumFields() {
			field := original.Field(i)
			fields = append(fields, types.NewField(token.NoPos, c.into, field.Name(), c.copy(field.Type()), field.Embedded()))
			// apidiff ignores tags, so a JSON key becomes a field of its own.
			if key, _, _ := strings.Cut(reflect.StructTag(original.Tag(i)).Get("json"), ","); key != "" && field.Exported() {
				fields = append(fields, types.NewField(token.NoPos, c.into, field.Name()+" as JSON "+key, types.Typ[types.Bool], false))
			}
		}
		return types.NewStruct(fields, nil)
	case *types.Interface:
		var methods []*types.Func
		for method := range original.Methods() {
			methods = append(methods, types.NewFunc(token.NoPos, c.into, method.Name(), c.signature(nil, method.Signature())))
		}
		return types.NewInterfaceType(methods, nil).Complete()
	}
	return original
}

func (c typeCopier) named(original *types.Named) *types.Named {
	if pkg := original.Obj().Pkg(); pkg == nil || !strings.HasPrefix(pkg.Path(), c.module) || original.TypeParams().Len() > 0 {
		return original
	}
	if known := c.copies[original]; known != nil {
		return known
	}
	copied := types.NewNamed(types.NewTypeName(token.NoPos, c.into, c.name(original.Obj()), nil), nil, nil)
	c.copies[original] = copied
	copied.SetUnderlying(c.copy(original.Underlying()))
	for method := range original.Methods() {
		receiver := types.NewParam(token.NoPos, c.into, "", c.copy(method.Signature().Recv().Type()))
		copied.AddMethod(types.NewFunc(token.NoPos, c.into, method.Name(), c.signature(receiver, method.Signature())))
	}
	return copied
}

func (c typeCopier) signature(receiver *types.Var, original *types.Signature) *types.Signature {
	tuple := func(original *types.Tuple) *types.Tuple {
		var copies []*types.Var
		for variable := range original.Variables() {
			copies = append(copies, types.NewParam(token.NoPos, c.into, "", c.copy(variable.Type())))
		}
		return types.NewTuple(copies...)
	}
	return types.NewSignatureType(receiver, nil, nil, tuple(original.Params()), tuple(original.Results()), original.Variadic())
}
