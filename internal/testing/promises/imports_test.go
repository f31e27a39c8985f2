package promises

import (
	"go/parser"
	"slices"
	"strings"
	"testing"
)

// mayImport gives the other areas that each area may import, beside internal/words. An area that is
// not listed, such as internal/testing/golden, serves tests alone, since no listed one may import it.
func mayImport() map[string][]string {
	withPublic := func(areas ...string) []string { return append(publicAreas(), areas...) }
	return map[string][]string{
		"csi":                 nil,
		"hpa":                 nil,
		"simulator":           nil,
		"internal/prices":     nil,
		"cloudprovider":       {"internal/prices", "csi"},
		"nodegroups":          {"cloudprovider", "csi"},
		"internal/words":      nil,
		"internal/predict":    {"hpa"},
		"internal/plan":       nil,
		"internal/report":     {"internal/plan"},
		"internal/cluster":    withPublic("internal/plan"),
		"internal/source":     {"internal/predict", "internal/prices", "internal/cluster", "internal/plan", "cloudprovider", "csi", "hpa", "nodegroups"},
		"internal/planner":    withPublic("internal/predict", "internal/cluster", "internal/plan"),
		"internal/replay":     withPublic("internal/predict", "internal/cluster", "internal/plan", "internal/planner", "internal/controller", "internal/world"),
		"internal/world":      withPublic("internal/cluster", "internal/planner"),
		"internal/controller": {"internal/predict", "internal/report", "internal/source", "internal/planner", "internal/plan", "internal/cluster", "cloudprovider", "hpa", "nodegroups"},
		"internal/flags":      withPublic("internal/predict", "internal/prices", "internal/planner", "internal/controller"),
		"cmd/tandem": withPublic("internal/predict", "internal/cluster", "internal/controller", "internal/flags", "internal/plan", "internal/planner",
			"internal/replay", "internal/report", "internal/source"),
	}
}

// areaOf gives the top-level folder of a package, or its folder under internal or
// cmd. A package named like providertest serves tests, and is an area of its own.
func areaOf(pkg string) string {
	if strings.HasSuffix(pkg, "test") {
		return pkg
	}
	parts := strings.Split(pkg, "/")
	if len(parts) > 1 && (parts[0] == "internal" || parts[0] == "cmd") {
		return parts[0] + "/" + parts[1]
	}
	return parts[0]
}

func eachImport(t *testing.T, visit func(pkg, imported string)) {
	for pkg, files := range sources(t, ".", parser.ImportsOnly) {
		for _, file := range files {
			for _, spec := range file.Imports {
				visit(pkg, strings.Trim(spec.Path.Value, `"`))
			}
		}
	}
}

func TestImportsRunOneWay(t *testing.T) {
	rules := mayImport()
	eachImport(t, func(pkg, imported string) {
		allowed, listed := rules[areaOf(pkg)]
		if imported, ours := strings.CutPrefix(imported, module); listed && ours && areaOf(imported) != areaOf(pkg) && imported != "internal/words" && !slices.Contains(allowed, areaOf(imported)) {
			t.Errorf("%s imports %s; its area may import only %v", pkg, imported, allowed)
		}
	})
}
