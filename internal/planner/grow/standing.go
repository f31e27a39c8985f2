package grow

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/plan"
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

// recall returns a slot for each arriving node, and where the last plan put the pods.
func (g *growth) recall() ([]*slot, layout) {
	var slots []*slot
	l := layout{}
	for i := range g.Assessment.Groups {
		group := &g.Assessment.Groups[i]
		first := len(slots)
		for a := range group.Arriving {
			slots = append(slots, &slot{state: plan.NodeArriving, group: group.ID, arrival: &group.Arriving[a]})
		}
		if layouts := g.memory.Layouts[group.ID]; len(layouts) > 0 {
			g.recallGroup(group, layouts, slots[first:], l)
		}
	}
	return slots, l
}

// recallGroup matches layouts to nodes by name where it can. Of the rest, the
// last go to nodes still on their way, and any before them to the youngest members.
func (g *growth) recallGroup(group *nodegroups.Group, layouts []Layout, arriving []*slot, l layout) {
	apply := func(saved Layout, s *slot) {
		s.known = true
		if s.arrival != nil {
			g.assumeZone(s, saved.Zone)
		}
		g.landedNow = g.landedNow || s.state == plan.NodePresent && !saved.Usable
		for fingerprint, count := range saved.Pods {
			if count > 0 {
				l.add(fingerprint, s, count)
			}
		}
	}
	members := g.usableMembers(group)
	byName := map[string]*slot{}
	for _, s := range members {
		byName[s.node.Name()] = s
	}
	for _, s := range arriving {
		byName[s.arrival.Node.Name] = s
	}
	var nameless []Layout
	for _, saved := range layouts {
		if s := byName[saved.Node]; s != nil {
			apply(saved, s)
		} else if saved.Node == "" {
			nameless = append(nameless, slices.Repeat([]Layout{saved}, min(max(saved.Times, 0), len(byName)+1))...)
		} else {
			g.nodesLost = true
		}
	}

	takers := slices.DeleteFunc(slices.Clone(arriving), func(s *slot) bool { return s.known })
	young := slices.DeleteFunc(members, func(s *slot) bool {
		return s.known || g.State.Now.Sub(s.node.Object().CreationTimestamp.Time) > youngNode
	})
	landed := min(len(young), max(0, len(nameless)-len(takers)))
	takers = append(young[:landed], takers...)
	g.nodesLost = g.nodesLost || len(nameless) > len(takers) || len(nameless) > 0 && group.Backoff != nil
	for i, s := range takers[:min(len(takers), len(nameless))] {
		apply(nameless[i], s)
	}
}

// usableMembers returns the slots of a group's ready nodes, youngest first.
func (g *growth) usableMembers(group *nodegroups.Group) []*slot {
	var slots []*slot
	for _, member := range group.Members {
		if node := g.sim.Node(member.Name); node != nil && g.Assessment.StateOf(member.Name) == nodegroups.NodeReady {
			slots = append(slots, g.presentSlot(node))
		}
	}
	slices.SortStableFunc(slots, func(a, b *slot) int {
		return b.node.Object().CreationTimestamp.Compare(a.node.Object().CreationTimestamp.Time)
	})
	return slots
}

// holdWhileSettling orders nothing more for pods that an order already covers,
// in two cases. While its nodes are landing, the scheduler fills them its own
// way, and what it leaves over is known only when it is done. And while all are
// on their way, pods with spread or affinity rules may fit only in the order in
// which they were first placed, which is not remembered.
func (g *growth) holdWhileSettling(arriving []*slot) {
	if g.landedNow {
		g.memory.LandedAt = g.State.Now
	}
	binding := slices.ContainsFunc(g.placed, func(p placement) bool { return p.pod.Origin == plan.OriginPending })
	landing := g.landedWithin(settleTime) && (binding || len(arriving) > 0)
	if g.nodesLost || !landing && len(arriving) == 0 {
		return
	}
	demand := map[string]int{}
	for _, b := range g.batches {
		demand[b.fingerprint] += len(b.pods)
	}
	for _, b := range g.batches {
		// A climb adds forecast pods as fast as earlier ones are bound, so their count
		// does not show that an order covers them. Holding them would cost a boot.
		held := b.class.DependsOnPods()
		if landing {
			held = b.urgency != forecast
		}
		if held && b.withheld == nil && demand[b.fingerprint] <= g.memory.Covered[b.fingerprint] {
			b.withheld = &plan.Reason{Check: plan.CheckSettling, Message: "nodes ordered for it are still joining; it is planned again once the scheduler has filled them"}
		}
	}
}

