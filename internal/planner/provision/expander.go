package provision

import (
	"fmt"
	"hash/fnv"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/planner/packing"
)

// candidate is what one group would do for the pods on its own.
type candidate struct {
	group    *Group
	solution packing.Solution
}

// choose solves a model. With expanders, they pick a group as in Cluster
// Autoscaler, and pick again for the pods that it cannot hold, within the same plan.
func (s *search) choose(m *model) packing.Solution {
	solve := packing.Solve
	if s.Quick {
		solve = packing.Quick
	} else if !slices.ContainsFunc(m.items, func(it item) bool { return !s.History.TopUp(it.batch) }) {
		solve = packing.SolveForScheduler
	}
	if len(s.Config.Expanders) == 0 {
		return solve(m.problem)
	}
	var whole packing.Solution
	for problem := m.problem; ; {
		candidates := m.candidates(problem)
		if len(candidates) == 0 {
			for _, item := range problem.Items {
				whole.Unpacked += item.Count
			}
			return whole
		}
		for _, expander := range s.Config.Expanders {
			candidates = keepBest(candidates, s.scorer(expander, m, problem))
		}
		part := solve(problem.Only(func(bin int) bool {
			return slices.ContainsFunc(candidates, func(o candidate) bool { return o.group == m.offers[bin].Group })
		}))
		whole.Loads, whole.Cost = append(whole.Loads, part.Loads...), whole.Cost+part.Cost
		problem = problem.Without(part.Loads)
	}
}

func (m *model) candidates(problem packing.Problem) []candidate {
	var candidates []candidate
	for i, o := range m.offers {
		if i > 0 && m.offers[i-1].Group == o.Group {
			continue
		}
		solution := packing.Quick(problem.Only(func(bin int) bool { return m.offers[bin].Group == o.Group }))
		if len(solution.Loads) > 0 {
			candidates = append(candidates, candidate{o.Group, solution})
		}
	}
	return candidates
}

// keepBest returns the candidates with the lowest score.
func keepBest(candidates []candidate, score func(candidate) float64) []candidate {
	scores := map[*Group]float64{}
	lowest := math.Inf(1)
	for _, o := range candidates {
		scores[o.group] = score(o)
		lowest = min(lowest, scores[o.group])
	}
	return slices.DeleteFunc(candidates, func(o candidate) bool { return scores[o.group] > lowest+1e-9 })
}

func (s *search) scorer(expander Expander, m *model, problem packing.Problem) func(candidate) float64 {
	switch expander {
	case LeastNodes:
		return func(o candidate) float64 { return float64(o.solution.Bins()) }
	case MostPods:
		return func(o candidate) float64 { return float64(o.solution.Unpacked) }
	case Price:
		worth := packing.Worth(problem)
		return func(o candidate) float64 { return o.solution.Cost / max(worth(o.solution.Loads), 1e-9) }
	case Priority:
		return func(o candidate) float64 {
			s.compared[o.group] = true
			return -float64(o.group.Priority)
		}
	case Random:
		return func(o candidate) float64 {
			hash := fnv.New32a()
			fmt.Fprint(hash, s.Seed, o.group.ID, s.Seed/1e9)
			return float64(hash.Sum32())
		}
	default:
		return m.waste
	}
}

// waste is the idle share of the new nodes' CPU plus that of their memory.
func (m *model) waste(o candidate) float64 {
	idle := 0.0
	for k, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		var offered, requested float64
		for _, load := range o.solution.Loads {
			offered += float64(Capacity(m.offers[load.Bin].Template.Node, name)) * float64(load.Times)
			for _, portion := range load.Portions {
				requested += float64(m.problem.Items[portion.Item].Need[k]) * float64(portion.Count*load.Times)
			}
		}
		idle += (offered - requested) / max(1, offered)
	}
	return idle
}
