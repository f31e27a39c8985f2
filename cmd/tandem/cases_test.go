package main

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tandem/tandem/internal/plan"
)

// TestCases plans each YAML file under testdata/cases. Its comments give the
// right answer in words ("# right:"), the flags ("# flags:"), and an expectation
// as JSON ("# expect:").
func TestCases(t *testing.T) {
	const folder = "testdata/cases"
	err := fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			t.Run(strings.TrimSuffix(name, ".yaml"), func(t *testing.T) { runCase(t, filepath.Join(folder, name)) })
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func runCase(t *testing.T, path string) {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	header := map[string]string{}
	for _, match := range regexp.MustCompile(`(?m)^# (\w+): (.*)$`).FindAllStringSubmatch(string(text), -1) {
		header[match[1]] = match[2]
	}
	want, err := parseExpectation(header["expect"])
	if err != nil {
		t.Fatalf("# expect: %v", err)
	}

	got := outputOf[plan.Plan](t, append([]string{"plan", "-f", path, "-o", "json"}, strings.Fields(header["flags"])...)...)
	if faults := want.faults(&got); len(faults) > 0 {
		t.Errorf("%s\nThe right answer: %s", strings.Join(faults, "\n"), header["right"])
	}
}

// expectation is what a case requires of its plan. A field that is left out requires nothing.
type expectation struct {
	// Add is exactly the orders, by group.
	Add          map[string]int
	NodesAtMost  *int
	CostAtMost   *float64
	SavesAtLeast *float64
	Unplaced     *int
	// Remove and Keep name nodes that must, and must not, be among the scale-downs.
	Remove, Keep       []string
	Removals           *int
	Finding, NoFinding plan.FindingCode
	// Warns says whether any finding is a warning.
	Warns *bool
	AnyOf []expectation
}

func parseExpectation(text string) (want expectation, err error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&want)
	return want, err
}

func (e expectation) faults(p *plan.Plan) (faults []string) {
	const rounding = 1e-6
	add, nodes := map[string]int{}, 0
	for _, up := range p.ScaleUps {
		add[up.NodeGroup] = up.Add
		nodes += up.Add
	}
	var removed []string
	for _, down := range p.ScaleDowns {
		removed = append(removed, down.Node)
	}
	var codes []plan.FindingCode
	warns := false
	for _, finding := range p.Findings {
		codes, warns = append(codes, finding.Code), warns || finding.Severity == "warning"
	}
	require := func(holds bool, field string, got any) {
		if !holds {
			faults = append(faults, fmt.Sprintf("%s does not hold: got %v", field, got))
		}
	}
	goes := func(node string) bool { return slices.Contains(removed, node) }
	require(e.Add == nil || maps.Equal(e.Add, add), "add", add)
	require(e.NodesAtMost == nil || nodes <= *e.NodesAtMost, "nodesAtMost", add)
	require(e.CostAtMost == nil || p.Cost.AddedHourly <= *e.CostAtMost+rounding, "costAtMost", p.Cost.AddedHourly)
	require(e.SavesAtLeast == nil || p.Cost.RemovedHourly >= *e.SavesAtLeast-rounding, "savesAtLeast", p.Cost.RemovedHourly)
	require(e.Unplaced == nil || len(p.Unplaced) == *e.Unplaced, "unplaced", len(p.Unplaced))
	require(!slices.ContainsFunc(e.Remove, func(node string) bool { return !goes(node) }), "remove", removed)
	require(!slices.ContainsFunc(e.Keep, goes), "keep", removed)
	require(e.Removals == nil || len(removed) == *e.Removals, "removals", removed)
	require(e.Finding == "" || slices.Contains(codes, e.Finding), "finding", codes)
	require(!slices.Contains(codes, e.NoFinding), "noFinding", codes)
	require(e.Warns == nil || warns == *e.Warns, "warns", codes)
	require(e.AnyOf == nil || slices.ContainsFunc(e.AnyOf, func(one expectation) bool { return len(one.faults(p)) == 0 }), "anyOf", "none of them")
	return faults
}

func TestEachExpectationCanFail(t *testing.T) {
	p := &plan.Plan{
		ScaleUps: []plan.ScaleUp{{NodeGroup: "g", Add: 2}}, ScaleDowns: []plan.ScaleDown{{Node: "old"}},
		Cost: plan.Cost{AddedHourly: 2, RemovedHourly: 1}, Findings: []plan.Finding{{Code: "Odd", Severity: "warning"}},
	}
	for _, text := range []string{
		`{"add": {}}`, `{"nodesAtMost": 1}`, `{"costAtMost": 1.9}`, `{"savesAtLeast": 1.1}`, `{"unplaced": 1}`, `{"remove": ["old", "other"]}`,
		`{"keep": ["old"]}`, `{"removals": 0}`, `{"finding": "Other"}`, `{"noFinding": "Odd"}`, `{"warns": false}`, `{"anyOf": [{"removals": 0}]}`,
	} {
		if want, err := parseExpectation(text); err != nil || len(want.faults(p)) != 1 {
			t.Errorf("%s: got %v and %v, want one fault", text, want.faults(p), err)
		}
	}
}
