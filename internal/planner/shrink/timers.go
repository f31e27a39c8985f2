package shrink

import (
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/nodegroups"
)

const (
	// unknownWait stands for the time that a pod or another removal will take.
	unknownWait = 30 * time.Second
	// Timers start again after longestGap with no plan. JudgedAt is coarse, so that the saved memory rarely changes.
	longestGap, judgedAtStep = time.Hour, 10 * time.Minute
)

// resumed drops the failures and cooldowns that have run out. A time after now is
// left by a clock that jumped back, and becomes now.
func (m Memory) resumed(now time.Time, config Config) Memory {
	running := func(at time.Time, length time.Duration) time.Time {
		if at.After(now) {
			at = now
		}
		if now.Sub(at) >= length {
			return time.Time{}
		}
		return at
	}
	var next Memory
	if m.JudgedAt.IsZero() || now.Sub(m.JudgedAt) <= longestGap {
		next.UnneededSince = m.UnneededSince
	}
	for node, at := range m.FailedAt {
		if at = running(at, config.RecheckTimeout); !at.IsZero() {
			put(&next.FailedAt, node, at)
		}
	}
	for group, a := range m.Groups {
		a = Activity{running(a.Added, config.DelayAfterAdd), running(a.Removed, config.DelayAfterDelete), running(a.Failed, config.DelayAfterFailure)}
		if a != (Activity{}) {
			put(&next.Groups, group, a)
		}
	}
	for node, bar := range m.Barred {
		if bar.At = running(bar.At, barTime); !bar.At.IsZero() {
			put(&next.Barred, node, bar)
		}
	}
	for key, b := range m.Backoffs {
		if b.At = running(b.At, longestBackoff+firstBackoff); !b.At.IsZero() {
			put(&next.Backoffs, key, b)
		}
	}
	if config.Consolidation.Enabled {
		if next.Load = m.Load; m.Load.DeclinedAt.After(now) {
			next.Load.DeclinedAt = now
		}
	}
	return next
}

func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

// unneededSince returns when a node's timer started, and whether that was before this plan.
func (p *planner) unneededSince(node *corev1.Node) (time.Time, bool) {
	now := p.State.Now
	since, timed := p.memory.UnneededSince[node.Name]
	if _, failed := p.memory.FailedAt[node.Name]; len(p.memory.UnneededSince) == 0 && !failed {
		since, timed = taintedSince(node, nodegroups.TaintDeletionCandidate)
		timed = timed && now.Sub(since) <= p.config.CandidateTTL && p.config.CandidateTTL > 0
	}
	// A timer from before the node's creation belongs to an earlier node of its name.
	if !timed || since.After(now) || since.Before(node.CreationTimestamp.Time) {
		return now, false
	}
	return since, true
}

func taintedSince(node *corev1.Node, key string) (time.Time, bool) {
	for _, taint := range node.Spec.Taints {
		if taint.Key == key {
			seconds, err := strconv.ParseInt(taint.Value, 10, 64)
			return time.Unix(seconds, 0).UTC(), err == nil
		}
	}
	return time.Time{}, false
}

// startWait marks a unit as removed, and says when.
func (p *planner) startWait(u unit) {
	after := p.wait(u)
	for _, c := range u {
		c.removed, c.after = true, after
	}
	for _, c := range u {
		if len(c.finishing) > 0 {
			u.postpone("pod " + nameOf(c.finishing[0]) + " to finish")
		} else if c.follows {
			u.postpone("nodes in fuller zones to go")
		}
	}
}

// wait is what is left of a unit's timers and of any cooldown, which run side by side.
func (p *planner) wait(u unit) time.Duration {
	if p.returned(u) {
		return 0
	}
	var left time.Duration
	for _, c := range u {
		group := c.group
		length, override := p.config.UnneededTime, group.Options.ScaleDownUnneededTime
		if c.unready {
			length, override = p.config.UnreadyTime, group.Options.ScaleDownUnreadyTime
		}
		if override != nil {
			length = override.Duration
		}
		left = max(left, p.cooldown(group.ID), length-p.State.Now.Sub(c.since))
	}
	// Rounding up keeps a wait that is nearly over from reading as none.
	return (left + time.Second - 1).Truncate(time.Second)
}

func (p *planner) cooldown(group string) time.Duration {
	if p.config.CooldownScope == CooldownGroup {
		return p.ownCooldown(group)
	}
	return p.longestCooldown
}

func (p *planner) ownCooldown(group string) time.Duration {
	a, now := p.memory.Groups[group], p.State.Now
	if p.Growing[group] > 0 {
		a.Added = now
	}
	left := func(start time.Time, length time.Duration) time.Duration {
		if start.IsZero() {
			return 0
		}
		return length - now.Sub(start)
	}
	return max(0, left(a.Added, p.config.DelayAfterAdd), left(a.Removed, p.config.DelayAfterDelete), left(a.Failed, p.config.DelayAfterFailure))
}

// nextMemory keeps the timers of the nodes that can go. One that could not be
// judged in this loop keeps the timer it had, so a flaky cloud does not stop scale-down.
func (p *planner) nextMemory() Memory {
	next := p.memory
	next.UnneededSince = nil
	keep := func(node string, since time.Time) {
		put(&next.UnneededSince, node, since)
		next.JudgedAt = p.State.Now.Truncate(judgedAtStep)
	}
	for node, since := range p.memory.UnneededSince {
		if c := p.byName[node]; p.unjudged && p.takesPods(node) && (c == nil && len(p.awaited[node]) == 0 || c != nil && c.unblocked) {
			keep(node, since)
		}
	}
	for _, c := range p.candidates {
		// A drain's pods may be planned onto any node, which says nothing of its need.
		passing := p.draining && !slices.ContainsFunc(p.awaited[c.name()], func(pod *demand.Pod) bool { return pod.Urgency != demand.Needed })
		judged := slices.ContainsFunc(c.reasons, func(r plan.Reason) bool {
			if r.Check == plan.CheckUtilization {
				return !p.consolidating || c.unblocked
			}
			return r.Check != plan.CheckNodeGroup && r.Check != plan.CheckTimeBudget && (r.Check != plan.CheckAwaitedPods || !passing)
		})
		if c.removed || c.timed && !judged {
			keep(c.name(), c.since)
		}
	}
	return next
}