func (g *growth) landedWithin(window time.Duration) bool {
	since := g.State.Now.Sub(g.memory.LandedAt)
	return since >= 0 && since < window
}

// toppingUp says whether the wants are what the scheduler left over of an order that has just landed.
func (g *growth) toppingUp(wants []want) bool {
	return g.landedWithin(topUpTime) && !slices.ContainsFunc(wants, func(w want) bool { return g.memory.Covered[w.batch.fingerprint] == 0 })
}

func (g *growth) recentFailures(group *nodegroups.Group) int {
	return max(0, group.Failures-g.memory.Forgiven[group.ID])
}

// remember returns the memory that follows from the final round.
func (g *growth) remember(r *round, gambles map[string][]*batch) Memory {
	m := Memory{Layouts: g.layoutsOf(r), ZoneAttempts: g.liveZoneAttempts()}
	if g.landedWithin(topUpTime) {
		m.LandedAt = g.memory.LandedAt
	}
	waiting := len(r.placed) > 0
	for _, b := range g.batches[:min(len(g.batches), maxRemembered)] {
		covered := b.next
		if b.withheld != nil && b.withheld.Check == plan.CheckSettling {
			covered = len(b.pods)
		}
		if covered > 0 && (len(r.slots) > 0 || g.landedWithin(topUpTime)) {
			put(&m.Covered, b.fingerprint, m.Covered[b.fingerprint]+covered)
		}
		waiting = waiting || b.left() > 0 && b.awaitsGroup
	}
	for _, group := range g.Assessment.Groups {
		forgiven := group.Failures
		if waiting {
			forgiven = min(forgiven, g.memory.Forgiven[group.ID])
		}
		if forgiven > 0 {
			put(&m.Forgiven, group.ID, forgiven)
		}
	}
	for group, batches := range gambles {
		for _, b := range batches[:min(len(batches), maxRemembered/len(gambles))] {
			put(&m.Gambles, group, append(m.Gambles[group], b.lastPodKey()))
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

func (g *growth) liveZoneAttempts() map[string]Attempts {
	var live map[string]Attempts
	for _, b := range g.batches {
		if attempts, ok := g.memory.ZoneAttempts[b.lastPodKey()]; ok && g.State.Now.Sub(attempts.Last) < zoneRetry {
			put(&live, b.lastPodKey(), attempts)
		}
	}
	return live
}

// layoutsOf keeps every future node's pods, and those on present nodes that the scheduler will not bind at once.
func (g *growth) layoutsOf(r *round) map[string][]Layout {
	pods, slots := map[*slot]map[string]int{}, slices.Clone(r.slots)
	kept := slices.DeleteFunc(slices.Clone(g.placed), func(p placement) bool { return p.batch.urgency != forecast })
	for _, p := range append(kept, r.placed...) {
		if pods[p.slot] == nil {
			pods[p.slot] = map[string]int{}
			if p.slot.state == plan.NodePresent && p.slot.group != "" {
				slots = append(slots, p.slot)
			}
		}
		pods[p.slot][p.batch.fingerprint]++
	}
	var layouts map[string][]Layout
	entries := 0
	for _, s := range slots {
		next := Layout{Times: 1, Usable: s.state == plan.NodePresent, Pods: pods[s]}
		if next.Usable || s.arrival != nil && s.arrival.Stage != nodegroups.StageOrdered {
			next.Node = s.node.Name()
		} else {
			next.Zone = s.node.Object().Labels[corev1.LabelTopologyZone]
		}
		list := layouts[s.group]
		if last := len(list) - 1; last >= 0 && next.Node == "" && list[last].Node == "" && list[last].Zone == next.Zone && maps.Equal(list[last].Pods, next.Pods) {
			list[last].Times++
		} else if entries += 1 + len(next.Pods); entries <= maxRemembered {
			put(&layouts, s.group, append(list, next))
		}
	}
	return layouts
}

// lastPodKey names the pod that waits longest for a node, as NAMESPACE/NAME.
func (b *batch) lastPodKey() string { return podKey(b.pods[len(b.pods)-1].Pod) }

func podKey(pod *corev1.Pod) string { return pod.Namespace + "/" + pod.Name }
