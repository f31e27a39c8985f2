package simulator

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/simulator/internal/topology"
)

// Pool is an ordered list of nodes to place pods on, first fit. It remembers
// how far each class has got, so a node is turned down once for a class, not
// once for each pod. It follows removals and reverts.
type Pool struct {
	sim      *Simulator
	nodes    []*Node
	dropped  []bool
	position map[*Node]int
	layouts  map[string]*layout
	searches map[*Class]*search
}

// layout splits a pool into lanes of nodes that agree on some topology keys,
// so that a zone which is closed to a class is passed over as a whole.
type layout struct {
	// lanes hold positions in the pool; at gives each position's lane.
	lanes [][]int
	at    []int
}

// search is one class's progress through a pool.
type search struct {
	layout  *layout
	cursors []cursor
	// freed is how much of the simulator's list of freed nodes has been read.
	freed int
	// deferred holds the positions turned down for a reason that may lift.
	deferred []int
}

// cursor walks a lane: first the positions to try again, sorted, then the untried ones.
type cursor struct {
	again []int
	next  int
}

// NewPool returns a pool that prefers the nodes in the order given.
func (s *Simulator) NewPool(nodes []*Node) *Pool {
	p := &Pool{sim: s, nodes: slices.Clone(nodes), dropped: make([]bool, len(nodes)), position: make(map[*Node]int, len(nodes)), layouts: map[string]*layout{}, searches: map[*Class]*search{}}
	for i, node := range nodes {
		p.position[node] = i
	}
	return p
}

// Place puts the pod on the first node that accepts it and returns that node, or nil.
func (p *Pool) Place(pod *corev1.Pod) *Node {
	a := p.sim.attempt(pod)
	s := p.searchFor(a.class)
	stale := len(s.deferred)
	node := p.find(&a, s)
	if node == nil && stale > 0 {
		for _, position := range s.deferred[:stale] {
			s.retry(position)
		}
		s.deferred = slices.Delete(s.deferred, 0, stale)
		node = p.find(&a, s)
	}
	if node != nil {
		a.commit(node)
	}
	return node
}

// Drop takes a node out of the pool for good.
func (p *Pool) Drop(node *Node) {
	if position, ok := p.position[node]; ok {
		p.dropped[position] = true
	}
}

func (p *Pool) find(a *attempt, s *search) *Node {
	for {
		lane, first := -1, len(p.nodes)
		for i := range s.cursors {
			if position, ok := p.candidate(a.class, s, i); ok && position < first {
				lane, first = i, position
			}
		}
		if lane < 0 {
			return nil
		}
		if a.accepted(p.nodes[first]) {
			return p.nodes[first]
		}
		s.cursors[lane].advance()
		if a.class.traits.sharesClaims {
			// What happens to the claim on other nodes can change this verdict.
			s.deferred = append(s.deferred, first)
		}
	}
}

// candidate moves a lane's cursor to its first node that the plugins might accept.
func (p *Pool) candidate(class *Class, s *search, lane int) (int, bool) {
	c := &s.cursors[lane]
	for {
		position, ok := c.peek(s.layout.lanes[lane])
		if !ok {
			return 0, false
		}
		node := p.nodes[position]
		if node.hasRoom(&class.need) && node.entry.Live && !p.dropped[position] && p.sim.suits(class.nodeFilter, node) {
			switch class.rules.Obstacle(node.entry) {
			case topology.NoObstacle:
				return position, true
			case topology.WideForNow:
				return 0, false
			case topology.HostForNow:
				s.deferred = append(s.deferred, position)
			case topology.HostForGood:
			}
		}
		c.advance()
	}
}

func (c *cursor) peek(lane []int) (int, bool) {
	switch {
	case len(c.again) > 0:
		return c.again[0], true
	case c.next < len(lane):
		return lane[c.next], true
	}
	return 0, false
}

func (c *cursor) advance() {
	if len(c.again) > 0 {
		c.again = c.again[1:]
	} else {
		c.next++
	}
}

func (s *search) retry(position int) {
	lane := s.layout.at[position]
	c := &s.cursors[lane]
	if c.next == 0 || position > s.layout.lanes[lane][c.next-1] {
		return
	}
	if at, found := slices.BinarySearch(c.again, position); !found {
		c.again = slices.Insert(c.again, at, position)
	}
}

func (p *Pool) searchFor(class *Class) *search {
	l := p.layoutFor(class.rules.WideKeys())
	s, freed := p.searches[class], p.sim.freed
	if s == nil || s.layout != l || len(freed)-s.freed > len(p.nodes) {
		s = &search{layout: l, cursors: make([]cursor, len(l.lanes)), freed: len(freed)}
		p.searches[class] = s
	}
	for _, node := range freed[s.freed:] {
		if position, ok := p.position[node]; ok {
			s.retry(position)
		}
	}
	s.freed = len(freed)
	return s
}

func (p *Pool) layoutFor(wideKeys string) *layout {
	if l := p.layouts[wideKeys]; l != nil {
		return l
	}
	l := &layout{at: make([]int, len(p.nodes))}
	keys, laneOf := strings.Fields(wideKeys), map[string]int{}
	var values keyWriter
	for position, node := range p.nodes {
		values = values[:0]
		for _, key := range keys {
			if value, ok := node.Object().Labels[key]; ok {
				values.text(key, value)
			}
		}
		lane, ok := laneOf[string(values)]
		if !ok {
			lane = len(l.lanes)
			laneOf[string(values)] = lane
			l.lanes = append(l.lanes, nil)
		}
		l.at[position], l.lanes[lane] = lane, append(l.lanes[lane], position)
	}
	p.layouts[wideKeys] = l
	return l
}
