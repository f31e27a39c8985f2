package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tandem/tandem/internal/plan"
)

// The first release wrote these from a live cluster with an order in flight. They are never regenerated.
const (
	keptSnapshot = "testdata/kept/snapshot-v1.json"
	keptPlan     = "testdata/kept/plan-of-snapshot-v1.json"
)

// outputOf runs a command in this process, and decodes its JSON.
func outputOf[T any](t *testing.T, args ...string) (output T) {
	t.Helper()
	var stdout, stderr bytes.Buffer
	root := newRoot()
	root.SetOut(&stdout)
	root.SetErr(&stderr)
	root.SetArgs(args)
	if err := root.ExecuteContext(t.Context()); err != nil {
		t.Fatalf("%v\n%s", err, &stderr)
	}
	if err := json.Unmarshal(stdout.Bytes(), &output); err != nil {
		t.Fatal(err)
	}
	return output
}

func readJSON[T any](t *testing.T, path string) (content T) {
	t.Helper()
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &content)
	}
	if err != nil {
		t.Fatal(err)
	}
	return content
}

// leaves lists a JSON document's values with their paths, without the places in lists.
func leaves(path string, value any) (all []string) {
	switch value := value.(type) {
	case map[string]any:
		if meta, isObject := value["metadata"].(map[string]any); isObject {
			path = fmt.Sprintf("%s(%v %v)", path, value["kind"], meta["name"])
		}
		for key, inner := range value {
			all = append(all, leaves(path+"."+key, inner)...)
		}
	case []any:
		for _, inner := range value {
			all = append(all, leaves(path, inner)...)
		}
	default:
		return []string{fmt.Sprint(path, "=", value)}
	}
	return all
}

func TestTheKeptSnapshotLosesNothingWhenSavedAgain(t *testing.T) {
	again := leaves("", outputOf[any](t, "snapshot", "-f", keptSnapshot))
	for _, leaf := range leaves("", readJSON[any](t, keptSnapshot)) {
		if !slices.Contains(again, leaf) {
			t.Errorf("lost %s", leaf)
		}
	}
}

func TestTheKeptSnapshotGoesOnWithItsOrdersTimersAndBackoff(t *testing.T) {
	remembered := func(p plan.Plan) (facts []string) {
		for _, g := range p.NodeGroups {
			for _, arrival := range g.Arriving {
				facts = append(facts, fmt.Sprint(g.Name, " awaits a node from ", arrival.Since, " to ", arrival.Deadline))
			}
			if g.Backoff != nil {
				facts = append(facts, fmt.Sprint(g.Name, " backs off: ", *g.Backoff))
			}
		}
		for _, up := range p.ScaleUps {
			facts = append(facts, fmt.Sprint(up.NodeGroup, " grows by ", up.Add))
		}
		for _, down := range p.ScaleDowns {
			facts = append(facts, fmt.Sprint(down.Node, " goes after ", down.After))
		}
		for _, w := range p.Workloads {
			facts = append(facts, fmt.Sprint(w.Name, " is to have ", w.DesiredReplicas, " of ", w.RecommendedReplicas))
		}
		return facts
	}
	if diff := cmp.Diff(remembered(readJSON[plan.Plan](t, keptPlan)), remembered(outputOf[plan.Plan](t, "plan", "-f", keptSnapshot, "-o", "json"))); diff != "" {
		t.Errorf("(-then +now):\n%s", diff)
	}
}
