package promises

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/tandem/tandem/internal/testing/golden"
)

// TestExportedSignaturesStay holds what an importer's code can depend on: names,
// types, constants' values, receivers, comparability, and all of an interface's methods.
func TestExportedSignaturesStay(t *testing.T) {
	golden.Keeps(t, "testdata/api.txt", apiOf(publicPackages(t)))
}

// publicPackages reads the compiler's export data, which the build cache already has.
func publicPackages(t *testing.T) (packages []*types.Package) {
	list := exec.CommandContext(t.Context(), "go", "list", "-export", "-f", "{{.ImportPath}} {{.Export}}")
	for _, area := range publicAreas() {
		// Reading the sources tells Go's test cache that the result depends on them.
		for pkg := range sources(t, area, 0) {
			// The wire protocol is the promise of generated code, and has its own tests.
			if !strings.Contains(pkg+"/", "/internal/") && !strings.HasSuffix(pkg, "/protos") {
				list.Args = append(list.Args, module+pkg)
			}
		}
	}
	list.Stderr = t.Output()
	listed, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	files := map[string]string{}
	for line := range strings.Lines(string(listed)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		files[path] = file
	}
	reader := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(files[path]) })
	for _, path := range slices.Sorted(maps.Keys(files)) {
		pkg, err := reader.Import(path)
		if err != nil {
			t.Fatal(err)
		}
		packages = append(packages, pkg)
	}
	return packages
}

// api spells a public surface so that a change which no importer can notice changes no line.
type api struct {
	lines []string
	// names gives a type the name that importers know, though it may have moved behind an alias.
	names map[*types.TypeName]string
	// entered holds the unexported types whose members are being listed.
	entered map[*types.TypeName]bool
}

func apiOf(packages []*types.Package) []string {
	a := &api{names: map[*types.TypeName]string{}, entered: map[*types.TypeName]bool{}}
	exported := map[string]types.Object{}
	for _, pkg := range packages {
		for _, name := range slices.DeleteFunc(pkg.Scope().Names(), func(name string) bool { return !token.IsExported(name) }) {
			object, full := pkg.Scope().Lookup(name), strings.TrimPrefix(pkg.Path(), module)+"."+name
			exported[full] = object
			_, isType := object.(*types.TypeName)
			if named, ok := types.Unalias(object.Type()).(*types.Named); ok && isType && (named.Obj() == object || hidden(named.Obj())) {
				a.names[named.Obj()] = full
			}
		}
	}
	for name, object := range exported {
		switch object := object.(type) {
		case *types.TypeName:
			a.addType(name, types.Unalias(object.Type()))
		case *types.Const:
			a.add("%s const %s = %s", name, a.spell(object.Type()), object.Val().ExactString())
		case *types.Var:
			a.add("%s var %s", name, a.spell(object.Type()))
		default:
			a.add("%s %s", name, a.spell(object.Type()))
		}
	}
	return a.lines
}

func hidden(name *types.TypeName) bool {
	return name.Pkg() != nil && (!name.Exported() || strings.Contains(name.Pkg().Path()+"/", "/internal/"))
}

func (a *api) add(format string, args ...any) {
	a.lines = append(a.lines, fmt.Sprintf(format, args...))
}

func (a *api) addType(name string, t types.Type) {
	a.add("%s type %s", name, a.spell(t.Underlying()))
	if _, isStruct := t.Underlying().(*types.Struct); isStruct && types.Comparable(t) {
		a.add("%s is comparable", name)
	}
	a.addMembers(name, t)
}

func (a *api) addMembers(name string, t types.Type) {
	for form, receiver := range map[string]types.Type{"method": t, "pointer method": types.NewPointer(t)} {
		for method := range types.NewMethodSet(receiver).Methods() {
			if method.Obj().Exported() {
				a.add("%s.%s %s %s", name, method.Obj().Name(), form, a.spell(method.Type()))
			}
		}
	}
	fields, _ := t.Underlying().(*types.Struct)
	for i := 0; fields != nil && i < fields.NumFields(); i++ {
		field := fields.Field(i)
		if field.Exported() {
			a.add("%s.%s field %s", name, field.Name(), a.spell(field.Type()))
			a.addReachable(name+"."+field.Name(), field.Type())
		}
		if field.Embedded() && !field.Exported() {
			a.addReachable(name, field.Type())
		} else if field.Embedded() {
			a.add("%s embeds %s", name, a.spell(field.Type()))
		}
	}
}

// addReachable lists the members of a public package's unexported type, which importers reach through a field.
func (a *api) addReachable(path string, t types.Type) {
	switch t := types.Unalias(t).(type) {
	case interface{ Elem() types.Type }:
		a.addReachable(path, t.Elem())
	case *types.Named:
		if name := t.Obj(); name.Pkg() != nil && !name.Exported() && !strings.Contains(name.Pkg().Path(), "/internal/") && !a.entered[name] {
			a.entered[name] = true
			a.addMembers(path, t)
			delete(a.entered, name)
		}
	}
}

// spell leaves out the names of parameters, and of types that importers cannot name.
func (a *api) spell(t types.Type) string {
	switch t := types.Unalias(t).(type) {
	case *types.Named:
		return a.spellNamed(t)
	case *types.Pointer:
		return "*" + a.spell(t.Elem())
	case *types.Slice:
		return "[]" + a.spell(t.Elem())
	case *types.Map:
		return "map[" + a.spell(t.Key()) + "]" + a.spell(t.Elem())
	case *types.Struct:
		return "struct"
	case *types.Signature:
		parameters := a.spellTuple(t.Params())
		if t.Variadic() {
			parameters += "..."
		}
		return strings.TrimSuffix("func("+parameters+") ("+a.spellTuple(t.Results())+")", " ()")
	case *types.Interface:
		var methods []string
		for method := range t.Methods() {
			methods = append(methods, method.Name())
		}
		return "interface{" + strings.Join(methods, ", ") + "}"
	default:
		return t.String()
	}
}

func (a *api) spellNamed(t *types.Named) string {
	name, known := a.names[t.Obj()]
	switch {
	case known:
	case hidden(t.Obj()):
		return "(hidden)"
	case t.Obj().Pkg() == nil:
		name = t.Obj().Name()
	default:
		name = strings.TrimPrefix(t.Obj().Pkg().Path(), module) + "." + t.Obj().Name()
	}
	for argument := range t.TypeArgs().Types() {
		name += "[" + a.spell(argument) + "]"
	}
	return name
}

func (a *api) spellTuple(tuple *types.Tuple) string {
	var spelt []string
	for variable := range tuple.Variables() {
		spelt = append(spelt, a.spell(variable.Type()))
	}
	return strings.Join(spelt, ", ")
}
