package shrink

import (
	"fmt"
	"slices"
	"time"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/demand"
)

// A workload is left alone for firstBackoff after its second failure, and twice as long after each further one.
// Failures are forgotten an hour after the longest backoff would end.
const firstBackoff, longestBackoff = time.Hour, 24 * time.Hour

// Backoff counts the replacements of a workload's nodes that ended in an order after all, or in a drain that
// was called off. No model of the scheduler is exact, and without this the same move could be made, and undone, for ever.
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

func backoffKey(namespace, owner string) string { return namespace + "/" + owner }

// movedWorkloads returns the keys of the workloads whose pods a unit evicts.
func (u unit) movedWorkloads() (keys []string) {
	for _, m := range u.moves() {
		if m.Owner != "" && !m.isSpare() {
			keys = append(keys, backoffKey(m.Namespace, m.Owner))
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// noteOrders counts a failure if a node is ordered for one of a replacement's workloads.
// A buffer counts too, since the evicted pods may have taken its room.
func (p *planner) noteOrders(u *underWay) {
	if len(p.Growing) == 0 {
		return
	}
	if !slices.ContainsFunc(p.Spare, func(placed Placed) bool { return placed.New }) && !slices.ContainsFunc(p.Placed, func(placed Placed) bool {
		return placed.New && placed.Pod.Urgency == demand.Needed && slices.Contains(u.Moved, backoffKey(placed.Pod.Namespace, placed.Pod.Owner))
	}) {
		return
	}
	p.noteFailure(u)
}

// noteFailure counts nothing against a replacement that has not begun to drain, since that has disturbed no pod.
func (p *planner) noteFailure(u *underWay) {
	if u.LandedAt.IsZero() {
		return
	}
	for _, key := range u.Moved {
		// Only a move that began after the last failure is another one.
		if last := p.memory.Backoffs[key]; last.At.Before(u.Began) {
			p.memory.Backoffs = with(p.memory.Backoffs, key, Backoff{last.Failures + 1, p.State.Now})
		}
	}
}

// keepForBackoff keeps a node that has a pod of a workload in backoff, and reports whether it did.
func (s *search) keepForBackoff(c *candidate) bool {
	if len(s.memory.Backoffs) == 0 {
		return false
	}
	remedy := "set --steer-pods, so that evicted pods land where they are planned"
	if s.Steered {
		remedy = "none is needed: the node is judged again then"
	}
	for _, pod := range c.evict {
		owner := s.Workloads.Owner(pod)
		if b := s.memory.Backoffs[backoffKey(pod.Namespace, owner)]; s.State.Now.Before(b.until()) {
			c.listed = c.listed || s.waste(c) >= reportedWaste*s.cost(c)
			c.keep(plan.CheckNotWorthMoving, fmt.Sprintf("%d moves of %s in %s have failed or ended in an order for a node; the next try is after %s",
				b.Failures, owner, pod.Namespace, b.until().UTC().Format(time.RFC3339)), remedy)
			return true
		}
	}
	return false
}
