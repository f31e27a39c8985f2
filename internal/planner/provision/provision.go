// Package provision finds the cheapest new nodes, across all groups at once, for
// some pods. It has no memory and no wording, and works inside simulator forks.
//
// It works in rounds. A round adds every node that is on its way or chosen so
// far, places the pods with the scheduler's plugins, and asks package packing
// for nodes to hold those that are left. The next round starts again with all
// of them present, since a new node can change what spread rules allow on the others.
package provision

import (
	"slices"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/simulator"
)

// Input is what stays the same for all the requests on one cluster.
type Input struct {
	Simulator *simulator.Simulator
	Groups    []*Group
	// Limits cap all the groups together.
	Limits []Limit
	Config Config
	// Seed stands in for chance, so that equal input gives an equal answer.
	Seed int64
	// Answers has the groups that the gRPC expander has chosen, by Question.Key.
	Answers map[string][]string
	// OutOfTime may be nil.
	OutOfTime func() bool
}

// Provisioner answers any number of requests. The nodes that it has added, and
// that are still in the simulation, count against the limits of later ones.
type Provisioner struct {
	Input
	sim    *simulator.Simulator
	offers []*Offer
	index  *offerIndex
	share  *sharer
	added  []*Slot
	// groupOf has the group of each member, by node name.
	groupOf   map[string]*Group
	questions []Question
}

// New is cheap: what it needs to know of a group is worked out when first asked for.
func New(in Input) *Provisioner {
	in.Limits = slices.Clone(in.Limits)
	p := &Provisioner{Input: in, sim: in.Simulator, share: newSharer(in.Limits)}
	for i, group := range in.Groups {
		group.index, group.Offers = i, nil
		for _, template := range group.Templates {
			group.Offers = append(group.Offers, newOffer(group, template, in.Limits))
		}
		p.offers = append(p.offers, group.Offers...)
	}
	return p
}

// Request is some pods to find room for.
type Request struct {
	Pods []demand.Pod
	// Nodes are in the simulation and may take pods, in this order of preference.
	Nodes []*simulator.Node
	// Arriving nodes are paid for, and are added to the simulation once Nodes are filled.
	Arriving []*Slot
	// Allows picks the kinds of node that may be ordered. Nil allows all.
	Allows func(*Offer) bool
	// ToMinSize also orders the nodes that groups lack of their minimum size.
	ToMinSize bool
	// Quick packs with little effort, for callers that try many requests.
	Quick bool
	// History may be nil.
	History History
}

// History is what earlier plans have learned.
type History interface {
	// Assigned says where the batches' pods were meant to go. Those places are tried first.
	Assigned(batches []*Batch) Assignments
	// Hold may set Batch.Held, given what the present nodes have taken.
	Hold(batches []*Batch, placed []Placement)
	// Failures ranks groups before their price does, the fewest first.
	Failures(*Group) int
	// Refuses says why the batch may order nothing from a group, if that is so.
	Refuses(*Batch, *Group) *plan.Reason
	// ZonesExhausted says that a group in several zones keeps missing the batch's.
	ZonesExhausted(*Batch, *Group) bool
	// TopUp says that the batch is what the scheduler left over of an order that has just landed.
	TopUp(*Batch) bool
}

type noHistory struct{}

func (noHistory) Assigned([]*Batch) Assignments       { return nil }
func (noHistory) Hold([]*Batch, []Placement)          {}
func (noHistory) Failures(*Group) int                 { return 0 }
func (noHistory) ZonesExhausted(*Batch, *Group) bool  { return false }
func (noHistory) Refuses(*Batch, *Group) *plan.Reason { return nil }
func (noHistory) TopUp(*Batch) bool                   { return false }

// Result is where the pods go. Its methods ask the simulator, so they hold only until that changes.
type Result struct {
	// Batches hold all the pods, placed or not.
	Batches []*Batch
	// Placed is in the order of simulation.
	Placed []Placement
	// Left counts the pods that have no place.
	Left int
	// Nodes are the arriving and the new ones, and Cost is that of the new ones, by the hour.
	Nodes []*Slot
	Cost  float64
	// Displaced are running pods whose larger successors have no room on their node.
	Displaced []Displaced
	// Compared holds the groups that the expanders chose among.
	Compared map[*Group]bool

	search *search
	final  *round
}

// Added counts the new nodes, by group ID.
func (r Result) Added() map[string]int {
	added := map[string]int{}
	for _, slot := range r.Nodes {
		if slot.State == plan.NodeNew {
			added[slot.Group]++
		}
	}
	return added
}

// search is the state of one request.
type search struct {
	*Provisioner
	Request

	batches []*Batch
	slots   map[*simulator.Node]*Slot
	// placed are the pods that the present nodes take as the cluster is now.
	placed    []Placement
	displaced []Displaced
	// earlier are the new nodes of other requests.
	earlier []*Slot
	// unordered are arriving nodes that are being planned as if not yet ordered.
	unordered []*Slot
	compared  map[*Group]bool
	// declined are the groups of which the gRPC expander wanted none.
	declined map[*Group]bool
	// domains are what the spread pods could choose from, and avoided those that are being kept empty.
	domains []*spreadDomains
	avoided []label
}

// Provision places the pods on the request's nodes, and adds new nodes for the
// rest. It leaves both in the simulation: call it inside Simulator.Try to look only.
func (p *Provisioner) Provision(request Request) Result {
	if request.History == nil {
		request.History = noHistory{}
	}
	p.added = slices.DeleteFunc(p.added, func(slot *Slot) bool { return p.sim.Node(slot.Node.Name()) != slot.Node })
	s := &search{Provisioner: p, Request: request, earlier: slices.Clone(p.added), slots: map[*simulator.Node]*Slot{}, compared: map[*Group]bool{}}
	s.makeBatches()
	assigned := s.adopt(s.History.Assigned(s.batches))
	s.fitPresent(assigned)
	s.History.Hold(s.batches, s.placed)
	slots := slices.Concat(s.Arriving, s.slotsForMinSize())
	return s.result(s.solve(slots, s.assignUnknownArrivals(slots, assigned)))
}

func (s *search) result(final *round) Result {
	r := Result{
		Batches: s.batches, Placed: slices.Concat(s.placed, final.placed), Nodes: final.slots, Cost: final.cost(),
		Displaced: s.displaced, Compared: s.compared, search: s, final: final,
	}
	for i := range final.placed {
		r.Placed[len(s.placed)+i].Waits = true
	}
	for _, b := range s.batches {
		r.Left += b.Left()
	}
	for _, slot := range final.slots {
		if slot.Offer != nil {
			s.added = append(s.added, slot)
		}
	}
	return r
}

func (p *Provisioner) outOfTime() bool { return p.OutOfTime != nil && p.OutOfTime() }
