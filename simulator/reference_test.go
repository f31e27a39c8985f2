package simulator_test

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/testing/reference"
	"github.com/tandem/tandem/simulator"
)

// TestEveryVerdictMatchesTheReferenceScheduler checks both directions: no placement that
// the scheduler would refuse, and no refusal where it would place.
func TestEveryVerdictMatchesTheReferenceScheduler(t *testing.T) {
	placed, refused := 0, 0
	for seed := range uint64(150) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			w := newWalk(t, seed)
			for _, pod := range w.pods {
				w.disturb()
				if w.place(pod) {
					placed++
				} else {
					refused++
				}
			}
		})
	}
	if placed+refused > 1000 && (placed < refused/4 || refused < placed/4) {
		t.Errorf("%d pods placed and %d refused: the inputs hardly test one of the two", placed, refused)
	}
}

// walk makes the same random changes to a simulator and to its reference scheduler.
type walk struct {
	t      *testing.T
	random *reference.Random
	sim    *simulator.Simulator
	naive  *reference.Scheduler
	pool   *simulator.Pool
	pods   []*corev1.Pod
}

func newWalk(t *testing.T, seed uint64) *walk {
	w := &walk{t: t, random: reference.NewRandom(seed)}
	for range 5 {
		w.pods = append(w.pods, w.random.Workload(12)...)
	}
	if w.random.OneIn(2) {
		w.random.Shuffle(len(w.pods), func(i, j int) { w.pods[i], w.pods[j] = w.pods[j], w.pods[i] })
	}
	cluster := w.random.Cluster(2 + w.random.IntN(7))
	w.sim, w.naive = newSimulator(t, cluster), reference.New(t, cluster)
	if w.random.OneIn(2) {
		w.sim.Classify(w.pods)
	}
	w.pool = w.sim.NewPool(w.sim.Nodes())
	return w
}

func (w *walk) anyNode() *simulator.Node {
	nodes := w.sim.Nodes()
	return nodes[w.random.IntN(len(nodes))]
}

func (w *walk) disturb() {
	switch node := w.anyNode(); w.random.IntN(20) {
	case 0:
		machine := w.random.Machine()
		w.sim.AddNode(machine)
		w.naive.AddNode(machine)
		w.pool = w.sim.NewPool(w.sim.Nodes())
	case 1:
		if len(w.sim.Nodes()) > 1 {
			w.sim.RemoveNode(node)
			w.naive.RemoveNode(node.Name())
		}
	case 2:
		if pods := node.Pods(); len(pods) > 0 && w.sim.RemovePod(pods[0]) {
			w.naive.RemovePod(pods[0])
		}
	case 3, 4:
		// The reference scheduler is told nothing: a reverted fork must leave no trace.
		w.sim.Try(func() bool {
			w.sim.AddNode(w.random.Machine())
			w.sim.RemoveNode(node)
			for _, pod := range w.pods[w.random.IntN(len(w.pods)):] {
				if !w.isPlaced(pod) {
					w.sim.Try(func() bool { return w.pool.Place(pod) != nil && !w.random.OneIn(4) })
				}
			}
			return false
		})
	}
}

func (w *walk) isPlaced(pod *corev1.Pod) bool {
	return slices.ContainsFunc(w.sim.Nodes(), func(n *simulator.Node) bool { return slices.Contains(n.Pods(), pod) })
}

func (w *walk) place(pod *corev1.Pod) bool {
	probe := w.anyNode()
	objection, refusals := w.naive.Check(pod, probe.Name()), w.sim.Refusals(pod, probe, "the node")
	if fits := w.sim.Fits(pod, probe); fits != (objection == nil) || fits != (len(refusals) == 0) {
		w.t.Fatalf("%s on %s: fits is %t with refusals %v, but the scheduler says %v", pod.Name, probe.Name(), fits, refusals, objection)
	}
	if node := w.pool.Place(pod); node != nil {
		if err := w.naive.Place(pod, node.Name()); err != nil {
			w.t.Fatalf("%s was placed on %s, but the scheduler says %v", pod.Name, node.Name(), err)
		}
		return true
	}
	for _, node := range w.sim.Nodes() {
		if w.naive.Check(pod, node.Name()) == nil {
			w.t.Fatalf("%s found no node, but the scheduler accepts %s", pod.Name, node.Name())
		}
	}
	return false
}

func newSimulator(t testing.TB, cluster simulator.Cluster) *simulator.Simulator {
	t.Helper()
	sim, err := simulator.New(cluster, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(sim.Close)
	return sim
}
