package shrink

import (
	"cmp"
	"math/rand/v2"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/planner/provision"
	"github.com/tandem/tandem/simulator"
)

const (
	// The scheduler is played scatterRuns times, on a step's pods and earlier ones up to scatteredMoves, and roomyNodes nodes that no move names.
	scatterRuns, scatteredMoves, roomyNodes = 12, 48, 32
	// otherScores is how far the scheduler's other plugins may outweigh a node's share of free room.
	otherScores = 0.15
	// maxPaddings is how often nodes are added for the pods that it would strand.
	maxPaddings = 4
)

// steers reports whether the pods will land where they are planned.
func (p *planner) steers(moves []*Move) bool { return p.Steered && !p.wouldPreempt(moves) }

// pad adds new nodes to a placed step until the scheduler, going its own way, would strand no pod,
// and reports whether that came about. A stranded pod buys a node, which the next move takes away again.
func (s *search) pad(st *step, request provision.Request) bool {
	for padding := 0; !s.steers(st.moves); padding++ {
		if w := s.worthOf(st.old, st.added.Nodes); !st.preferred && (w.saving() <= 0 || w.refusal(s.config.Consolidation) != nil) {
			// It is refused as it stands.
			break
		}
		stranded := s.scatter(st)
		if len(stranded) == 0 {
			break
		}
		var moves []*Move
		for _, m := range stranded {
			if at := slices.IndexFunc(st.moves, func(own *Move) bool { return own.class == m.class && !slices.Contains(moves, own) }); at >= 0 {
				moves = append(moves, st.moves[at])
			}
		}
		if padding == maxPaddings || len(moves) == 0 {
			return false
		}
		s.unplace(moves)
		if request.Nodes = nil; !s.provide(st, moves, request) {
			return false
		}
	}
	return true
}

// scatterNode is a node before the moves.
type scatterNode struct {
	*simulator.Node
	free, size Amounts
}

// scatter plays a rough scheduler on a step's pods and on the latest others, and returns those
// that its worst run strands. It takes them in any order, and prefers the emptiest node.
func (s *search) scatter(st *step) (worst []*Move) {
	moves := slices.Clone(st.moves)
	for _, m := range slices.Backward(s.moved) {
		if len(moves) < scatteredMoves && !slices.Contains(moves, m) {
			moves = append(moves, m)
		}
	}
	if !slices.ContainsFunc(moves, func(m *Move) bool { return m.class != moves[0].class }) {
		return nil
	}
	// In a fixed order, the same move gets the same verdict in the next plan, whatever places it is given there.
	slices.SortFunc(moves, inEvictionOrder)
	nodes, needs, open := s.scatterNodes(st, moves), make([]Amounts, len(moves)), make([][]int, len(moves))
	shutOut := s.shutOutByVolumes(moves, nodes)
	for i, m := range moves {
		needs[i] = amountsOf(m.class.Needs().Get)
		if like := slices.IndexFunc(moves[:i], func(other *Move) bool { return other.class == m.class }); like >= 0 {
			open[i] = open[like]
			continue
		}
		for n, node := range nodes {
			if needs[i].within(node.free) && offersEach(node.Node, m.class.Needs()) && simulator.Selects(m.Pod.Pod, node.Object()) && !shutOut[classOnNode{m.class, n}] {
				open[i] = append(open[i], n)
			}
		}
	}
	random, free := rand.New(rand.NewPCG(1, 1)), make([]Amounts, len(nodes))
	for range scatterRuns {
		for n, node := range nodes {
			free[n] = node.free
		}
		var stranded []*Move
		for _, i := range random.Perm(len(moves)) {
			best, bestScore := -1, 0.0
			for _, n := range open[i] {
				if !needs[i].within(free[n]) {
					continue
				}
				if score := free[n].minus(needs[i]).shareOf(nodes[n].size) + otherScores*random.Float64(); best < 0 || score > bestScore {
					best, bestScore = n, score
				}
			}
			if best < 0 {
				stranded = append(stranded, moves[i])
			} else {
				free[best] = free[best].minus(needs[i])
			}
		}
		if len(stranded) > len(worst) {
			worst = stranded
		}
	}
	return worst
}

// offersEach keeps a pod that needs a GPU, or another resource that Amounts leave out, to the nodes that have it.
func offersEach(node *simulator.Node, needs simulator.Resources) bool {
	for name, amount := range needs.All() {
		if amount > node.Allocatable(name) {
			return false
		}
	}
	return true
}

// classOnNode is a kind of pod on one of the scatter's nodes.
type classOnNode struct {
	class *simulator.Class
	node  int
}

// shutOutByVolumes finds where a pod with claims cannot go even before any has moved: out of its volumes' zone, or past an attach limit.
func (s *search) shutOutByVolumes(moves []*Move, nodes []scatterNode) (shutOut map[classOnNode]bool) {
	claimants := slices.DeleteFunc(slices.Clone(moves), func(m *Move) bool {
		return m.class.DependsOnPods() || !slices.ContainsFunc(m.Spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil })
	})
	if len(claimants) == 0 {
		return nil
	}
	s.Simulator.Try(func() bool {
		s.unplace(moves)
		for _, m := range claimants {
			for n, node := range nodes {
				if _, known := shutOut[classOnNode{m.class, n}]; !known {
					put(&shutOut, classOnNode{m.class, n}, !s.Simulator.Fits(m.Pod.Pod, node.Node))
				}
			}
		}
		return false
	})
	return shutOut
}

// scatterNodes returns the moves' destinations, the step's new nodes and the emptiest others.
func (s *search) scatterNodes(st *step, moves []*Move) (nodes []scatterNode) {
	at := map[string]int{}
	add := func(name string) {
		if _, known := at[name]; !known && s.Simulator.Node(name) != nil {
			node := s.Simulator.Node(name)
			at[name], nodes = len(nodes), append(nodes, scatterNode{node, amountsOf(node.Free), amountsOf(node.Allocatable)})
		}
	}
	for _, m := range moves {
		add(m.To)
		if n, known := at[m.To]; known {
			nodes[n].free = nodes[n].free.plus(amountsOf(m.class.Needs().Get))
		}
	}
	for _, slot := range st.added.Nodes {
		add(slot.Node.Name())
	}
	if s.roomy == nil {
		s.roomy = slices.SortedFunc(slices.Values(s.hosts), func(a, b *simulator.Node) int {
			return cmp.Or(cmp.Compare(b.Free(corev1.ResourceCPU), a.Free(corev1.ResourceCPU)), cmp.Compare(a.Name(), b.Name()))
		})
	}
	most := len(nodes) + roomyNodes
	for _, node := range s.roomy {
		if add(node.Name()); len(nodes) == most {
			break
		}
	}
	slices.SortFunc(nodes, func(a, b scatterNode) int { return cmp.Compare(a.Name(), b.Name()) })
	return nodes
}

func (a Amounts) within(b Amounts) bool { return a.CPU <= b.CPU && a.Memory <= b.Memory }

func (a Amounts) shareOf(b Amounts) float64 {
	return (float64(a.CPU)/float64(max(1, b.CPU)) + float64(a.Memory)/float64(max(1, b.Memory))) / 2
}
