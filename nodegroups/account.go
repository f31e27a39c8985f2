package nodegroups

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/internal/words"
	"github.com/tandem/tandem/nodegroups/internal/ledger"
)

const (
	// maxRequests bounds the nodes awaited in one group, whatever its target says.
	maxRequests = 20000
	// clockSkew is how far the API server's clock may be behind Tandem's.
	clockSkew = time.Minute
)

// account divides the group's target among its registered nodes, its failed
// instances and open requests, so that each is counted once.
func (g *groupRun) account() {
	g.target = g.believedTarget()
	g.requests = ledger.Open(g.memory.Requests, g.now, maxRequests)
	unregistered := g.sortInstances()
	g.welcomeNewcomers(unregistered)
	if g.ReadError == "" {
		g.reconcile(unregistered)
		g.noticeFailedInstances()
	} else {
		g.target = max(g.target, g.registered()+len(g.requests))
		g.gap = len(g.requests)
	}
	late := g.requests.GiveUp(func(r ledger.Request) bool { return !g.now.Before(g.deadline(r)) })
	if late > 0 && g.gap > 0 {
		g.fail(Backoff{Code: CodeTimeout, Message: fmt.Sprintf("%s did not register within %s", words.Count(late, "node"), g.provisionTime)})
	}
	g.memory.Requests = g.requests.Batches()
}

// deadline counts from the order, but leaves a machine that the cloud launched late
// its time to boot: a replacement would be slower still.
func (g *groupRun) deadline(r ledger.Request) time.Time {
	deadline := r.At.Add(g.provisionTime)
	if booted := r.LaunchedAt.Add(g.provisionTime / 2); !r.Unfilled() && booted.After(deadline) {
		return booted
	}
	return deadline
}

// believedTarget is the cloud's figure, unless it is older than the latest order.
func (g *groupRun) believedTarget() int {
	reported, f := max(0, g.TargetSize), &g.memory.Floor
	if f.At.IsZero() {
		*f = expectedTarget{}
		return reported
	}
	f.Shown = f.Shown || g.ReadError == "" && reported >= f.Target
	switch age := g.now.Sub(f.At); {
	case age < staleReadTime, !f.Shown && (age < unshownOrderTime || g.ReadError != ""):
		return max(reported, f.Target)
	case f.Shown:
		*f = expectedTarget{}
	default:
		g.memory.dropLatestOrder()
		g.memory.Failures = g.memory.Failures.noted(g.now)
	}
	return reported
}

// sortInstances collects the failed instances, and returns the others that have no Node.
func (g *groupRun) sortInstances() (unregistered []string) {
	if !g.listed() {
		return nil
	}
	for id, instance := range g.instances {
		switch {
		case g.providerIDs[id] || instance.State == cloudprovider.InstanceDeleting:
		case instance.Error != nil:
			g.failed = append(g.failed, instance)
		default:
			unregistered = append(unregistered, id)
		}
	}
	slices.SortFunc(g.failed, func(a, b cloudprovider.Instance) int { return strings.Compare(a.ID, b.ID) })
	slices.Sort(unregistered)
	return unregistered
}

// welcomeNewcomers closes the request behind each node that is seen for the first time.
func (g *groupRun) welcomeNewcomers(unregistered []string) {
	var newcomers []*member
	arrived := map[string]bool{}
	for _, m := range g.members {
		if m.young && !m.tracked && !m.gone {
			newcomers = append(newcomers, m)
			arrived[m.node.Spec.ProviderID] = true
		}
	}
	if g.ReadError == "" {
		g.requests.Release(func(id string) bool {
			_, awaited := slices.BinarySearch(unregistered, id)
			return awaited || arrived[id]
		})
	}
	slices.SortStableFunc(newcomers, func(a, b *member) int { return a.joined.Compare(b.joined) })
	for _, m := range newcomers {
		request, found := g.requests.Close(m.node.Spec.ProviderID, m.joined.Add(clockSkew))
		if found {
			if g.newcomers == nil {
				g.newcomers = map[string]string{}
			}
			g.newcomers[m.node.Name] = request.Order
		}
		if request.Ordered {
			m.history.OrderedAt = request.At
		}
	}
}

func (g *groupRun) registered() int {
	n := 0
	for _, m := range g.members {
		if !m.gone {
			n++
		}
	}
	return n
}

func (g *groupRun) reconcile(unregistered []string) {
	g.requests.Tie(unregistered, g.now, g.provisionTime)
	g.gap = min(max(0, g.target-g.registered()), maxRequests)
	unfilled := max(0, g.gap-len(g.failed)-len(unregistered))
	// A target read before a removal still holds that node. It is not on its way back.
	// A target that Tandem believes over the cloud's has been lowered already, and so has that of its latest order.
	stale := 0
	if g.target <= g.TargetSize {
		aboveOrder := max(0, g.target-g.memory.Floor.Target)
		stale = min(max(0, unfilled-g.requests.Count(ledger.Request.Unfilled)), g.recentRemovals(), aboveOrder)
	}
	g.target -= stale
	g.gap -= stale
	g.requests.SetUnfilled(unfilled-stale, g.now)
}

func (g *groupRun) recentRemovals() int {
	n := 0
	for _, at := range g.memory.Removed {
		if g.now.Sub(at) < staleReadTime {
			n++
		}
	}
	return n
}

// noticeFailedInstances backs off at a new failure, and stops waiting for whatever
// else the cloud has not begun to launch.
func (g *groupRun) noticeFailedInstances() {
	if !g.listed() {
		return
	}
	// Clouds reuse the IDs of unfilled requests, so after a repair and a new order an old ID is news.
	reordered := !g.memory.RepairedAt.IsZero() && g.memory.Floor.At.After(g.memory.RepairedAt)
	var seen []string
	var cause *cloudprovider.LaunchError
	for _, instance := range g.failed {
		seen = append(seen, instance.ID)
		if _, known := slices.BinarySearch(g.memory.FailedInstances, instance.ID); cause == nil && (!known || reordered) {
			cause = instance.Error
		}
	}
	g.memory.FailedInstances = seen
	if reordered {
		g.memory.RepairedAt = time.Time{}
	}
	if cause != nil {
		g.fail(causeOf(cause))
		g.requests.GiveUp(ledger.Request.Unfilled)
	}
}

func (g *groupRun) fail(cause Backoff) {
	g.memory.Failures = g.memory.Failures.backOff(cause, g.now, g.config)
}
