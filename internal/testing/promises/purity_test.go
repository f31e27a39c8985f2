package promises

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path"
	"slices"
	"strings"
	"testing"
)

func TestPlanningReadsNoClockAndStaysInTheProcess(t *testing.T) {
	for _, area := range []string{"csi", "hpa", "nodegroups", "simulator", "internal/cluster", "internal/plan", "internal/planner"} {
		for pkg, files := range sources(t, area, 0) {
			for _, file := range files {
				for _, use := range impurities(file) {
					t.Errorf("%s uses %s", pkg, use)
				}
			}
		}
	}
}

// impurities lists what a file uses that could make equal inputs give unequal plans.
func impurities(file *ast.File) (uses []string) {
	packages := []string{
		"os", "os/exec", "net", "net/http", "syscall", "crypto/rand", "math/rand", "github.com/google/uuid",
		"k8s.io/client-go/kubernetes", "k8s.io/client-go/rest", "k8s.io/client-go/dynamic", "k8s.io/utils/clock",
		"k8s.io/apimachinery/pkg/util/rand", "k8s.io/apimachinery/pkg/util/uuid", "k8s.io/apimachinery/pkg/util/wait",
	}
	functions := map[string][]string{
		"time":                                 {"Now", "Since", "Until", "Sleep", "After", "AfterFunc", "Tick", "NewTicker", "NewTimer"},
		"context":                              {"WithTimeout", "WithTimeoutCause", "WithDeadline", "WithDeadlineCause"},
		"k8s.io/apimachinery/pkg/apis/meta/v1": {"Now", "NowMicro"},
		// A generator with a seed of its own is pure.
		"math/rand/v2": {"N", "Int", "IntN", "Int32", "Int32N", "Int64", "Int64N", "Uint", "UintN", "Uint32", "Uint32N", "Uint64", "Uint64N",
			"Float32", "Float64", "NormFloat64", "ExpFloat64", "Perm", "Shuffle"},
	}
	imports := map[string]string{}
	for _, spec := range file.Imports {
		imported := strings.Trim(spec.Path.Value, `"`)
		if slices.Contains(packages, imported) {
			uses = append(uses, imported)
		}
		name := path.Base(strings.TrimSuffix(imported, "/v2"))
		if spec.Name != nil {
			name = spec.Name.Name
		}
		imports[name] = imported
	}
	for node := range ast.Preorder(file) {
		if selector, ok := node.(*ast.SelectorExpr); ok {
			if pkg, ok := selector.X.(*ast.Ident); ok && slices.Contains(functions[imports[pkg.Name]], selector.Sel.Name) {
				uses = append(uses, imports[pkg.Name]+"."+selector.Sel.Name)
			}
		}
	}
	return uses
}

func TestImpuritiesAreSeen(t *testing.T) {
	const source = `package p; import (clock "time"; "math/rand/v2"; "os")
		var _, _, _, _ = clock.Now, clock.Minute, rand.IntN(2), rand.New(rand.NewPCG(1, 2))`
	file, err := parser.ParseFile(token.NewFileSet(), "p.go", source, 0)
	if err != nil {
		t.Fatal(err)
	}
	if got, want := impurities(file), []string{"os", "time.Now", "math/rand/v2.IntN"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
