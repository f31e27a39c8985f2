package grow

import (
	"errors"
	"fmt"
	"hash/fnv"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/packing"
	"github.com/tandem/tandem/nodegroups"
)

// option is what one group would do for the pods on its own.
type option struct {
	group    *nodegroups.Group
	solution packing.Solution
}

// choose solves a model. With expanders, they pick a group as in Cluster
// Autoscaler, and pick again for the pods that it cannot hold, within the same plan.
func (g *growth) choose(m *model) packing.Solution {
	solve := packing.Solve
	if g.toppingUp(m.wants) {
		solve = packing.SolveSurely
	}
	if len(g.config.Expanders) == 0 {
		return solve(m.problem)
	}
	var whole packing.Solution
	for problem := m.problem; ; {
		options := m.options(problem)
		if len(options) == 0 {
			for _, item := range problem.Items {
				whole.Unpacked += item.Count
			}
			return whole
		}
		for _, expander := range g.config.Expanders {
			options = keepBest(options, g.scorer(expander, m, problem))
		}
		part := solve(problem.Only(func(bin int) bool {
			return slices.ContainsFunc(options, func(o option) bool { return o.group == m.offers[bin].group })
		}))
		whole.Loads, whole.Cost = append(whole.Loads, part.Loads...), whole.Cost+part.Cost
		problem = problem.Without(part.Loads)
	}
}

func (m *model) options(problem packing.Problem) []option {
	var options []option
	for i, o := range m.offers {
		if i > 0 && m.offers[i-1].group == o.group {
			continue
		}
		solution := packing.Quick(problem.Only(func(bin int) bool { return m.offers[bin].group == o.group }))
		if len(solution.Loads) > 0 {
			options = append(options, option{o.group, solution})
		}
	}
	return options
}

// keepBest returns the options with the lowest score.
func keepBest(options []option, score func(option) float64) []option {
	scores := map[*nodegroups.Group]float64{}
	lowest := math.Inf(1)
	for _, o := range options {
		scores[o.group] = score(o)
		lowest = min(lowest, scores[o.group])
	}
	return slices.DeleteFunc(options, func(o option) bool { return scores[o.group] > lowest+1e-9 })
}

func (g *growth) scorer(expander Expander, m *model, problem packing.Problem) func(option) float64 {
	switch expander {
	case LeastNodes:
		return func(o option) float64 { return float64(o.solution.Bins()) }
	case MostPods:
		return func(o option) float64 { return float64(o.solution.Unpacked) }
	case Price:
		worth := packing.Worth(problem)
		return func(o option) float64 { return o.solution.Cost / max(worth(o.solution.Loads), 1e-9) }
	case Priority:
		return g.priorityScorer()
	case Random:
		// The time stands in for chance, so that equal input gives an equal plan.
		return func(o option) float64 {
			hash := fnv.New32a()
			fmt.Fprint(hash, g.State.Now.UnixNano(), o.group.ID, g.State.Now.Unix())
			return float64(hash.Sum32())
		}
	default:
		return m.waste
	}
}

// waste is the idle share of the new nodes' CPU plus that of their memory.
func (m *model) waste(o option) float64 {
	idle := 0.0
	for k, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		var offered, requested float64
		for _, load := range o.solution.Loads {
			offered += float64(capacity(m.offers[load.Bin].template.Node, name)) * float64(load.Times)
			for _, share := range load.Shares {
				requested += float64(m.problem.Items[share.Item].Need[k]) * float64(share.Count*load.Times)
			}
		}
		idle += (offered - requested) / max(1, offered)
	}
	return idle
}

// priorityScorer ranks groups by the highest number whose patterns match. A
// group that matches none, or only below -1, comes after all that do.
func (g *growth) priorityScorer() func(option) float64 {
	priorities, err := parsePriorities(g.State.ExpanderPriorities)
	if err != nil {
		g.addFinding(plan.Finding{
			Code: plan.PriorityConfigMapInvalid, Severity: plan.SeverityWarning, Object: "cluster-autoscaler-priority-expander",
			Message: "the priority expander prefers no group: " + err.Error(),
			Remedy:  "give the ConfigMap a `priorities` key that maps numbers to lists of regular expressions",
		})
	}
	return func(o option) float64 {
		const unranked = -2
		best, matched := unranked, false
		for priority, patterns := range priorities {
			if slices.ContainsFunc(patterns, func(p *regexp.Regexp) bool { return p.MatchString(o.group.ID) }) {
				best, matched = max(best, priority), true
			}
		}
		if !matched && err == nil {
			g.addFinding(plan.Finding{
				Code: plan.PriorityConfigMapNotMatchedGroup, Severity: plan.SeverityInfo, Object: o.group.ID,
				Message: "no pattern of the priority expander matches this group, so it is the last choice",
				Remedy:  "add a pattern for it to the ConfigMap cluster-autoscaler-priority-expander",
			})
		}
		return -float64(best)
	}
}

func parsePriorities(text string) (map[int][]*regexp.Regexp, error) {
	var written map[string][]string
	if err := yaml.Unmarshal([]byte(text), &written); err != nil {
		return nil, err
	}
	if len(written) == 0 {
		return nil, errors.New("its ConfigMap is missing or empty")
	}
	priorities := map[int][]*regexp.Regexp{}
	for _, key := range slices.Sorted(maps.Keys(written)) {
		priority, err := strconv.Atoi(key)
		if err != nil {
			return nil, fmt.Errorf("priority %q is not a whole number", key)
		}
		for _, pattern := range written[key] {
			compiled, err := regexp.Compile(pattern)
			if err != nil {
				return nil, fmt.Errorf("priority %d: %w", priority, err)
			}
			priorities[priority] = append(priorities[priority], compiled)
		}
	}
	return priorities, nil
}
