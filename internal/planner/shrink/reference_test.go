package shrink_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/planner/shrink"
	"github.com/tandem/tandem/internal/testing/fixture"
	"github.com/tandem/tandem/internal/testing/reference"
)

// randomState draws nodes and replicated pods with every kind of placement rule.
func randomState(random *reference.Random) *cluster.State {
	members := random.Members("g", 4+random.IntN(12))
	return fixture.State(group().Size(random.IntN(3), 100), members)
}

func TestAllRemovalsHoldTogetherUnderTheReferenceScheduler(t *testing.T) {
	config := shrink.DefaultConfig()
	config.UtilizationThreshold = 1
	moves, kept := 0, 0
	for seed := range uint64(200) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			random := reference.NewRandom(seed)
			state := randomState(random)
			result, _ := shrink.Plan(inputOf(t, state), shrink.Memory{}, config)
			again, _ := shrink.Plan(inputOf(t, state), shrink.Memory{}, config)
			equal(t, "a second run", again, result)
			if left := len(state.Nodes) - len(result.ScaleDowns); left < state.NodeGroups[0].MinSize {
				t.Errorf("%d nodes are left, below the minimum", left)
			}
			evicted, destinations := evictions(t, state, result)
			moves, kept = moves+len(evicted), kept+len(result.KeptNodes)
			naive := reference.New(t, clusterOf(state, state.Pods))
			for _, down := range result.ScaleDowns {
				naive.RemoveNode(down.Node)
			}
			if err := placeAll(naive, evicted, destinations); err != nil {
				t.Error(err)
			}
		})
	}
	if moves < 200 || kept < 200 {
		t.Errorf("%d moves and %d kept nodes: the inputs hardly test one of the two", moves, kept)
	}
}

// evictions returns every live pod of the removed nodes, and the node planned for each.
// They come as drains evict them: node after node, and each node's by name.
func evictions(t *testing.T, state *cluster.State, result shrink.Result) ([]*corev1.Pod, map[*corev1.Pod]string) {
	planned := map[string]string{}
	for _, down := range result.ScaleDowns {
		for _, move := range down.Moves {
			planned[move.Pod] = move.Node
		}
	}
	removed := outcome{result}.removed()
	var evicted []*corev1.Pod
	destinations := map[*corev1.Pod]string{}
	byNode := func(a, b *corev1.Pod) int { return strings.Compare(a.Spec.NodeName, b.Spec.NodeName) }
	for _, pod := range slices.SortedStableFunc(slices.Values(state.Pods), byNode) {
		if pod.DeletionTimestamp == nil && slices.Contains(removed, pod.Spec.NodeName) {
			next := pod.DeepCopy()
			next.Spec.NodeName = ""
			evicted, destinations[next] = append(evicted, next), planned[pod.Namespace+"/"+pod.Name]
			if to := destinations[next]; to == "" || slices.Contains(removed, to) {
				t.Fatalf("%s is sent to %q", pod.Name, to)
			}
		}
	}
	return evicted, destinations
}

// placeAll retries the pods as the scheduler would.
func placeAll(naive *reference.Scheduler, evicted []*corev1.Pod, destinations map[*corev1.Pod]string) (last error) {
	waiting := slices.Clone(evicted)
	for before := 0; len(waiting) != before; {
		before, last = len(waiting), nil
		waiting = slices.DeleteFunc(waiting, func(pod *corev1.Pod) bool {
			err := naive.Place(pod, destinations[pod])
			if err != nil {
				last = fmt.Errorf("%s on %s: %w", pod.Name, destinations[pod], err)
			}
			return err == nil
		})
	}
	return last
}
