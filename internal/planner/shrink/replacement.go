package shrink

import (
	"maps"
	"slices"
	"strings"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/operation"
	"github.com/tandem/tandem/internal/planner/provision"
	"github.com/tandem/tandem/internal/words"
)

// replacement is a set of nodes that go together, and the new ones that they need first.
type replacement struct {
	old unit
	// added is empty once the nodes have been ordered, and id is set. ordered says that there were some.
	added   provision.Result
	id      operation.ID
	ordered bool
	purpose operation.Purpose
	saving  float64
	message string
}

// gather joins into one replacement the steps, and the plain removals, whose pods share new nodes.
func (s *search) gather(removed unit) (all []*replacement) {
	hosts := map[string]*replacement{}
	for _, st := range s.steps {
		r := &replacement{old: slices.Concat(st.old, st.joins), purpose: operation.ForSaving}
		r.added.Nodes = st.added.Nodes
		if st.preferred {
			r.purpose = operation.ForPriority
		}
		r.claim(hosts)
		all, removed = append(all, r), append(removed, st.old...)
	}
	for _, c := range removed {
		for _, m := range c.moves {
			if host := hosts[m.To]; host != nil && host != c.replacement {
				host.absorb(c)
				host.claim(hosts)
			}
		}
	}
	all = slices.DeleteFunc(all, func(r *replacement) bool { return len(r.old) == 0 })
	for _, st := range s.steps {
		for _, placed := range st.added.Placed {
			// A later step knew an earlier one's new nodes under slots of its own.
			added := &hosts[placed.Slot.Node.Name()].added
			placed.Slot = added.Nodes[slices.IndexFunc(added.Nodes, func(slot *provision.Slot) bool { return slot.Node == placed.Slot.Node })]
			added.Placed = append(added.Placed, placed)
		}
	}
	for _, r := range all {
		slices.SortFunc(r.old, func(a, b *candidate) int { return strings.Compare(a.name(), b.name()) })
		w := s.worthOf(r.old, r.added.Nodes)
		r.saving, r.message = w.saving(), r.describe(w)
		s.startWait(r.old)
	}
	return all
}

func (r *replacement) claim(hosts map[string]*replacement) {
	for _, c := range r.old {
		c.replacement = r
	}
	for _, slot := range r.added.Nodes {
		hosts[slot.Node.Name()] = r
	}
}

// absorb takes in a node, with all of the replacement that it is in.
func (r *replacement) absorb(c *candidate) {
	other := c.replacement
	if other == nil {
		r.old = append(r.old, c)
		return
	}
	r.old, other.old = append(r.old, other.old...), nil
	r.added.Nodes = slices.Concat(r.added.Nodes, other.added.Nodes)
	if other.purpose == operation.ForPriority {
		r.purpose = other.purpose
	}
}

func (r *replacement) describe(w worth) string {
	switch {
	case r.purpose == operation.ForPriority:
		return "a group of higher priority has room for the pods again, at the cost of " + words.Count(w.evictions, "eviction")
	case len(r.added.Nodes) == 0:
		return "the pods fit on the other nodes, which " + w.String()
	}
	return "the pods fit with " + words.Count(len(r.added.Nodes), "cheaper node") + ", which " + w.String()
}

func (p *planner) report(r *replacement) plan.Replacement {
	out := plan.Replacement{
		Add: []plan.Addition{}, Moves: []plan.Move{}, NewNodes: []plan.NewNode{}, SavingHourly: r.saving, Message: r.message, Operation: string(r.id),
	}
	for _, c := range r.old {
		drain := p.scaleDown(c)
		out.Remove, out.Moves, out.Evictions = append(out.Remove, c.name()), append(out.Moves, drain.Moves...), out.Evictions+len(c.evict)
		if drain.After > out.After {
			out.After, out.WaitsFor = drain.After, drain.WaitsFor
		}
		if drain.Cause = plan.CauseConsolidated; len(r.added.Nodes) > 0 {
			drain.After += plan.Duration(unknownWait)
		}
		out.Drains = append(out.Drains, drain)
	}
	slices.SortFunc(out.Moves, func(a, b plan.Move) int { return strings.Compare(a.Pod, b.Pod) })
	added := r.added.Added()
	for _, group := range slices.Sorted(maps.Keys(added)) {
		out.Add = append(out.Add, plan.Addition{NodeGroup: group, Add: added[group]})
	}
	for _, slot := range r.added.Nodes {
		out.NewNodes = append(out.NewNodes, plan.NewNode{Name: slot.Node.Name(), NodeGroup: slot.Group, Zone: cluster.ZoneOf(slot.Node.Object())})
	}
	slices.SortFunc(out.NewNodes, func(a, b plan.NewNode) int { return strings.Compare(a.Name, b.Name) })
	return out
}
