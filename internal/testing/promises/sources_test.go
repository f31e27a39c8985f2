package promises

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"strings"
	"testing"
)

const module = "github.com/tandem/tandem/"

// sources parses the product's files under a folder, tests aside, by package path within the module.
func sources(t *testing.T, folder string, mode parser.Mode) map[string][]*ast.File {
	t.Helper()
	packages, root := map[string][]*ast.File{}, os.DirFS("../../..")
	err := fs.WalkDir(root, folder, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (name == "test" || entry.Name() == "testdata" || name != "." && strings.HasPrefix(entry.Name(), ".")):
			return fs.SkipDir
		case !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), "../../../"+name, nil, mode|parser.SkipObjectResolution)
		packages[path.Dir(name)] = append(packages[path.Dir(name)], file)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return packages
}

func publicAreas() []string {
	return []string{"cloudprovider", "csi", "hpa", "nodegroups", "simulator"}
}
