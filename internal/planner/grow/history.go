package grow

import (
	"maps"
	"slices"
	"time"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/internal/planner/operation"
	"github.com/tandem/tandem/internal/planner/provision"
	"github.com/tandem/tandem/nodegroups"
)

// history tells a search what the open orders are for.
type history struct {
	Input
	memory Memory
	now    time.Time
	keys   classKeys

	orders []*order
	// arriving has a slot for each arriving node, and planned the pods that memory has for each slot.
	arriving []*provision.Slot
	planned  tally[*provision.Slot]
	// dealt is how those pods fall to today's batches.
	dealt map[*provision.Batch][]portion[*provision.Slot]
	// orderedAs has the node of an order that each slot stands for.
	orderedAs map[*provision.Slot]*orderedNode
	// covering has the orders that each batch's remaining pods are for.
	covering map[*provision.Batch][]portion[*order]

	// usable holds the orders' usable nodes and the replacements' hosts, by name.
	usable map[string]*orderedNode
	hosts  []*orderedNode
	// trials counts the templates tried to explain orders.
	trials int

	bans   []Ban
	unused map[string]Unused
}

func recall(in Input, memory Memory) *history {
	h := &history{Input: in, memory: memory, now: in.State.Now, keys: classKeys{}, orderedAs: map[*provision.Slot]*orderedNode{}}
	h.orders = followOrders(in.Operations, in.Assessment, h.now)
	h.bans = h.recallBans()
	h.unused = h.followUnused()
	slots := map[*nodegroups.Arrival]*provision.Slot{}
	for i := range in.Assessment.Groups {
		group := &in.Assessment.Groups[i]
		for a := range group.Arriving {
			slot := &provision.Slot{State: plan.NodeArriving, Group: group.ID, Arrival: &group.Arriving[a]}
			h.arriving, slots[slot.Arrival] = append(h.arriving, slot), slot
		}
	}
	for _, o := range h.orders {
		for _, node := range o.nodes {
			slot := slots[node.arrival]
			if slot == nil {
				slot = h.presentSlot(node.Name)
				put(&h.usable, node.Name, node)
			} else {
				slot.Known = node.planned
				slot.AssumeZone(h.Assessment.Group(slot.Group).Templates, node.Zone)
			}
			h.orderedAs[slot] = node
			h.planned.add(slot, h.awaitedOn(o, node))
		}
	}
	h.recallHosts()
	for _, name := range slices.Sorted(maps.Keys(memory.Kept)) {
		if in.Assessment.StateOf(name) == nodegroups.NodeReady && h.usable[name] == nil {
			h.planned.add(h.presentSlot(name), memory.Kept[name])
		}
	}
	return h
}

// awaitedOn returns the pods that a node still waits for. An order with a parent keeps
// its first counts, since its pods join the demand only bit by bit.
func (h *history) awaitedOn(o *order, node *orderedNode) map[string]int {
	if h.hasParent(o) && node.Name != "" {
		return lessBound(node.Classes, h.Index.PodsOn(node.Name))
	}
	return node.Classes
}

func (h *history) hasParent(o *order) bool {
	if o.Parent == "" {
		return false
	}
	_, open := h.Operations.Get(o.Parent)
	return open
}

// nodeAt returns the node of an order that a slot of the search stands for, or nil.
func (h *history) nodeAt(slot *provision.Slot) *orderedNode {
	if slot.State == plan.NodePresent {
		return h.usable[slot.Node.Name()]
	}
	return h.orderedAs[slot]
}

func (h *history) presentSlot(name string) *provision.Slot {
	return &provision.Slot{State: plan.NodePresent, Group: h.Assessment.GroupOf(name), Node: h.Provisioner.Simulator.Node(name)}
}

func (h *history) Assigned(batches []*provision.Batch) provision.Assignments {
	assigned := provision.Assignments{}
	h.dealt = h.planned.deal(batches, h.keys)
	for b, portions := range h.dealt {
		var admissible func(string) int
		for _, p := range portions {
			if node := h.orderedAs[p.holder]; node != nil && node.arrival == nil && node.Reservation != "" {
				if admissible == nil {
					admissible = h.admissible(b)
				}
				p.count = min(p.count, admissible(node.Reservation))
			}
			if p.count > 0 && (p.holder.Node != nil || p.holder.Arrival != nil) {
				assigned.Add(b, p.holder, p.count)
			}
		}
	}
	return assigned
}

