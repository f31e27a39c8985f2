package shrink

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	nodeutil "k8s.io/component-helpers/node/util"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/words"
	"github.com/tandem/tandem/nodegroups"
	"github.com/tandem/tandem/simulator"
)

// longestDeparture is how long a node that no drain answers for is expected to take to go.
const longestDeparture = 30 * time.Minute

// GoesSoon reports whether a node that is being deleted can be planned as gone. One
// that is stuck cannot: the pods that it holds back would wait for ever.
func GoesSoon(node *corev1.Node, now time.Time) bool {
	since, known := taintedSince(node, nodegroups.TaintToBeDeleted)
	if _, ready := nodeutil.GetNodeCondition(&node.Status, corev1.NodeReady); !known && ready != nil && ready.Status != corev1.ConditionTrue {
		since, known = ready.LastTransitionTime.Time, true
	}
	if node.DeletionTimestamp != nil {
		since, known = node.DeletionTimestamp.Time, true
	}
	return !known || now.Sub(since) < longestDeparture
}

// waitingPods returns the pods, of moves that Evacuate has just placed, that the scheduler
// will refuse until the unit's nodes are gone. Until then each is still a spread domain, and an empty one.
func (p *planner) waitingPods(u unit, moves []*Move) (waiting []*corev1.Pod) {
	moves = slices.DeleteFunc(slices.Clone(moves), func(m *Move) bool { return m.isSpare() || !u.endsADomainOf(m.class) })
	if len(moves) == 0 {
		return nil
	}
	p.Simulator.Try(func() bool {
		for _, c := range u {
			p.addTainted(c, nil)
		}
		for _, m := range p.placeAgain(moves) {
			waiting = append(waiting, m.Replaces)
		}
		return false
	})
	return waiting
}

// tetheredRefusals lists the budgets that would stall a drain halfway. A pod's affinity may hold it to the domain of
// the pods that are still on the unit's nodes. If that has no room, it runs again only once they have all been evicted.
func (p *planner) tetheredRefusals(u unit, moves []*Move) []plan.Reason {
	tethered := func(m *Move) bool {
		affinity := m.Spec.Affinity
		return affinity != nil && affinity.PodAffinity != nil && len(affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution) > 0 &&
			!m.isSpare() && len(p.Workloads.BudgetsOf(m.Replaces)) > 0
	}
	if !slices.ContainsFunc(moves, tethered) {
		return nil
	}
	var waiting []*corev1.Pod
	p.Simulator.Try(func() bool {
		p.unplace(moves)
		for _, c := range u {
			p.addTainted(c, c.evict)
		}
		for i, to := range Evacuate(p.Simulator, nil, asSuccessors(moves), p.pool) {
			if to == "" && tethered(moves[i]) {
				waiting = append(waiting, moves[i].Replaces)
			}
		}
		return false
	})
	if len(waiting) == 0 {
		return nil
	}
	return p.budgetRefusals(p.claim(u.evictions(), waiting...))
}

// asSuccessors returns copies that can be placed while the old pods run, since a move has its pod's name.
func asSuccessors(moves []*Move) []*Move {
	successors := make([]*Move, len(moves))
	for i, m := range moves {
		successors[i] = new(*m)
		successors[i].Pod.Pod = new(*m.Pod.Pod)
		successors[i].Name, successors[i].UID = m.Name+"-successor", m.UID+"-successor"
	}
	return successors
}

// drainRefusals says why a unit whose pods have just been placed would not get there by way of its drain.
func (p *planner) drainRefusals(u unit, moves []*Move, waiting []*corev1.Pod) []plan.Reason {
	if reasons := append(p.cannotBear(u, waiting), p.crowdedSurges(u, moves)...); len(reasons) > 0 {
		return reasons
	}
	return p.tetheredRefusals(u, moves)
}

// addTainted puts a removed node back as its drain will show it, with some of its pods.
func (p *planner) addTainted(c *candidate, pods []*corev1.Pod) {
	tainted := *c.node
	tainted.Spec.Taints = append(slices.Clip(tainted.Spec.Taints), corev1.Taint{Key: nodegroups.TaintToBeDeleted, Effect: corev1.TaintEffectNoSchedule})
	p.Simulator.AddNode(simulator.Machine{Node: &tainted, Pods: pods})
}

// placeAgain takes placed moves off their nodes, and returns those that the nodes then refuse.
func (p *planner) placeAgain(moves []*Move) []*Move {
	p.unplace(moves)
	return p.refused(moves)
}

func (p *planner) unplace(moves []*Move) {
	for _, m := range moves {
		p.Simulator.RemovePodFrom(m.Pod.Pod, m.To)
	}
}

// refused places moves on their nodes, and returns those that do not fit there.
func (p *planner) refused(moves []*Move) (refused []*Move) {
	for i, to := range Evacuate(p.Simulator, nil, moves, p.Simulator.NewPool(nil)) {
		if to == "" {
			refused = append(refused, moves[i])
		}
	}
	return refused
}

// endsADomainOf reports whether one of the class's spread domains went with the unit's nodes.
func (u unit) endsADomainOf(class *simulator.Class) bool {
	return slices.ContainsFunc(class.Spreads(), func(spread simulator.Spread) bool {
		if spread.Key == corev1.LabelHostname {
			return true
		}
		left := spread.Counts()
		return slices.ContainsFunc(u, func(c *candidate) bool {
			_, lasts := left[c.node.Labels[spread.Key]]
			return !lasts
		})
	})
}

// cannotBear says why some pods must not be down for as long as their nodes take to go.
func (p *planner) cannotBear(u unit, waiting []*corev1.Pod) []plan.Reason {
	if len(waiting) == 0 {
		return nil
	}
	reasons := p.budgetRefusals(p.claim(u.evictions(), waiting...))
	var workloads []*cluster.Workload
	down := map[*cluster.Workload]int{}
	for _, pod := range waiting {
		if controller := p.Workloads.ControllerOf(pod); controller != nil && !cluster.IsUnready(pod) {
			if down[controller.Top()]++; down[controller.Top()] == 1 {
				workloads = append(workloads, controller.Top())
			}
		}
	}
	for _, w := range workloads {
		if r := p.replicasOf(w); 2*(r.ready-down[w]) < r.wanted {
			reasons = append(reasons, plan.Reason{
				Check: plan.CheckAvailability, Object: w.Key(),
				Message: fmt.Sprintf("the spread constraint of %s in %s keeps %s pending until the node is gone, which leaves %d of its %d replicas ready",
					w, w.Namespace, words.Count(down[w], "pod"), max(0, r.ready-down[w]), r.wanted),
				Remedy: "set nodeTaintsPolicy: Honor on the constraint",
			})
		}
	}
	return reasons
}

type replicas struct{ wanted, ready int }

func (p *planner) replicasOf(w *cluster.Workload) replicas {
	r, counted := p.replicas[w]
	if !counted {
		r.wanted = max(w.Replicas(), w.ActivePods())
		for pod := range w.AllPods() {
			if cluster.Active(pod) && pod.Spec.NodeName != "" && !cluster.IsUnready(pod) {
				r.ready++
			}
		}
		put(&p.replicas, w, r)
	}
	return r
}
