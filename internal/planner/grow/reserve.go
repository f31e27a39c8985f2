package grow

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/internal/planner/provision"
	"github.com/tandem/tandem/nodegroups"
)

const (
	// startingReservation is how long a registered node stays reserved without becoming usable.
	// A usable one stays so for settleTime, or for stepReservation if its order is a step of another operation.
	startingReservation, stepReservation = 5 * time.Minute, 10 * time.Minute
	// daemonWait is how long a usable node's pods wait for its DaemonSet pods.
	daemonWait = 5 * time.Second
	// maxTolerations bounds those that one pod gathers over failed orders, since none can be taken back.
	maxTolerations = 16
)

// reserving is one reservation while it is being worked out.
type reserving struct {
	plan.Reservation
	node *orderedNode
	// order is nil for a replacement's host.
	order *order
	// lowest is the least priority among its pods, if any is planned.
	lowest *int32
}

// reserve names a reservation for each node that Tandem has ordered, and says which pods it admits.
func (h *history) reserve(result Result) (reservations []plan.Reservation) {
	var all []*reserving
	byNode, live := map[*orderedNode]*reserving{}, map[string]bool{}
	for _, o := range h.orders {
		parent, _ := h.Operations.Get(o.Parent)
		fresh := o.Resize.Add > 0 && !parent.Unsteered && !slices.ContainsFunc(o.nodes, func(n *orderedNode) bool { return n.Name != "" || n.Reservation != "" })
		for i, node := range o.nodes {
			if fresh {
				node.Reservation = fmt.Sprintf("%s.%d", o.ID, i+1)
			}
			if node.rebook(); node.Reservation != "" {
				r := &reserving{plan.Reservation{Name: node.Reservation, Order: string(o.ID), NodeGroup: o.Group, Node: node.Name, Booked: node.booked()}, node, o, nil}
				all, byNode[node], live[r.Name] = append(all, r), r, true
			}
		}
	}
	for _, r := range h.hostReservations() {
		all, byNode[r.node], live[r.Name] = append(all, r), r, true
	}
	if len(all) == 0 {
		return nil
	}
	placed := map[*provision.Batch][]provision.Placement{}
	for _, p := range result.Placed {
		placed[p.Batch] = append(placed[p.Batch], p)
	}
	for _, b := range result.Batches {
		// A buffer's room is for any pod.
		if b.Urgency != demand.Spare {
			h.admit(b, placed[b], byNode, live)
		}
	}
	rivals, daemons := h.rivals(result.Batches, placed), newDaemons(h)
	for _, r := range all {
		if r.Present {
			r.Expected = max(0, total(lessBound(r.node.Classes, h.Index.PodsOn(r.Node)))-len(r.Pods))
		} else if h.hasParent(r.order) {
			r.Expected = max(0, total(h.awaitedOn(r.order, r.node))-len(r.Pods))
		}
		r.Until, r.Leaving = h.reservedUntil(r), r.Present && len(r.node.Classes) == 0
		empty := len(r.Pods)+r.Expected == 0 && !r.Leaving
		if r.Node != "" && (empty || !h.now.Before(r.Until) || rivals.outrank(r)) {
			r.node.Reservation = ""
		} else if !empty {
			slices.Sort(r.Pods)
			r.DaemonSets, r.Starting = daemons.awaitedBy(r)
			reservations = append(reservations, r.Reservation)
		}
	}
	return reservations
}

func total(counts map[string]int) (n int) {
	for _, count := range counts {
		n += count
	}
	return n
}

func (h *history) reservedUntil(r *reserving) time.Time {
	switch node := r.node; {
	case node.Name == "":
		return time.Time{}
	case r.Present:
		return node.UsableAt.Add(hostReservation).UTC()
	case node.arrival != nil:
		// A node's age goes by the API server's clock, which may be ahead.
		age := max(0, h.now.Sub(node.arrival.Node.CreationTimestamp.Time))
		return h.now.Add(startingReservation - age).UTC()
	case node.booked():
		return node.bookedUntil.UTC()
	case h.hasParent(r.order):
		return node.UsableAt.Add(stepReservation).UTC()
	default:
		return node.UsableAt.Add(settleTime).UTC()
	}
}

// admit shares a batch's pods among the reservations that have places for it. The pods are
// alike, so each keeps the place that it was admitted to, whichever this plan gave it.
func (h *history) admit(b *provision.Batch, placed []provision.Placement, byNode map[*orderedNode]*reserving, live map[string]bool) {
	places := map[string]int{}
	var reservations []*reserving
	var candidates []*corev1.Pod
	expected, priority := 0, corehelpers.PodPriority(b.Pods[0].Pod)
	for _, p := range placed {
		r := byNode[h.nodeAt(p.Slot)]
		if r == nil {
			continue
		}
		if places[r.Name]++; places[r.Name] == 1 {
			reservations = append(reservations, r)
		}
		if r.lowest == nil || priority < *r.lowest {
			r.lowest = &priority
		}
		if p.Pod.Exists {
			candidates = append(candidates, p.Pod.Pod)
		} else {
			expected++
		}
	}
	holders, admitted := map[string][]string{}, map[*corev1.Pod]bool{}
	for _, pod := range b.Pods {
		if at := slices.IndexFunc(h.Tolerated[pod.UID], func(name string) bool { return places[name] > 0 }); pod.Exists && at >= 0 {
			name := h.Tolerated[pod.UID][at]
			holders[name], places[name], admitted[pod.Pod] = append(holders[name], podKey(pod.Pod)), places[name]-1, true
		}
	}
	candidates = slices.DeleteFunc(candidates, func(pod *corev1.Pod) bool { return admitted[pod] || len(h.Tolerated[pod.UID]) >= maxTolerations })
	for _, r := range reservations {
		r.Pods = append(r.Pods, holders[r.Name]...)
		for ; places[r.Name] > 0 && len(candidates) > 0; places[r.Name]-- {
			// A pod that has a place of its own takes a gap on a usable node once that is opened to all.
			if pod := candidates[0]; r.node.UsableAt.IsZero() || r.Booked || !h.holdsAny(pod, live) {
				r.Pods = append(r.Pods, podKey(pod))
			}
			candidates = candidates[1:]
		}
		waits := min(places[r.Name], expected)
		r.Expected, expected = r.Expected+waits, expected-waits
	}
}

