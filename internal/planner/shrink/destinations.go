package shrink

import (
	"slices"

	"github.com/tandem/tandem/nodegroups"
	"github.com/tandem/tandem/simulator"
)

// destinations are the nodes that may take evicted pods, in order of preference.
type destinations struct {
	hosts []*simulator.Node
	pool  *simulator.Pool
	// byPriority has a pool of those that are of some priority or above.
	byPriority map[int]*simulator.Pool
}

func (p *planner) setDestinations(mayGo []*candidate) {
	hosts := p.orderDestinations(mayGo)
	p.destinations = destinations{hosts: hosts, pool: p.Simulator.NewPool(hosts)}
}

// orderDestinations puts first the nodes that stay anyway, and then those that are least likely to go.
func (p *planner) orderDestinations(mayGo []*candidate) []*simulator.Node {
	last := make(map[string]bool, len(mayGo))
	for _, c := range mayGo {
		last[c.name()] = true
	}
	var nodes []*simulator.Node
	for _, node := range p.State.Nodes {
		if !last[node.Name] && p.takesPods(node.Name) {
			nodes = append(nodes, p.Simulator.Node(node.Name))
		}
	}
	for _, c := range slices.Backward(mayGo) {
		if p.takesPods(c.name()) {
			nodes = append(nodes, c.simulated)
		}
	}
	return nodes
}

// takesPods is false of a node that is not ready now, so no removal rests on a promise.
func (p *planner) takesPods(node string) bool {
	return p.Assessment.StateOf(node) == nodegroups.NodeReady && !p.reserved[node] && p.Simulator.Node(node) != nil
}

// priority is the same for all nodes, but under --consolidate with the priority expander.
func (p *planner) priority(c *candidate) int { return p.priorities[c.group.ID] }

// poolFor keeps pods from leaving a preferred group for another. A node of no group takes any.
func (p *planner) poolFor(least int) *simulator.Pool {
	if p.byPriority[least] == nil {
		pool := p.pool
		if hosts := p.atLeast(least, p.hosts); len(hosts) < len(p.hosts) {
			pool = p.Simulator.NewPool(hosts)
		}
		put(&p.byPriority, least, pool)
	}
	return p.byPriority[least]
}

func (p *planner) atLeast(least int, nodes []*simulator.Node) []*simulator.Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(node *simulator.Node) bool {
		priority, ranked := p.priorities[p.Assessment.GroupOf(node.Name())]
		return ranked && priority < least
	})
}
