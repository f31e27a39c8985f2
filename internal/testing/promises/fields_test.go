package promises

import (
	"encoding/json"
	"go/ast"
	"reflect"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tandem/tandem/cloudprovider/declared"
	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/testing/golden"
)

// reports gives each report's type by the name of its schema.
func reports() map[string]reflect.Type {
	return map[string]reflect.Type{
		"plan":            reflect.TypeFor[plan.Plan](),
		"savings-report":  reflect.TypeFor[plan.SavingsReport](),
		"diff-report":     reflect.TypeFor[plan.DiffReport](),
		"capacity-report": reflect.TypeFor[plan.CapacityReport](),
		"replay-report":   reflect.TypeFor[plan.ReplayReport](),
		"live-report":     reflect.TypeFor[plan.LiveReport](),
		"explanation":     reflect.TypeFor[plan.Explanation](),
	}
}

func TestJSONFieldsStay(t *testing.T) {
	names := slices.Concat(
		fieldsOf("NodeGroup", reflect.TypeFor[declared.NodeGroup]()),
		fieldsOf("WorkloadAutoscaler", reflect.TypeFor[hpa.Autoscaler]()))
	for _, report := range reports() {
		names = append(names, fieldsOf(report.Name(), report)...)
	}
	golden.Keeps(t, "testdata/fields.txt", names)
}

// TestCodesAndChecksStay covers the values that scripts match on.
func TestCodesAndChecksStay(t *testing.T) {
	var names []string
	for _, file := range sources(t, "internal/plan", 0)["internal/plan"] {
		for node := range ast.Preorder(file) {
			spec, ok := node.(*ast.ValueSpec)
			if !ok || len(spec.Values) != 1 {
				continue
			}
			kind, typed := spec.Type.(*ast.Ident)
			if value, literal := spec.Values[0].(*ast.BasicLit); typed && literal {
				names = append(names, kind.Name+" "+strings.Trim(value.Value, `"`))
			}
		}
	}
	golden.Keeps(t, "testdata/values.txt", names)
}

// fieldsOf lists the JSON paths under a type, such as Plan.scaleUps[].add.
func fieldsOf(prefix string, t reflect.Type) []string {
	switch {
	case t.Kind() == reflect.Pointer:
		return fieldsOf(prefix, t.Elem())
	case t.Kind() == reflect.Slice:
		return fieldsOf(prefix+"[]", t.Elem())
	case t.Kind() != reflect.Struct, t == reflect.TypeFor[metav1.ObjectMeta](), reflect.PointerTo(t).Implements(reflect.TypeFor[json.Marshaler]()):
		return nil
	}
	var paths []string
	for field := range t.Fields() {
		switch name := jsonName(field); {
		case name == "" && field.Anonymous:
			paths = append(paths, fieldsOf(prefix, field.Type)...)
		case name != "" && name != "-":
			paths = append(append(paths, prefix+"."+name), fieldsOf(prefix+"."+name, field.Type)...)
		}
	}
	return paths
}

func jsonName(field reflect.StructField) string {
	name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	return name
}
