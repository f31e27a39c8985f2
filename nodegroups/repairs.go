package nodegroups

import (
	"fmt"
	"slices"

	"github.com/tandem/tandem/internal/words"
	"github.com/tandem/tandem/nodegroups/internal/ledger"
)

// repairs takes out of the target what will never become a node. Together they
// lower it by no more than the gap, so none can cost a working machine.
func (g *groupRun) repairs(clusterHealthy bool) []Repair {
	if g.ReadError != "" || !g.memory.RepairedAt.IsZero() {
		return nil
	}
	r := repairList{group: g.ID, gap: g.gap - max(0, g.target-g.TargetSize), aboveMin: min(g.target, g.TargetSize) - g.draining() - g.MinSize}
	if clusterHealthy && len(g.failed) > 0 && g.undeletable() == "" {
		var ids []string
		for _, instance := range g.failed {
			ids = append(ids, instance.ID)
		}
		r.delete(DeleteFailed, ids, g.config.ForceDeleteFailed && g.CanForceDelete, "failed to launch: "+g.failed[0].Error.Error())
	}
	if g.undeletable() == "" && g.instancesMatchNodes() {
		r.delete(DeleteUnregistered, g.overdueInstances(), g.config.ForceDeleteUnregistered && g.CanForceDelete, fmt.Sprintf("did not register within %s", g.provisionTime))
	}
	if clusterHealthy {
		r.decrease(g.requests.Count(func(r ledger.Request) bool { return r.Late && r.Unfilled() }))
	}
	return r.repairs
}

// draining counts the nodes that are in the target, but about to be taken out of it.
func (g *groupRun) draining() int {
	n := 0
	for _, m := range g.members {
		if m.Draining && !m.gone {
			n++
		}
	}
	return n
}

func (g *groupRun) overdueInstances() []string {
	var ids []string
	for _, r := range g.requests {
		if r.Late && !r.Unfilled() && !g.instances[r.Instance].Protected && !g.mayBeForeign(r) {
			ids = append(ids, r.Instance)
		}
	}
	slices.Sort(ids)
	return ids
}

// mayBeForeign reports a machine that Tandem did not order, in a group that has never had
// a node here. If discovery has picked up another cluster's group, it is a working node there.
func (g *groupRun) mayBeForeign(r ledger.Request) bool {
	return !r.Unfilled() && !r.Ordered && len(g.members) == 0 && g.memory.Picture == nil
}

// instancesMatchNodes reports whether every node is found among the instances. If
// one is not, an instance that looks unregistered may be that very node.
func (g *groupRun) instancesMatchNodes() bool {
	return !slices.ContainsFunc(g.members, func(m *member) bool {
		_, found := g.instances[m.node.Spec.ProviderID]
		return !found && !m.gone
	})
}

type repairList struct {
	group string
	// gap and aboveMin are how much further the target may fall.
	gap      int
	aboveMin int
	repairs  []Repair
}

func (l *repairList) take(wanted int, force bool) int {
	n := min(wanted, l.gap)
	if !force {
		n = min(n, l.aboveMin)
	}
	n = max(0, n)
	l.gap -= n
	l.aboveMin -= n
	return n
}

func (l *repairList) delete(action RepairAction, ids []string, force bool, what string) {
	if n := l.take(len(ids), force); n > 0 {
		l.repairs = append(l.repairs, Repair{
			Group: l.group, Action: action, Instances: ids[:n], Count: n, Force: force, Message: words.Count(n, "machine") + " " + what,
		})
	}
}

func (l *repairList) decrease(unfilled int) {
	if n := l.take(unfilled, false); n > 0 {
		l.repairs = append(l.repairs, Repair{
			Group: l.group, Action: DecreaseTarget, Count: n, Message: "the target holds " + words.Count(n, "request") + " that no machine has filled",
		})
	}
}
