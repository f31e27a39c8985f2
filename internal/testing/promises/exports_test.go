package promises

import (
	"go/ast"
	"go/types"
	"strings"
	"testing"

	"github.com/tandem/tandem/internal/testing/golden"
)

func TestExportedNamesStay(t *testing.T) {
	var names []string
	for _, area := range publicAreas() {
		for pkg, files := range sources(t, area, 0) {
			if strings.Contains(pkg+"/", "/internal/") {
				continue
			}
			for _, file := range files {
				for _, name := range exportsOf(file) {
					names = append(names, pkg+"."+name)
				}
			}
		}
	}
	golden.Keeps(t, "testdata/exports.txt", names)
}

// exportsOf lists a file's exported names, with fields and methods as TYPE.NAME.
func exportsOf(file *ast.File) []string {
	// The wire protocol is the promise of generated code, and has its own tests.
	if file.Name.Name == "protos" || !ast.FileExports(file) {
		return nil
	}
	var names []string
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.FuncDecl:
			if node.Recv == nil {
				names = append(names, node.Name.Name)
			} else if receiver := strings.TrimPrefix(types.ExprString(node.Recv.List[0].Type), "*"); ast.IsExported(receiver) {
				names = append(names, receiver+"."+node.Name.Name)
			}
		case *ast.ValueSpec:
			for _, name := range node.Names {
				names = append(names, name.Name)
			}
		case *ast.TypeSpec:
			names = append(append(names, node.Name.Name), membersOf(node)...)
		default:
			return true
		}
		return false
	})
	return names
}

func membersOf(spec *ast.TypeSpec) []string {
	var members []*ast.Field
	switch kind := spec.Type.(type) {
	case *ast.StructType:
		members = kind.Fields.List
	case *ast.InterfaceType:
		members = kind.Methods.List
	}
	var names []string
	for _, member := range members {
		if len(member.Names) == 0 {
			names = append(names, spec.Name.Name+" embeds "+types.ExprString(member.Type))
		}
		for _, name := range member.Names {
			names = append(names, spec.Name.Name+"."+name.Name)
		}
	}
	return names
}
