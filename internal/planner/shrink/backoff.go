package shrink

import (
	"fmt"
	"slices"
	"time"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/demand"
)

// A workload is left alone for firstBackoff after its second failure, and twice as long after each further one.
// Failures are forgotten an hour after the longest backoff would end.
const firstBackoff, longestBackoff = time.Hour, 24 * time.Hour

// Backoff counts the replacements of a workload's nodes that ended in an order after all. No model of the
// scheduler is exact, and without this the same move could be made, and undone, for ever.
type Backoff struct {
	Failures int       `json:"failures"`
	At       time.Time `json:"at"`
}

// until lets one failure pass, since the node that it bought may be all that was missing.
func (b Backoff) until() time.Time {
	if b.Failures < 2 {
		return time.Time{}
	}
	const doublings = 5
	return b.At.Add(min(firstBackoff<<min(b.Failures-2, doublings), longestBackoff))
}

func backoffKey(pod demand.Pod) string { return pod.Namespace + "/" + pod.Owner }

// movedWorkloads returns the keys of the workloads whose pods a unit evicts.
func (u unit) movedWorkloads() (keys []string) {
	for _, m := range u.moves() {
		if !m.isSpare() {
			keys = append(keys, backoffKey(m.Pod))
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// noteOrders backs off from a replacement's workloads if, once it has begun to drain, a node is ordered for one of them or for a buffer.
func (p *planner) noteOrders(u *underWay) {
	if len(p.Growing) == 0 || u.LandedAt.IsZero() {
		return
	}
	lacksNode := func(placed Placed) bool {
		_, exists := cluster.Find(p.State.Nodes, "", placed.Node)
		return !exists
	}
	if !slices.ContainsFunc(p.Spare, lacksNode) && !slices.ContainsFunc(p.Placed, func(placed Placed) bool {
		return placed.Pod.Urgency == demand.Needed && lacksNode(placed) && slices.Contains(u.Workloads, backoffKey(placed.Pod))
	}) {
		return
	}
	for _, key := range u.Workloads {
		p.memory.Backoffs = with(p.memory.Backoffs, key, Backoff{p.memory.Backoffs[key].Failures + 1, p.State.Now})
	}
	// A replacement fails only once.
	u.Workloads = nil
}

// backsOff keeps a node that has a pod of such a workload.
func (s *search) backsOff(c *candidate) bool {
	for i := 0; i < len(c.evict) && len(s.memory.Backoffs) > 0; i++ {
		pod := c.evict[i]
		owner := s.Workloads.Owner(pod)
		if b := s.memory.Backoffs[pod.Namespace+"/"+owner]; s.State.Now.Before(b.until()) {
			c.listed = c.listed || s.waste(c) >= reportedWaste*s.cost(c)
			c.keep(plan.CheckNotWorthMoving, fmt.Sprintf("%d moves of %s in %s have each ended in an order for a node; the next try is after %s",
				b.Failures, owner, pod.Namespace, b.until().UTC().Format(time.RFC3339)), "set --steer-pods, so that evicted pods land where they are planned")
			return true
		}
	}
	return false
}