// Hold orders nothing more for pods that orders already cover, in two cases. While
// their nodes are landing, the scheduler fills them its own way, and what it leaves over
// is known only when it is done. And while they are on their way, pods with spread or
// affinity rules may fit only in the sequence of their first plan, which is not remembered.
func (h *history) Hold(batches []*provision.Batch, placed []provision.Placement) {
	h.checkFit(batches)
	for _, b := range batches {
		if ban := h.banOn(b.Pods[0]); ban != nil {
			b.Held = new(ban.reason())
		}
	}
	h.holdBuffers(batches, placed)
	var covered tally[*order]
	for _, o := range h.orders {
		if !o.lost {
			covered.add(o, o.Classes)
		}
	}
	h.covering = covered.deal(batches, h.keys)
	landing := h.landing(slices.ContainsFunc(placed, func(p provision.Placement) bool { return p.Pod.Exists }))
	for b, portions := range h.covering {
		count, lands, awaited := 0, false, false
		for _, p := range portions {
			count, lands = count+p.count, lands || landing[p.holder]
			awaited = awaited || b.Class.DependsOnPods() && p.holder.awaitsNodeFor(h.keys.of(b))
		}
		// A rise adds forecast pods as fast as earlier ones are bound, so their count
		// does not show that an order covers them. Holding them would cost a boot.
		if lands {
			awaited = b.Urgency != demand.Expected
		}
		if awaited && b.Held == nil && b.Left() > 0 && b.Left() <= count {
			b.Held = &plan.Reason{Check: plan.CheckSettling, Message: "nodes ordered for it are still joining; it is planned again once the scheduler has filled them"}
		}
	}
}

// holdBuffers orders nothing for a buffer that may lack its room only because of where this plan has put a drain's pods.
func (h *history) holdBuffers(batches []*provision.Batch, placed []provision.Placement) {
	if len(h.Operations.Of(operation.Drain)) == 0 {
		return
	}
	moving := 0
	for _, p := range placed {
		if p.Pod.Urgency == demand.Needed && p.Slot.State == plan.NodePresent && !p.Waits && p.Pod.Gang == "" {
			moving++
		}
	}
	for _, b := range batches {
		if b.Urgency == demand.Spare && b.Held == nil && b.Left() > 0 && b.Left() <= moving {
			b.Held = &plan.Reason{Check: plan.CheckSettling, Message: "a drain's pods are still moving; it is planned again once the scheduler has bound them"}
		}
	}
}

// landing finds the orders whose nodes the scheduler is filling. Those that began
// together land as one, since it takes no notice of which pod was meant for which group.
func (h *history) landing(binding bool) map[*order]bool {
	landed, more := map[int64]bool{}, map[int64]bool{}
	for _, o := range h.orders {
		began := o.Began.UnixNano()
		landed[began] = landed[began] || h.now.Sub(o.LandedAt).Abs() < settleTime
		more[began] = more[began] || binding || o.hasArriving()
	}
	landing := map[*order]bool{}
	for _, o := range h.orders {
		landing[o] = landed[o.Began.UnixNano()] && more[o.Began.UnixNano()]
	}
	return landing
}

// awaitsNodeFor lets no straggler hold back pods that it was never meant for.
func (o *order) awaitsNodeFor(class string) bool {
	return slices.ContainsFunc(o.nodes, func(node *orderedNode) bool {
		return node.arrival != nil && (o.LandedAt.IsZero() || node.Classes[class] > 0)
	})
}

func (h *history) TopUp(b *provision.Batch) bool {
	return slices.ContainsFunc(h.covering[b], func(p portion[*order]) bool { return h.now.Sub(p.holder.LandedAt).Abs() < topUpTime })
}

func (h *history) Failures(group *provision.Group) int {
	return max(0, h.Assessment.Group(group.ID).Failures-h.memory.FailureBaseline[group.ID])
}

// ZonesExhausted gives up on a group after as many orders for the same pod as the group has zones.
func (h *history) ZonesExhausted(b *provision.Batch, group *provision.Group) bool {
	return len(group.Templates) > 1 && h.memory.ZoneAttempts[lastPodKey(b)].Count >= len(group.Templates)
}
