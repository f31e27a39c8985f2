package judge

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/cloudprovider/declared"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/test/harness"
	"github.com/tandem/tandem/test/kubelet"
)

func TestSchedulerConfirmsRandomPlans(t *testing.T) {
	first, last := seeds(t, "1-10")
	c, extender := startCourt(t)
	var placed, unplaced, noGain int
	for seed := first; seed <= last; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			h := openHearing(t, c, extender, generate(seed))
			p := h.plan()
			if got := len(p.Placements) + len(p.Unplaced); got != len(h.pending) {
				t.Errorf("the plan accounts for %d of %d pods", got, len(h.pending))
			}
			for _, objection := range h.objections(p) {
				t.Error(objection)
			}
			placed, unplaced = placed+len(p.Placements), unplaced+len(p.Unplaced)
			for _, u := range p.Unplaced {
				if slices.ContainsFunc(h.groups, func(g *declared.NodeGroup) bool { return declined(u, g.Name) }) {
					noGain++
				}
			}
		})
	}
	t.Logf("judged %d placements and %d unplaced pods (%d with the reason NoGain) in %d clusters", placed, unplaced, noGain, last-first+1)
}

func TestSchedulerObjectsToWrongPlans(t *testing.T) {
	c, extender := startCourt(t)
	s := scenario{
		groups:  []*declared.NodeGroup{newGroup("general", 5, kubelet.Resources("4", "16Gi"))},
		pending: []*corev1.Pod{harness.Pod("first", "3", "1Gi"), harness.Pod("second", "3", "1Gi")},
	}
	nodes := []plan.Node{{Name: "new", NodeGroup: "general", State: plan.NodeNew}}
	first, second := plan.Placement{Pod: "default/first", Node: "new", Waits: true}, plan.Placement{Pod: "default/second", Node: "new", Step: 1, Waits: true}
	for want, wrong := range map[string]*plan.Plan{
		"default/second does not fit new":   {Nodes: nodes, Placements: []plan.Placement{second, first}},
		"default/second is called unplaced": {Nodes: nodes, Placements: []plan.Placement{first}, Unplaced: []plan.Unplaced{{Pod: second.Pod}}},
	} {
		if got := openHearing(t, c, extender, s).objections(wrong); len(got) != 1 || !strings.Contains(got[0], want) {
			t.Errorf("got the objections %q, want %q", got, want)
		}
	}
}

func seeds(t *testing.T, fallback string) (first, last uint64) {
	text := cmp.Or(os.Getenv("TANDEM_JUDGE_SEEDS"), fallback)
	from, to, _ := strings.Cut(text, "-")
	first, firstErr := strconv.ParseUint(from, 10, 32)
	last, lastErr := strconv.ParseUint(cmp.Or(to, from), 10, 32)
	if firstErr != nil || lastErr != nil || last < first {
		t.Fatalf("TANDEM_JUDGE_SEEDS is %q, want a seed or FIRST-LAST", text)
	}
	return first, last
}
