package grow

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"

	"sigs.k8s.io/yaml"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/provision"
)

// unranked is the priority of a group that no pattern matches, or only one below -1.
const unranked = -2

type priorities map[int][]*regexp.Regexp

// of returns the highest number whose patterns match.
func (p priorities) of(group string) (best int, matched bool) {
	best = unranked
	for priority, patterns := range p {
		if slices.ContainsFunc(patterns, func(p *regexp.Regexp) bool { return p.MatchString(group) }) {
			best, matched = max(best, priority), true
		}
	}
	return best, matched
}

// findUnrankedGroups speaks only of groups that the priority expander had to choose among.
func (r *reporter) findUnrankedGroups(compared map[*provision.Group]bool) {
	if len(compared) == 0 {
		return
	}
	ranks, err := parsePriorities(r.state.ExpanderPriorities)
	if err != nil {
		r.addFinding(plan.Finding{
			Code: plan.PriorityConfigMapInvalid, Severity: plan.SeverityWarning, Object: "cluster-autoscaler-priority-expander",
			Message: "the priority expander prefers no group: " + err.Error(),
			Remedy:  "give the ConfigMap a `priorities` key that maps numbers to lists of regular expressions",
		})
		return
	}
	for _, group := range r.Groups {
		if _, matched := ranks.of(group.ID); compared[group] && !matched {
			r.addFinding(plan.Finding{
				Code: plan.PriorityConfigMapNotMatchedGroup, Severity: plan.SeverityInfo, Object: group.ID,
				Message: "no pattern of the priority expander matches this group, so it is the last choice",
				Remedy:  "add a pattern for it to the ConfigMap cluster-autoscaler-priority-expander",
			})
		}
	}
}

func parsePriorities(text string) (priorities, error) {
	var written map[string][]string
	if err := yaml.Unmarshal([]byte(text), &written); err != nil {
		return nil, err
	}
	if len(written) == 0 {
		return nil, errors.New("its ConfigMap is missing or empty")
	}
	ranks := priorities{}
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
			ranks[priority] = append(ranks[priority], compiled)
		}
	}
	return ranks, nil
}
