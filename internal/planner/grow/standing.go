package grow

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/internal/planner/provision"
	"github.com/tandem/tandem/nodegroups"
)

const (
	// settleTime is how long after a node lands the scheduler is given to bind
	// pods its own way, before what is left over is ordered for again.
	settleTime = 20 * time.Second
	// topUpTime is how long after that an order counts as a top-up.
	topUpTime = time.Minute
	// youngNode is the age up to which a member may be the node that an order brought.
	youngNode = 5 * time.Minute
	// zoneRetry is when a pod that got the wrong zones is tried again.
	zoneRetry = time.Hour
	// maxRemembered bounds the entries of all layouts together, and of each map.
	maxRemembered = 20000
)

// history is the memory, as one plan's provision.History.
type history struct {
	Input
	memory   Memory
	arriving []*provision.Slot
	// assigned is by class key.
	assigned map[string][]provision.Assignment
	// landedNow and nodesLost say what became of the nodes that the last plan counted on.
	landedNow, nodesLost bool
	keys                 map[*provision.Batch]string
}

// recall makes a slot for each arriving node, and finds where the last plan put the pods.
func (g *growth) recall(memory Memory) *history {
	h := &history{Input: g.Input, memory: memory, assigned: map[string][]provision.Assignment{}, keys: map[*provision.Batch]string{}}
	for i := range h.Assessment.Groups {
		group := &h.Assessment.Groups[i]
		first := len(h.arriving)
		for a := range group.Arriving {
			h.arriving = append(h.arriving, &provision.Slot{State: plan.NodeArriving, Group: group.ID, Arrival: &group.Arriving[a]})
		}
		if layouts := memory.Layouts[group.ID]; len(layouts) > 0 {
			h.recallGroup(group, layouts, h.arriving[first:])
		}
	}
	return h
}

// recallGroup matches layouts to nodes by name where it can. Of the rest, the
// last go to nodes still on their way, and any before them to the youngest members.
func (h *history) recallGroup(group *nodegroups.Group, layouts []Layout, arriving []*provision.Slot) {
	apply := func(saved Layout, s *provision.Slot) {
		s.Known = true
		if s.Arrival != nil {
			s.AssumeZone(group.Templates, saved.Zone)
		}
		h.landedNow = h.landedNow || s.State == plan.NodePresent && !saved.Usable
		for key, count := range saved.Pods {
			if count > 0 {
				h.assigned[key] = append(h.assigned[key], provision.Assignment{Slot: s, Count: count})
			}
		}
	}
	members := h.usableMembers(group)
	byName := map[string]*provision.Slot{}
	for _, s := range members {
		byName[s.Node.Name()] = s
	}
	for _, s := range arriving {
		byName[s.Arrival.Node.Name] = s
	}
	var nameless []Layout
	for _, saved := range layouts {
		if s := byName[saved.Node]; s != nil {
			apply(saved, s)
		} else if saved.Node == "" {
			nameless = append(nameless, slices.Repeat([]Layout{saved}, min(max(saved.Times, 0), len(byName)+1))...)
		} else {
			h.nodesLost = true
		}
	}

	takers := slices.DeleteFunc(slices.Clone(arriving), func(s *provision.Slot) bool { return s.Known })
	young := slices.DeleteFunc(members, func(s *provision.Slot) bool {
		return s.Known || h.State.Now.Sub(s.Node.Object().CreationTimestamp.Time) > youngNode
	})
	landed := min(len(young), max(0, len(nameless)-len(takers)))
	takers = append(young[:landed], takers...)
	h.nodesLost = h.nodesLost || len(nameless) > len(takers) || len(nameless) > 0 && group.Backoff != nil
	for i, s := range takers[:min(len(takers), len(nameless))] {
		apply(nameless[i], s)
	}
}

// usableMembers returns the slots of a group's ready nodes, youngest first.
func (h *history) usableMembers(group *nodegroups.Group) []*provision.Slot {
	var slots []*provision.Slot
	for _, member := range group.Members {
		if node := h.Provisioner.Simulator.Node(member.Name); node != nil && h.Assessment.StateOf(member.Name) == nodegroups.NodeReady {
			slots = append(slots, &provision.Slot{State: plan.NodePresent, Group: group.ID, Node: node})
		}
	}
	slices.SortStableFunc(slots, func(a, b *provision.Slot) int {
		return b.Node.Object().CreationTimestamp.Compare(a.Node.Object().CreationTimestamp.Time)
	})
	return slots
}

func (h *history) Assigned(batches []*provision.Batch) provision.Assignments {
	assigned := provision.Assignments{}
	for _, b := range batches {
		h.keys[b] = b.Class.Fingerprint() //nolint:staticcheck // Saved memory names classes so.
		assigned[b] = slices.Clone(h.assigned[h.keys[b]])
	}
	return assigned
}

