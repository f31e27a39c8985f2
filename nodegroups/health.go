package nodegroups

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/cloudprovider"
)

func (c *Counts) add(state NodeState) {
	switch state {
	case NodeReady:
		c.Ready++
	case NodeNotStarted:
		c.NotStarted++
	case NodeUnready:
		c.Unready++
	case NodeBeingDeleted:
		c.BeingDeleted++
	case NodeSuspended:
		c.Suspended++
	}
}

// tooMany applies the health gate, of which both limits must be exceeded.
func (c Config) tooMany(broken, total int) bool {
	return broken > c.OKUnreadyCount && float64(broken) > c.MaxUnreadyPercent/100*float64(total)
}

func (g *groupRun) health() Health {
	h := Health{Healthy: true}
	for _, m := range g.members {
		h.Nodes.add(m.state)
	}
	h.Nodes.Unregistered = len(g.failed)
	for _, r := range g.requests {
		switch {
		case r.Unfilled():
		case r.Late:
			h.Nodes.LongUnregistered++
		default:
			h.Nodes.Unregistered++
		}
	}
	broken := h.Nodes.Unready + h.Nodes.LongUnregistered
	if total := broken + h.Nodes.Ready + h.Nodes.NotStarted + h.Nodes.Suspended; g.config.tooMany(broken, total) {
		h.Healthy = false
		h.Message = fmt.Sprintf("%d of its %d nodes are unready or never registered", broken, total)
	}
	return h
}

func (a *Assessment) addUnmanaged(c *cluster) {
	for name, node := range c.nodes {
		if _, managed := a.nodes[name]; managed {
			continue
		}
		state := NodeUnready
		switch r := c.taints.Read(node); {
		case r.Draining:
			state = NodeBeingDeleted
		case r.Suspended:
			state = NodeSuspended
		case r.Ready():
			state = NodeReady
		case !r.Lost && isYoung(node, c.now, c.config.MaxNodeStartupTime):
			state = NodeNotStarted
		}
		a.nodes[name] = placedNode{state: state, virtual: isVirtual(node)}
	}
}

// isVirtual recognises a virtual kubelet.
func isVirtual(node *corev1.Node) bool {
	return node.Labels["type"] == "virtual-kubelet" ||
		slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == "virtual-kubelet.io/provider" })
}

func (a *Assessment) clusterHealth(config Config) Health {
	var h Health
	machines := 0
	for _, node := range a.nodes {
		if !node.virtual {
			h.Nodes.add(node.state)
			machines++
		}
	}
	for _, g := range a.Groups {
		h.Nodes.Unregistered += g.Health.Nodes.Unregistered
		h.Nodes.LongUnregistered += g.Health.Nodes.LongUnregistered
	}
	switch {
	case config.tooMany(h.Nodes.Unready, machines):
		h.Message = fmt.Sprintf("%d of %d nodes are unready, which is more than both %d and %g%%",
			h.Nodes.Unready, machines, config.OKUnreadyCount, config.MaxUnreadyPercent)
	case h.Nodes.Ready == 0 && !config.ScaleUpFromZero:
		h.Message = "no node is ready, and --scale-up-from-zero is off"
	default:
		h.Healthy = true
	}
	return h
}

func (g *groupRun) closures(group Group) []Closure {
	var closed []Closure
	if g.ReadError != "" {
		closed = append(closed, Closure{ClosedUnreadable, "could not be read: " + g.ReadError})
	}
	if b := group.Backoff; b != nil {
		cause := cloudprovider.LaunchError{Code: b.Code, Message: b.Message}
		closed = append(closed, Closure{ClosedBackoff, fmt.Sprintf("backed off until %s after %s", b.Until.UTC().Format(time.RFC3339), cause.Error())})
	}
	if !group.Health.Healthy {
		closed = append(closed, Closure{ClosedUnhealthy, group.Health.Message})
	}
	for _, notice := range g.Notices {
		if notice.BlocksScaleUp {
			closed = append(closed, Closure{ClosedSuspended, notice.Message})
		}
	}
	if len(g.templates) == 0 && g.ReadError == "" {
		closed = append(closed, Closure{ClosedNoTemplate, "the size of its nodes is unknown: none is declared, and none has been seen"})
	}
	return closed
}

func (g *groupRun) undeletable() string {
	if g.ReadError != "" {
		return "could not be read: " + g.ReadError
	}
	for _, notice := range g.Notices {
		if notice.BlocksScaleDown {
			return notice.Message
		}
	}
	return ""
}
