package shrink

import (
	"slices"
	"strings"

	"github.com/tandem/tandem/internal/planner/demand"
)

// maxSequenced bounds the due drains that are simulated in turn. Later ones will be
// judged again before their turn comes.
const maxSequenced = 50

type workloadKey struct{ namespace, owner string }

// sequence holds back the due drains that cannot go first. A plan's removals hold
// together, but drains begin one at a time, by name, and each meets the cluster as it is then.
func (p *planner) sequence(units []unit) {
	due := slices.DeleteFunc(slices.Clone(units), func(u unit) bool { return u[0].after > 0 })
	if len(due) == 0 {
		return
	}
	slices.SortFunc(due, func(a, b unit) int { return strings.Compare(a[0].name(), b[0].name()) })
	// A workload that has pods waiting would have more and more of them, drain after drain.
	short := map[workloadKey]bool{}
	for _, placed := range p.Placed {
		if placed.Pod.Urgency == demand.Needed {
			short[workloadKey{placed.Pod.Namespace, placed.Pod.Owner}] = true
		}
	}
	p.Simulator.Try(func() bool {
		due = slices.DeleteFunc(due, func(u unit) bool {
			empty := len(u.evictions()) == 0
			if empty {
				Evacuate(p.Simulator, u.nodes(), u.moves(), p.pool)
			}
			return empty
		})
		for i, u := range due {
			var waiting []workloadKey
			for _, pod := range u[0].waiting {
				waiting = append(waiting, workloadKey{pod.Namespace, p.Workloads.Owner(pod)})
			}
			if at := slices.IndexFunc(waiting, func(w workloadKey) bool { return short[w] }); at >= 0 {
				u.postpone("the pods of " + waiting[at].owner + " in " + waiting[at].namespace + " to run")
				continue
			}
			if i < maxSequenced && !p.Simulator.Try(func() bool { return !slices.Contains(Evacuate(p.Simulator, u.nodes(), u.moves(), p.pool), "") }) {
				u.postpone("other nodes to go")
				continue
			}
			for _, w := range waiting {
				short[w] = true
			}
		}
		return false
	})
}

// postpone makes a unit wait for something whose time is not known.
func (u unit) postpone(waitsFor string) {
	for _, c := range u {
		c.after, c.waitsFor = max(c.after, unknownWait), waitsFor
	}
}
