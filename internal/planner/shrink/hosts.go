package shrink

import (
	"fmt"
	"maps"
	"slices"

	corehelpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/planner/grow"
	"github.com/tandem/tandem/internal/planner/operation"
	"github.com/tandem/tandem/internal/planner/preemption"
)

// hostsOf returns the present nodes that a replacement's pods go to, and the old nodes, which take none.
func (p *planner) hostsOf(r *replacement, o operation.Operation) (hosts []operation.Node) {
	awaited := map[string]grow.Awaited{}
	for _, c := range r.old {
		awaited[c.name()] = nil
	}
	for _, m := range r.old.moves() {
		if _, present := cluster.Find(p.State.Nodes, "", m.To); present && !m.isSpare() {
			if awaited[m.To] == nil {
				awaited[m.To] = grow.Awaited{}
			}
			awaited[m.To].Add(m.class, m.Pod.Pod)
		}
	}
	for i, name := range slices.Sorted(maps.Keys(awaited)) {
		awaited[name].AddBound(p.Workloads.PodsOn(name))
		hosts = append(hosts, operation.Node{Name: name, Classes: awaited[name]})
		if !o.Unsteered {
			hosts[i].Reservation = fmt.Sprintf("%s.%d", o.ID, i+1)
		}
	}
	return hosts
}

// wouldPreempt reports whether one of the pods outranks a running one. It appears before it can be
// given a toleration, and if it found its node closed, the scheduler would preempt for it elsewhere.
func (p *planner) wouldPreempt(moves []*Move) bool {
	for _, m := range moves {
		if p.lowestPriority == nil {
			p.lowestPriority = new(corehelpers.PodPriority(m.Pod.Pod))
			for _, pod := range p.Demand.Bound {
				*p.lowestPriority = min(*p.lowestPriority, corehelpers.PodPriority(pod))
			}
		}
		if preemption.Allowed(m.Pod.Pod) && corehelpers.PodPriority(m.Pod.Pod) > *p.lowestPriority {
			return true
		}
	}
	return false
}

// route gives each pod of a replacement the place that was planned for it. Like pods
// take each other's places, so one whose own is gone gets another that is left for its kind.
func (p *planner) route(u *underWay, planned map[string]string) {
	var names []string
	places := map[string]map[grow.Shape]int{}
	for _, node := range u.destinations {
		if simulated := p.Simulator.Node(node.Name); simulated != nil && len(node.Classes) > 0 {
			names, places[node.Name] = append(names, node.Name), grow.Awaited(node.Classes).Places(simulated.Pods())
		}
	}
	var displaced []*Move
	for _, c := range u.old {
		for _, m := range p.movesOf(c) {
			if m.To = planned[nameOf(m)]; u.usable[m.To] != nil {
				m.To = u.usable[m.To].Name()
			} else if !p.takesPods(m.To) {
				m.To = ""
			}
			if m.isSpare() {
				continue
			}
			if shape := grow.ShapeOf(m.Pod.Pod); places[m.To][shape] > 0 {
				places[m.To][shape]--
			} else if u.Phase == operation.Draining {
				displaced = append(displaced, m)
			}
		}
	}
	for _, m := range displaced {
		shape := grow.ShapeOf(m.Pod.Pod)
		if at := slices.IndexFunc(names, func(name string) bool { return places[name][shape] > 0 }); at >= 0 {
			m.To = names[at]
			places[m.To][shape]--
		}
	}
}
