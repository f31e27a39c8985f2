package report

import (
	"slices"

	"github.com/tandem/tandem/internal/plan"
)

// groupedReasons is how many different reasons a grouped report keeps for a set of pods.
const groupedReasons = 10

// Grouped returns a copy of a report that tells the reasons of unplaced pods once for all the pods
// and groups that share them. Unless all is set, it keeps only those of the closest groups.
func Grouped[R Report](report R, all bool) R {
	switch r := any(report).(type) {
	case *plan.Plan:
		c := *r
		c.Unplaced, c.GroupedUnplaced = groupUnplaced(r.Unplaced, all)
		return any(&c).(R)
	case *plan.CapacityReport:
		c := *r
		c.Unplaced, c.GroupedUnplaced = groupUnplaced(r.Unplaced, all)
		return any(&c).(R)
	case *plan.SavingsReport:
		c := *r
		c.Unplaced, c.GroupedUnplaced = groupUnplaced(r.Unplaced, all)
		return any(&c).(R)
	case *plan.DiffReport:
		c := *r
		c.Unplaced, c.GroupedUnplaced = groupUnplaced(r.Unplaced, all)
		return any(&c).(R)
	case *plan.LiveReport:
		c := *r
		c.Plan = Grouped(r.Plan, all)
		return any(&c).(R)
	}
	return report
}

func groupUnplaced(unplaced []plan.Unplaced, all bool) (bare []plan.Unplaced, sets []plan.UnplacedSet) {
	for _, pods := range groupByReasons(unplaced, func(u plan.Unplaced) []plan.Reason { return u.Reasons }, true) {
		set := plan.UnplacedSet{Pods: each(pods, func(u plan.Unplaced) string { return u.Pod }), Reasons: []plan.SharedReason{}}
		for _, alike := range sameButForGroup(pods[0].Reasons) {
			if len(set.Reasons) == groupedReasons && !all {
				set.OmittedReasons++
				continue
			}
			groups := slices.DeleteFunc(each(alike, func(r plan.Reason) string { return r.NodeGroup }), func(name string) bool { return name == "" })
			set.Reasons = append(set.Reasons, plan.SharedReason{NodeGroups: groups, Check: alike[0].Check, Message: alike[0].Message, Remedy: alike[0].Remedy})
		}
		sets = append(sets, set)
	}
	return each(unplaced, func(u plan.Unplaced) plan.Unplaced { u.Reasons = []plan.Reason{}; return u }), sets
}
