package shrink_test

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/planner/shrink"
	"github.com/tandem/tandem/internal/testing/fixture"
	"github.com/tandem/tandem/internal/testing/reference"
	"github.com/tandem/tandem/simulator"
)

// movesOff returns a move for each pod of a node, by name.
func movesOff(in shrink.Input, node string) (moves []*shrink.Move) {
	for _, pod := range in.State.Pods {
		if pod.Spec.NodeName == node && pod.DeletionTimestamp == nil {
			m := &shrink.Move{}
			m.Pod, m.Claims = in.Workloads.Recreate(pod)
			moves = append(moves, m)
		}
	}
	return moves
}

func evacuate(in shrink.Input, node string, moves []*shrink.Move, destinations ...string) (to []string) {
	sim := in.Simulator
	var pool []*simulator.Node
	for _, name := range destinations {
		pool = append(pool, sim.Node(name))
	}
	sim.Try(func() bool {
		to = shrink.Evacuate(sim, []*simulator.Node{sim.Node(node)}, moves, sim.NewPool(pool))
		return false
	})
	return to
}

func TestEvacuateUsesOnlyTheDestinationsGiven(t *testing.T) {
	in := inputOf(t, fixture.State(group(), refuge(), member("full"), app("a", "2", "full"), app("b", "2", "full"), fixture.Node("small", "2", "1Gi")))
	in.Simulator.AddNode(simulator.Machine{Node: member("planned").Node})
	moves := movesOff(in, "full")
	equal(t, "too little room", evacuate(in, "full", moves, "full", "small"), []string{"small", ""})
	equal(t, "with a node that does not exist yet", evacuate(in, "full", moves, "small", "planned"), []string{"small", "planned"})
	moves[1].To = "small"
	equal(t, "a planned place is kept", evacuate(in, "full", moves, "small", "planned"), []string{"planned", "small"})
}

func TestEvacuateRetriesAPodThatNeedsALaterOne(t *testing.T) {
	in := inputOf(t, fixture.State(group(), refuge(), member("n"), app("client", "1", "n").With(follows("db", corev1.LabelHostname)), app("db", "1", "n").Label("app", "db")))
	equal(t, "destinations", evacuate(in, "n", movesOff(in, "n"), "refuge"), []string{"refuge", "refuge"})
}

func TestEvacuateAgreesWithTheReferenceScheduler(t *testing.T) {
	placed, stranded := 0, 0
	for seed := range uint64(100) {
		state := randomState(reference.NewRandom(seed))
		in, node := inputOf(t, state), state.Nodes[0].Name
		var others []string
		for _, other := range state.Nodes[1:] {
			others = append(others, other.Name)
		}
		moves := movesOff(in, node)
		naive := reference.New(t, clusterOf(state, state.Pods))
		naive.RemoveNode(node)
		pods, destinations := []*corev1.Pod{}, map[*corev1.Pod]string{}
		for i, to := range evacuate(in, node, moves, others...) {
			pod := moves[i].Replaces.DeepCopy()
			pod.Spec.NodeName = ""
			pods, destinations[pod] = append(pods, pod), to
		}
		left := slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool { return destinations[pod] != "" })
		if err := placeAll(naive, slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return destinations[pod] == "" }), destinations); err != nil {
			t.Errorf("seed %d: %v", seed, err)
		}
		for _, pod := range left {
			for _, other := range others {
				equal(t, fmt.Sprintf("seed %d: %s fits %s", seed, pod.Name, other), naive.Place(pod, other) == nil, false)
			}
		}
		placed, stranded = placed+len(moves)-len(left), stranded+len(left)
	}
	if placed < 20 || stranded < 20 {
		t.Errorf("%d placed and %d stranded: the inputs hardly test one of the two", placed, stranded)
	}
}
