package world

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/planner/preemption"
	"github.com/tandem/tandem/simulator"
)

// preemptor is one round of the scheduler's preemption.
type preemptor struct {
	*World
	sim    *simulator.Simulator
	finder *preemption.Finder
	// lowest is the priority of the least of the bound pods.
	lowest int32
}

func (w *World) newPreemptor(sim *simulator.Simulator, nodes []*simulator.Node) *preemptor {
	// The index must not see the round's own changes.
	seen := &cluster.State{}
	if len(w.PodDisruptionBudgets) > 0 {
		seen = ownLists(&w.State)
	}
	p := &preemptor{World: w, sim: sim, finder: preemption.NewFinder(sim, cluster.NewIndex(seen), nodes), lowest: math.MaxInt32}
	for _, pod := range w.Pods {
		if pod.Spec.NodeName != "" && !w.expendable(pod) {
			p.lowest = min(p.lowest, corev1helpers.PodPriority(pod))
		}
	}
	return p
}

// makeRoom evicts pods for one that fits nowhere, and keeps their room for it. It reports whether the pod now waits for that room.
func (p *preemptor) makeRoom(pod *corev1.Pod, class *simulator.Class) bool {
	if node := p.sim.Node(pod.Status.NominatedNodeName); node != nil && slices.ContainsFunc(node.Pods(), func(p *corev1.Pod) bool { return p.DeletionTimestamp != nil }) {
		p.sim.AddPod(pod, node)
		return true
	}
	var choice preemption.Choice
	found := false
	if preemption.Allowed(pod) && corev1helpers.PodPriority(pod) > p.lowest {
		choice, found = p.finder.Find(pod, class)
	}
	if !found {
		p.nominate(pod, "")
		return false
	}
	// The victims stay in the simulation, since their room is not free before they are gone.
	for _, chosen := range choice.Victims {
		if victim := Find(p.Pods, chosen.Namespace, chosen.Name); victim.DeletionTimestamp == nil {
			p.replaceIfUnmanaged(victim)
			p.stop(victim, GraceOf(victim))
		}
	}
	p.sim.AddPod(pod, choice.Node)
	p.nominate(pod, choice.Node.Name())
	return true
}

func (p *preemptor) nominate(pod *corev1.Pod, node string) {
	if pod.Status.NominatedNodeName != node {
		p.PutPod(With(pod, func(p *corev1.Pod) { p.Status.NominatedNodeName = node }))
	}
}
