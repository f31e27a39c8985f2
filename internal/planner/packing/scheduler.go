package packing

import (
	"math"
	"math/rand/v2"
	"slices"
)

// schedulerRun is a rough model of what kube-scheduler does with a set of new
// nodes. It takes pods in queue order and gives each the node with the best
// default scores, which favour empty nodes and spread each workload. That is
// nothing like packing, so it can strand pods that the nodes have room for.
type schedulerRun struct {
	problem *Problem
	weights weights
	// queue holds one item index for each pod, in random order.
	queue []int32
	// waves is how many batches the nodes arrive in. Zero is one node at a time.
	waves int
	seed  uint64
}

// weights are those of two Score plugins, relative to NodeResourcesFit's.
type weights struct{ spread, balance float64 }

func defaultWeights() weights { return weights{spread: 2, balance: 1} }

func newSchedulerRun(p *Problem, seed uint64, waves int) *schedulerRun {
	r := &schedulerRun{problem: p, weights: defaultWeights(), waves: waves, seed: seed}
	for i, item := range p.Items {
		r.queue = append(r.queue, slices.Repeat([]int32{int32(i)}, item.Count)...)
	}
	rand.New(rand.NewPCG(seed, 1)).Shuffle(len(r.queue), func(i, j int) { r.queue[i], r.queue[j] = r.queue[j], r.queue[i] })
	return r
}

// modelNode is one node of a run.
type modelNode struct {
	bin  int
	free []int64
	// held counts by item, and kinds lists the items that it holds.
	held  []int32
	kinds []int
	// perCPU and perMemory turn amounts into shares of the node.
	perCPU, perMemory float64
}

func newModelNode(bin int, room []int64, held []int32) modelNode {
	return modelNode{bin: bin, free: slices.Clone(room), held: held, perCPU: 1 / float64(max(1, room[0])), perMemory: 1 / float64(max(1, room[1]))}
}

// run returns how many of each item find no place on these bins, and where the others went.
func (r *schedulerRun) run(bins []int, work *int) (stranded []int, nodes []modelNode) {
	p := r.problem
	nodes = make([]modelNode, len(bins))
	held := make([]int32, len(bins)*len(p.Items))
	for n, at := range rand.New(rand.NewPCG(r.seed, 2)).Perm(len(bins)) {
		nodes[n] = newModelNode(bins[at], p.Bins[bins[at]].Room, held[n*len(p.Items):][:len(p.Items)])
	}
	waveSize := 1
	if r.waves > 0 {
		waveSize = max(1, (len(bins)+r.waves-1)/r.waves)
	}
	queue, placed := slices.Clone(r.queue), make([]int, len(p.Items))
	stuck := make([]bool, len(p.Items))
	// A pod that is still waiting fits none of the earlier waves.
	for wave := range slices.Chunk(nodes, waveSize) {
		clear(stuck)
		*work += len(queue) / 8
		queue = slices.DeleteFunc(queue, func(i int32) bool {
			if !stuck[i] {
				*work += len(wave)
				stuck[i] = r.bind(int(i), wave, placed[i]) == nil
			}
			if !stuck[i] {
				placed[i]++
			}
			return !stuck[i]
		})
	}
	stranded = make([]int, len(p.Items))
	for _, i := range queue {
		stranded[i]++
	}
	return stranded, nodes
}

// bind puts one pod on the best-scoring node that takes it, and returns that or nil.
func (r *schedulerRun) bind(i int, nodes []modelNode, siblings int) *modelNode {
	item := &r.problem.Items[i]
	cpu, memory := float64(item.Need[0]), float64(item.Need[1])
	// The default spread score is relative to a total that grows with the siblings in the zone.
	const zoneWeight, skewAllowance = 1.1, 6
	hostWeight := math.Log(float64(len(nodes) + 2))
	perSibling := r.weights.spread * hostWeight / (hostWeight*(1+float64(siblings)/float64(len(nodes))) + zoneWeight*float64(siblings) + skewAllowance)

	var best *modelNode
	bestScore := math.Inf(-1)
	for n := range nodes {
		s := &nodes[n]
		if !item.fits(s.free) || int(s.held[i]) >= item.Limit[s.bin] {
			continue
		}
		freeCPU, freeMemory := float64(s.free[0])*s.perCPU, float64(s.free[1])*s.perMemory
		leftCPU, leftMemory := freeCPU-cpu*s.perCPU, freeMemory-memory*s.perMemory
		leastAllocated := (leftCPU + leftMemory) / 2
		balanceGained := r.weights.balance * (math.Abs(freeCPU-freeMemory) - math.Abs(leftCPU-leftMemory)) / 4
		if score := leastAllocated + balanceGained - perSibling*float64(s.held[i]); score > bestScore && !r.conflicts(i, s) {
			best, bestScore = s, score
		}
	}
	if best == nil {
		return nil
	}
	for k, need := range item.Need {
		best.free[k] -= need
	}
	if best.held[i]++; best.held[i] == 1 {
		best.kinds = append(best.kinds, i)
	}
	return best
}

func (r *schedulerRun) conflicts(i int, s *modelNode) bool {
	if s.held[i] > 0 {
		return false
	}
	return slices.ContainsFunc(s.kinds, func(other int) bool { return r.problem.conflict(i, other) })
}
