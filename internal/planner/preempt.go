package planner

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/internal/planner/preemption"
	"github.com/tandem/tandem/internal/planner/provision"
	"github.com/tandem/tandem/simulator"
)

// addExpendablePods gives expendable pods their room while a pod waits that may not take it from them. It returns them.
func (d *decision) addExpendablePods() []*corev1.Pod {
	if len(d.demand.Expendable) == 0 || !slices.ContainsFunc(d.demand.Pods, func(pod demand.Pod) bool { return pod.Urgency == demand.Needed && !preemption.Allowed(pod.Pod) }) {
		return nil
	}
	for _, pod := range d.demand.Expendable {
		if node := d.sim.Node(pod.Spec.NodeName); node != nil {
			d.sim.AddPod(pod, node)
		}
	}
	return d.demand.Expendable
}

// foreseePreemptions plays the scheduler's queue on the present nodes. A pod that will preempt is
// nominated to its node, its victims leave the simulation, and their successors join the demand.
func (d *decision) foreseePreemptions(expendable []*corev1.Pod) {
	highest, lowest := int32(math.MinInt32), int32(math.MaxInt32)
	for _, pod := range d.demand.Pods {
		if d.workloads.Preempts(pod) {
			highest = max(highest, corehelpers.PodPriority(pod.Pod))
		}
	}
	if highest == math.MinInt32 {
		return
	}
	for _, pod := range slices.Concat(d.demand.Bound, expendable) {
		lowest = min(lowest, corehelpers.PodPriority(pod))
	}
	if highest <= lowest {
		return
	}
	q := &schedulerQueue{decision: d, lowest: lowest}
	d.sim.Try(func() bool {
		q.run()
		return false
	})
	for _, victim := range q.victims {
		d.sim.RemovePod(victim)
	}
	// Without victims, growth is free to place the pods better.
	if len(q.victims) > 0 {
		for turn, one := range q.scheduled {
			pod := &d.demand.Pods[one.at]
			pod.Nominated, pod.Turn = one.node, turn
		}
	}
	d.sim.AddClaims(q.claims.Volumes, q.claims.Devices)
}

// schedulerQueue is the demand in the order in which the scheduler takes it.
type schedulerQueue struct {
	*decision
	// lowest is the priority of the least of the bound pods. Pods up to it change nothing for those before them.
	lowest int32
	// waiting holds places in the demand, by priority.
	waiting map[int32][]int
	// successors holds the places of the pods that replace a running one.
	successors map[*corev1.Pod]int
	victims    []*corev1.Pod
	claims     demand.Claims
	// scheduled are the pods that have found a node, in their order.
	scheduled []scheduledPod
	// retries are the pods that found no node, and whose rules a later pod may yet meet.
	retries []*alikePods
}

// scheduledPod is a place in the demand, and its node.
type scheduledPod struct {
	at   int
	node string
}

func (q *schedulerQueue) run() {
	q.waiting, q.successors = map[int32][]int{}, map[*corev1.Pod]int{}
	for at, pod := range q.demand.Pods {
		if pod.Replaces != nil {
			q.successors[pod.Replaces] = at
		}
		if pod.Urgency == demand.Needed {
			if pod.Replaces != nil {
				q.sim.RemovePod(pod.Replaces)
			}
			q.enqueue(at)
		}
	}
	nodes := provision.FullestFirst(q.usableNodes())
	pool, finder := q.sim.NewPool(nodes), preemption.NewFinder(q.sim, q.workloads.Index, nodes)
	for len(q.waiting) > 0 {
		top := slices.Max(slices.Collect(maps.Keys(q.waiting)))
		places := q.waiting[top]
		delete(q.waiting, top)
		for _, alike := range q.byClass(places) {
			if q.config.OutOfTime != nil && q.config.OutOfTime() {
				return
			}
			q.schedule(alike, pool, finder)
		}
		if len(q.waiting) == 0 {
			q.retry(pool, finder)
		}
	}
}

// retry gives the refused pods further turns while that places any, as the scheduler does when the cluster changes.
func (q *schedulerQueue) retry(pool *simulator.Pool, finder *preemption.Finder) {
	for before := -1; before != len(q.scheduled) && (q.config.OutOfTime == nil || !q.config.OutOfTime()); {
		retries := q.retries
		q.retries, before = nil, len(q.scheduled)
		for _, alike := range retries {
			q.schedule(alike, pool, finder)
		}
	}
}