func (h *history) holdsAny(pod *corev1.Pod, reservations map[string]bool) bool {
	return slices.ContainsFunc(h.Tolerated[pod.UID], func(name string) bool { return reservations[name] })
}

// admissible returns a function that bounds how many of a batch's pods a usable, reserved node still takes.
// Its remembered count includes pods that have been bound since, whose room is gone.
func (h *history) admissible(b *provision.Batch) func(reservation string) int {
	holding, free := map[string]int{}, 0
	for _, pod := range b.Pods {
		if len(h.Tolerated[pod.UID]) == 0 {
			free++
		}
		for _, name := range h.Tolerated[pod.UID] {
			holding[name]++
		}
	}
	return func(reservation string) int { return holding[reservation] + free }
}

// higherPriorityPods finds the pending pods that must not wait behind a reservation.
type higherPriorityPods struct {
	*history
	// waiting has, for each batch with pending pods that no usable node has room for, where those go. Nil is nowhere.
	waiting map[*provision.Batch]map[*orderedNode]bool
	fits    map[rivalGroup]bool
}

type rivalGroup struct {
	batch       *provision.Batch
	group, zone string
}

func (h *history) rivals(batches []*provision.Batch, placed map[*provision.Batch][]provision.Placement) higherPriorityPods {
	r := higherPriorityPods{h, map[*provision.Batch]map[*orderedNode]bool{}, map[rivalGroup]bool{}}
	for _, b := range batches {
		var nodes map[*orderedNode]bool
		for _, p := range placed[b] {
			if p.Pod.Exists && p.Slot.State != plan.NodePresent {
				put(&nodes, h.nodeAt(p.Slot), true)
			}
		}
		if b.Left() > 0 && b.Pods[b.Placed].Exists {
			put(&nodes, nil, true)
		}
		if len(nodes) > 0 {
			r.waiting[b] = nodes
		}
	}
	return r
}

// outrank reports whether a pod of higher priority than one of the reservation's could run on its node, and waits for another.
func (v higherPriorityPods) outrank(r *reserving) bool {
	for b, nodes := range v.waiting {
		pod := b.Pods[0].Pod
		if r.lowest == nil || corehelpers.PodPriority(pod) <= *r.lowest || len(nodes) == 1 && nodes[r.node] {
			continue
		}
		key := rivalGroup{b, r.NodeGroup, r.node.Zone}
		if _, known := v.fits[key]; !known {
			v.fits[key] = v.fitsTemplate(pod, key.group, key.zone)
		}
		if v.fits[key] {
			return true
		}
	}
	return false
}

// daemons knows the DaemonSets that a reservation's taint would shut out.
type daemons struct {
	*history
	inCluster bool
	byGroup   map[string][]string
}

func newDaemons(h *history) daemons {
	d := daemons{history: h, byGroup: map[string][]string{}}
	for _, set := range h.State.DaemonSets {
		d.inCluster = d.inCluster || isShutOut(&set.Spec.Template.Spec)
	}
	return d
}

func isShutOut(spec *corev1.PodSpec) bool {
	return !slices.ContainsFunc(spec.Tolerations, func(t corev1.Toleration) bool {
		return t.Operator == corev1.TolerationOpExists && (t.Key == "" || t.Key == cluster.ReservedTaint) && (t.Effect == "" || t.Effect == corev1.TaintEffectNoSchedule)
	})
}

func (d daemons) awaitedBy(r *reserving) (sets []string, starting bool) {
	if usable := r.node.UsableAt; !d.inCluster || r.Present || !usable.IsZero() && d.now.Sub(usable) >= daemonWait {
		return nil, false
	}
	sets, known := d.byGroup[r.NodeGroup]
	if group := d.Assessment.Group(r.NodeGroup); !known && group != nil && len(group.Templates) > 0 {
		for _, pod := range group.Templates[0].Pods {
			if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && owner.Kind == cluster.KindDaemonSet && isShutOut(&pod.Spec) {
				sets = append(sets, pod.Namespace+"/"+owner.Name)
			}
		}
		d.byGroup[r.NodeGroup] = sets
	}
	return sets, r.node.arrival != nil && r.node.arrival.Stage == nodegroups.StageStarting
}
