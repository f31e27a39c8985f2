package planner

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/testing/fixture"
	"github.com/tandem/tandem/internal/testing/reference"
	"github.com/tandem/tandem/nodegroups"
	"github.com/tandem/tandem/simulator"
)

// randomStandingState has nodes of one dear group, whose pods have every kind of rule, and some empty groups.
func randomStandingState(seed uint64) *cluster.State {
	random := reference.NewRandom(seed)
	others := fixture.Edit(func(s *cluster.State) { s.NodeGroups = append(randomGrowthState(seed).NodeGroups, s.NodeGroups...) })
	return fixture.State(fixture.Group("old", "4", "16Gi").Price(0.8), others, random.Members("old", 3+random.IntN(10)))
}

func TestAllReplacementsHoldTogetherUnderTheReferenceScheduler(t *testing.T) {
	config := DefaultConfig()
	config.Shrink.Consolidation.Enabled, config.Shrink.Consolidation.Budgets = true, nil
	added := 0
	for seed := range uint64(100) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			state := randomStandingState(seed)
			config.Shrink.UtilizationThreshold, config.Grow.Steer = float64(seed%2)/4, seed%4 < 2
			p, _ := Decide(state, Memory{}, config)
			if again, _ := Decide(state, Memory{}, config); jsonOf(t, again) != jsonOf(t, p) {
				t.Fatal("equal input gave two plans")
			}
			r := newReplay(t, state)
			for _, replacement := range p.Replacements {
				if replacement.SavingHourly <= 0 {
					t.Errorf("%v saves %g", replacement.Remove, replacement.SavingHourly)
				}
				for _, node := range replacement.NewNodes {
					templates := r.d.assessment.Group(node.NodeGroup).Templates
					inZone := slices.IndexFunc(templates, func(t nodegroups.Template) bool { return t.Zone == node.Zone })
					r.naive.AddNode(simulator.Machine(templates[inZone].Stamp(node.Name)))
					added++
				}
			}
			r.moveAll(state, p.Removals())
		})
	}
	if added < 20 {
		t.Errorf("%d new nodes: the inputs hardly test them", added)
	}
}

// moveAll takes the nodes out, and retries their pods on the planned nodes as the scheduler would.
func (r *replay) moveAll(state *cluster.State, removals []plan.ScaleDown) {
	var waiting []*corev1.Pod
	to := map[*corev1.Pod]string{}
	slices.SortFunc(removals, func(a, b plan.ScaleDown) int { return strings.Compare(a.Node, b.Node) })
	for _, down := range removals {
		r.naive.RemoveNode(down.Node)
		for _, move := range down.Moves {
			pod := state.Pod(move.Pod).DeepCopy()
			waiting, pod.Spec.NodeName, to[pod] = append(waiting, pod), "", move.Node
			if slices.ContainsFunc(removals, func(other plan.ScaleDown) bool { return other.Node == move.Node }) {
				r.t.Fatalf("%s is sent to %s, which goes", move.Pod, move.Node)
			}
		}
	}
	for before := 0; len(waiting) != before; {
		before = len(waiting)
		waiting = slices.DeleteFunc(waiting, func(pod *corev1.Pod) bool { return r.naive.Place(pod, to[pod]) == nil })
	}
	for _, pod := range waiting {
		r.t.Errorf("%s on %s: %v", pod.Name, to[pod], r.naive.Check(pod, to[pod]))
	}
}
