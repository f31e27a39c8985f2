package promises

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"slices"
	"testing"
)

func TestTheRecordOfSignaturesTellsABreakFromAnAddition(t *testing.T) {
	lines := func(source string) []string {
		files := token.NewFileSet()
		file, err := parser.ParseFile(files, "p.go", "package p; "+source, 0)
		if err != nil {
			t.Fatal(err)
		}
		pkg, err := new(types.Config).Check("p", files, []*ast.File{file}, nil)
		if err != nil {
			t.Fatal(err)
		}
		return apiOf([]*types.Package{pkg})
	}
	for _, change := range []struct {
		before, after string
		breaks        bool
	}{
		{"func F(a int) {}", "func F(b int) {}", false},
		{"func F(a int) {}", "func F(a int64) {}", true},
		{"func F(a []int) {}", "func F(a ...int) {}", true},
		{"type T struct{ A int }", "type T struct{ A, B int }", false},
		{"type T struct{ A int }", "type T struct{ A string }", true},
		{"type T struct{ A int }", "type T struct{ A int; b []int }", true},
		{"type T struct{}; func (*T) M() {}", "type T struct{}; func (T) M() {}", false},
		{"type T struct{}; func (T) M() {}", "type T struct{}; func (*T) M() {}", true},
		{"type T struct{}; func F(T) {}", "type t struct{}; type T = t; func F(t) {}", false},
		{"type I interface{ M() }", "type I interface{ M(); N() }", true},
		{"type T struct{ A []a }; type a struct{ B int }", "type T struct{ A []b }; type b struct{ B int }", false},
		{"type T struct{ A []a }; type a struct{ B int }", "type T struct{ A []a }; type a struct{ C int }", true},
		{`const C = "a"`, `const C = "b"`, true},
	} {
		after := lines(change.after)
		if breaks := slices.ContainsFunc(lines(change.before), func(line string) bool { return !slices.Contains(after, line) }); breaks != change.breaks {
			t.Errorf("from %q to %q: got a break %v, want %v", change.before, change.after, breaks, change.breaks)
		}
	}
}