// Hold orders nothing more for pods that an order already covers,
// in two cases. While its nodes are landing, the scheduler fills them its own
// way, and what it leaves over is known only when it is done. And while all are
// on their way, pods with spread or affinity rules may fit only in the order in
// which they were first placed, which is not remembered.
func (h *history) Hold(batches []*provision.Batch, placed []provision.Placement) {
	if h.landedNow {
		h.memory.LandedAt = h.State.Now
	}
	binding := slices.ContainsFunc(placed, func(p provision.Placement) bool { return p.Pod.Exists })
	landing := h.landedWithin(settleTime) && (binding || len(h.arriving) > 0)
	if h.nodesLost || !landing && len(h.arriving) == 0 {
		return
	}
	pods := map[string]int{}
	for _, b := range batches {
		pods[h.keys[b]] += len(b.Pods)
	}
	for _, b := range batches {
		// A climb adds forecast pods as fast as earlier ones are bound, so their count
		// does not show that an order covers them. Holding them would cost a boot.
		held := b.Class.DependsOnPods()
		if landing {
			held = b.Urgency != demand.Expected
		}
		if held && !b.TimedOut && pods[h.keys[b]] <= h.memory.Covered[h.keys[b]] {
			b.Held = &plan.Reason{Check: plan.CheckSettling, Message: "nodes ordered for it are still joining; it is planned again once the scheduler has filled them"}
		}
	}
}

func (h *history) landedWithin(window time.Duration) bool {
	since := h.State.Now.Sub(h.memory.LandedAt)
	return since >= 0 && since < window
}

func (h *history) TopUp(b *provision.Batch) bool {
	return h.landedWithin(topUpTime) && h.memory.Covered[h.keys[b]] > 0
}

func (h *history) Failures(group *provision.Group) int {
	return max(0, h.Assessment.Group(group.ID).Failures-h.memory.Forgiven[group.ID])
}

// ZonesExhausted gives up on a group after as many orders for the same pod as it has zones.
func (h *history) ZonesExhausted(b *provision.Batch, group *provision.Group) bool {
	return len(group.Templates) > 1 && h.memory.ZoneAttempts[lastPodKey(b)].Count >= len(group.Templates)
}

// remember returns the memory that follows from a result.
func (h *history) remember(r Result) Memory {
	m := Memory{Layouts: h.layoutsOf(r), ZoneAttempts: h.liveZoneAttempts(r.Batches)}
	if h.landedWithin(topUpTime) {
		m.LandedAt = h.memory.LandedAt
	}
	waiting := slices.ContainsFunc(r.Placed, func(p provision.Placement) bool { return p.Waits })
	for _, b := range r.Batches[:min(len(r.Batches), maxRemembered)] {
		covered := b.Placed
		if b.Held != nil {
			covered = len(b.Pods)
		}
		if covered > 0 && (len(r.Nodes) > 0 || h.landedWithin(topUpTime)) {
			put(&m.Covered, h.keys[b], m.Covered[h.keys[b]]+covered)
		}
		waiting = waiting || slices.ContainsFunc(r.Refused[b], func(refusal provision.Refusal) bool {
			return len(refusal.Plugins) == 0 && h.Assessment.Group(refusal.Group.ID).Backoff != nil
		})
	}
	for _, group := range h.Assessment.Groups {
		forgiven := group.Failures
		if waiting {
			forgiven = min(forgiven, h.memory.Forgiven[group.ID])
		}
		if forgiven > 0 {
			put(&m.Forgiven, group.ID, forgiven)
		}
	}
	for group, batches := range r.AtRisk {
		for _, b := range batches[:min(len(batches), maxRemembered/len(r.AtRisk))] {
			put(&m.Gambles, group, append(m.Gambles[group], lastPodKey(b)))
		}
	}
	return m
}

func put[V int | []string | []Layout | Attempts](m *map[string]V, key string, value V) {
	if *m == nil {
		*m = map[string]V{}
	}
	(*m)[key] = value
}

func (h *history) liveZoneAttempts(batches []*provision.Batch) map[string]Attempts {
	var live map[string]Attempts
	for _, b := range batches {
		if attempts, ok := h.memory.ZoneAttempts[lastPodKey(b)]; ok && h.State.Now.Sub(attempts.Last) < zoneRetry {
			put(&live, lastPodKey(b), attempts)
		}
	}
	return live
}

// layoutsOf keeps every future node's pods, and those on present nodes that the scheduler will not bind at once.
func (h *history) layoutsOf(r Result) map[string][]Layout {
	pods, slots := map[*provision.Slot]map[string]int{}, slices.Clone(r.Nodes)
	for _, p := range r.Placed {
		if !p.Waits && p.Batch.Urgency != demand.Expected {
			continue
		}
		if pods[p.Slot] == nil {
			pods[p.Slot] = map[string]int{}
			if p.Slot.State == plan.NodePresent && p.Slot.Group != "" {
				slots = append(slots, p.Slot)
			}
		}
		pods[p.Slot][h.keys[p.Batch]]++
	}
	var layouts map[string][]Layout
	entries := 0
	for _, s := range slots {
		next := Layout{Times: 1, Usable: s.State == plan.NodePresent, Pods: pods[s]}
		if next.Usable || s.Arrival != nil && s.Arrival.Stage != nodegroups.StageOrdered {
			next.Node = s.Node.Name()
		} else {
			next.Zone = s.Node.Object().Labels[corev1.LabelTopologyZone]
		}
		list := layouts[s.Group]
		if last := len(list) - 1; last >= 0 && next.Node == "" && list[last].Node == "" && list[last].Zone == next.Zone && maps.Equal(list[last].Pods, next.Pods) {
			list[last].Times++
		} else if entries += 1 + len(next.Pods); entries <= maxRemembered {
			put(&layouts, s.Group, append(list, next))
		}
	}
	return layouts
}
