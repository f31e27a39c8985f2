// Package grow places the demand on present and arriving nodes, and chooses the
// cheapest new nodes, across all groups at once, for the rest.
//
// It works in rounds. A round adds every node that is on its way or chosen so
// far, places the pods with the scheduler's plugins, and asks package packing
// for nodes to hold those that are left. The next round starts again with all
// of them present, since a new node can change what spread rules allow on the others.
package grow

import (
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/nodegroups"
	"github.com/tandem/tandem/simulator"
)

// Input is what growth is planned from.
type Input struct {
	State      *cluster.State
	Assessment nodegroups.Assessment
	Demand     demand.Demand
	// Simulator holds the registered nodes and their pods. Plan leaves it with the
	// arriving and new nodes added and the demand placed.
	Simulator *simulator.Simulator
	// Usable are the simulator's nodes that may take pods now.
	Usable []*simulator.Node
	// Costs has one node's hourly cost for each group.
	Costs map[string]float64
	// OutOfTime may be nil.
	OutOfTime func() bool
}

// Result is the growth side of a plan.
type Result struct {
	ScaleUps []plan.ScaleUp
	// Placed is in the order of simulation.
	Placed   []Placed
	Unplaced []plan.Unplaced
	// Nodes describes the arriving and new nodes.
	Nodes      []FutureNode
	LowerBound float64
	Findings   []plan.Finding
	// Displaced are running pods whose larger successors have no room on their node.
	Displaced []Displaced
}

// Placed is a pod of the demand on its node.
type Placed struct {
	Pod demand.Pod
	// Class is equal for pods that are placed alike.
	Class string
	Node  *simulator.Node
	Group string
	State plan.NodeState
	// Waits is set if the placement was simulated with the arriving and new nodes present.
	Waits bool
}

// FutureNode is a node that is not usable yet.
type FutureNode struct {
	Node  *simulator.Node
	Group string
	State plan.NodeState
}

// growth is the state of one call to Plan.
type growth struct {
	Input
	sim    *simulator.Simulator
	config Config
	memory Memory

	offers  []*offer
	batches []*batch
	// present are the usable nodes, fullest first.
	present   []*simulator.Node
	slotOf    map[*simulator.Node]*slot
	placed    []placement
	displaced []Displaced
	// unordered counts, by group, arriving nodes that are being planned as if not yet ordered.
	unordered map[string]int
	// landedNow and nodesLost say what became of the nodes that the last plan counted on.
	landedNow, nodesLost bool
	findings             []plan.Finding
}

// Plan fits the demand and grows the groups.
func Plan(in Input, memory Memory, config Config) (Result, Memory) {
	g := &growth{Input: in, sim: in.Simulator, config: config, memory: memory, slotOf: map[*simulator.Node]*slot{}}
	g.makeOffers()
	pinned := g.placePinned()
	g.makeBatches()
	g.findPresentNodes()

	slots, remembered := g.recall()
	g.fitPresent(remembered)
	g.holdWhileSettling(slots)
	slots = append(slots, g.slotsForMinSize(slots)...)
	final := g.converge(slots, g.layOutUnknownArrivals(slots, remembered))

	gambles := g.zoneGambles(final)
	result := g.report(final, gambles)
	result.Unplaced = append(result.Unplaced, pinned...)
	result.LowerBound = g.lowerBound(final)
	return result, g.remember(final, gambles)
}

func (g *growth) outOfTime() bool { return g.OutOfTime != nil && g.OutOfTime() }

// findPresentNodes puts full nodes first, so that the demand does not pin those that could be removed.
func (g *growth) findPresentNodes() {
	if len(g.batches) == 0 {
		return
	}
	g.present = FullestFirst(g.Usable)
}