func (q *schedulerQueue) enqueue(at int) {
	if priority := corehelpers.PodPriority(q.demand.Pods[at].Pod); priority > q.lowest {
		q.waiting[priority] = append(q.waiting[priority], at)
	}
}

// alikePods are places in the demand of pods of one class.
type alikePods struct {
	class  *simulator.Class
	places []int
}

// byClass puts the largest first, as growth does.
func (q *schedulerQueue) byClass(places []int) []*alikePods {
	pods := make([]*corev1.Pod, len(places))
	for i, at := range places {
		pods[i] = q.demand.Pods[at].Pod
	}
	var all []*alikePods
	known := map[*simulator.Class]*alikePods{}
	for i, class := range q.sim.Classify(pods) {
		if known[class] == nil {
			known[class] = &alikePods{class: class}
			all = append(all, known[class])
		}
		known[class].places = append(known[class].places, places[i])
	}
	slices.SortStableFunc(all, func(a, b *alikePods) int {
		return cmp.Compare(provision.SizeCost(b.class.Needs().All()), provision.SizeCost(a.class.Needs().All()))
	})
	return all
}

func (q *schedulerQueue) schedule(alike *alikePods, pool *simulator.Pool, finder *preemption.Finder) {
	for i, at := range alike.places {
		pod := q.demand.Pods[at]
		if node := pool.Place(pod.Pod); node != nil {
			q.scheduled = append(q.scheduled, scheduledPod{at, node.Name()})
			continue
		}
		if !q.workloads.Preempts(pod) {
			continue
		}
		// Each search starts afresh for a class with rules about other pods, so it may be long.
		if i > 0 && q.config.OutOfTime != nil && q.config.OutOfTime() {
			break
		}
		choice, found := finder.Find(pod.Pod, alike.class)
		if !found {
			if alike.class.DependsOnPods() {
				q.retries = append(q.retries, &alikePods{alike.class, alike.places[i:]})
			}
			break
		}
		for _, victim := range choice.Victims {
			q.evict(victim)
		}
		q.sim.Place(pod.Pod, choice.Node)
		q.demand.Pods[at].Victims, q.scheduled = choice.Victims, append(q.scheduled, scheduledPod{at, choice.Node.Name()})
	}
}

func (q *schedulerQueue) evict(victim *corev1.Pod) {
	q.sim.RemovePod(victim)
	q.victims = append(q.victims, victim)
	successor, claims, returns := q.workloads.AfterPreemption(victim)
	if !returns {
		return
	}
	// A successor that was planned for a resize is needed sooner now.
	at, planned := q.successors[victim]
	if planned {
		q.demand.Pods[at] = successor
	} else {
		at, q.demand.Pods = len(q.demand.Pods), append(q.demand.Pods, successor)
	}
	q.sim.AddClaims(claims.Volumes, claims.Devices)
	q.claims.Volumes, q.claims.Devices = append(q.claims.Volumes, claims.Volumes...), append(q.claims.Devices, claims.Devices...)
	q.enqueue(at)
}

// victimsOf is empty for a pod that found its place elsewhere after all.
func victimsOf(placed provision.Placement) []string {
	if placed.Pod.Nominated != placed.Slot.Node.Name() {
		return nil
	}
	names := make([]string, len(placed.Pod.Victims))
	for i, victim := range placed.Pod.Victims {
		names[i] = keyOf(victim)
	}
	slices.Sort(names)
	return names
}

// preemptionNote is what an explanation adds about a pod that preempts or is preempted.
func (d *decision) preemptionNote(key string) string {
	for _, placed := range d.grown.Placed {
		switch victims := victimsOf(placed); {
		case len(victims) > 0 && keyOf(placed.Pod.Pod) == key:
			return " The scheduler will make that room by preempting " + strings.Join(victims, ", ") + "."
		case slices.Contains(victims, key):
			return " It is about to be preempted from " + placed.Pod.Nominated + " by " + keyOf(placed.Pod.Pod) + "."
		}
	}
	return ""
}
