package nodegroups

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/csi"
	"github.com/tandem/tandem/nodegroups/internal/learn"
)

const (
	// labelGrace is how long a launched node may be ready with other labels or taints
	// than its template's. Controllers often set them just after it joins.
	labelGrace = time.Minute
	// flickerTime is how long after it joins or turns Ready a node may look unready again. The node
	// lifecycle controller's taints come through queues, and can arrive after the condition has passed.
	flickerTime = 30 * time.Second
	// bootSamples is how many launches the boot time is the median of.
	bootSamples = 9
)

// member is a registered node of the group.
type member struct {
	node *corev1.Node
	readiness
	// gone nodes have no machine any more, and so are no part of the target.
	gone bool
	// young nodes are within their startup deadline. One written by hand has no age, and is old.
	young bool
	// joined is when the node registered, or when its machine came back to the group.
	joined time.Time
	// history is what was remembered of the node, if tracked is set.
	history youngNode
	tracked bool

	state      NodeState
	stage      Stage
	waitingFor string
}

// started reports whether the node is known to have been usable.
func (m *member) started() bool { return m.tracked && m.history.Stage == "" }

// launched reports whether the node is a recent answer to one of Tandem's orders.
func (m *member) launched() bool { return !m.history.OrderedAt.IsZero() }

func isYoung(node *corev1.Node, now time.Time, startupTime time.Duration) bool {
	return !node.CreationTimestamp.IsZero() && now.Sub(node.CreationTimestamp.Time).Abs() < startupTime
}

func (g *groupRun) readMembers() {
	g.instances = make(map[string]cloudprovider.Instance, len(g.Instances))
	for _, instance := range g.Instances {
		if instance.ID != "" {
			g.instances[instance.ID] = instance
		}
	}
	g.forgetRemovals()
	for _, name := range slices.Compact(slices.Sorted(slices.Values(g.Members))) {
		node := g.nodes[name]
		if node == nil {
			continue
		}
		m := &member{node: node, readiness: g.taints.Read(node), young: isYoung(node, g.now, g.startupTime), joined: node.CreationTimestamp.Time}
		m.history, m.tracked = g.memory.Young[name]
		g.noticeReturn(m)
		m.gone = g.isGone(m)
		g.memory.StartupTaints = g.memory.StartupTaints || m.StartupTaint != "" && m.StartupTaint != TaintToBeDeleted
		g.members = append(g.members, m)
	}
}

// noticeReturn starts a node's life anew when its machine launches again, as one from a
// warm pool does. Until the kubelet reports, its old Node looks lost and may still be tainted.
func (g *groupRun) noticeReturn(m *member) {
	name := m.node.Name
	removedAt, removed := g.memory.Removed[name]
	stale := removed && g.now.Sub(removedAt) < staleReadTime
	if g.isLaunching(m) && m.Lost && !stale && (removed || m.started() || !m.young && m.history.ReturnedAt.IsZero()) {
		m.history, m.tracked = youngNode{ReturnedAt: g.now}, false
		delete(g.memory.Removed, name) // forgetRemovals has made this map.
	}
	if m.history.ReturnedAt.IsZero() {
		return
	}
	m.joined = notAfter(m.history.ReturnedAt, g.now)
	if m.young = g.now.Sub(m.joined) < g.startupTime; !m.young || m.started() {
		return
	}
	if m.Lost = false; m.Draining && m.node.DeletionTimestamp == nil {
		m.Draining, m.StartupTaint = false, TaintToBeDeleted
	}
}

func (g *groupRun) isLaunching(m *member) bool {
	return g.listed() && g.instances[m.node.Spec.ProviderID].State == cloudprovider.InstanceCreating
}

// forgetRemovals drops the removals that have come to pass, or plainly never will.
func (g *groupRun) forgetRemovals() {
	var kept map[string]time.Time
	for name, at := range g.memory.Removed {
		at = notAfter(at, g.now)
		node, age := g.nodes[name], g.now.Sub(at)
		lingers := node != nil && !node.CreationTimestamp.After(at) && age < g.provisionTime
		if lingers || node == nil && age < staleReadTime {
			if kept == nil {
				kept = map[string]time.Time{}
			}
			kept[name] = at
		}
	}
	g.memory.Removed = kept
}

func (g *groupRun) listed() bool { return g.InstancesListed && g.ReadError == "" }

// isGone trusts a working node over a list that lacks it: lists lag, and come back partial.
func (g *groupRun) isGone(m *member) bool {
	if _, removed := g.memory.Removed[m.node.Name]; removed {
		return true
	}
	if !g.listed() || m.node.Spec.ProviderID == "" {
		return false
	}
	instance, found := g.instances[m.node.Spec.ProviderID]
	if found {
		return instance.State == cloudprovider.InstanceDeleting
	}
	return m.Draining || m.Lost || m.Fault != "" && (!m.young || m.started())
}

func (g *groupRun) classifyMembers() {
	for _, m := range g.members {
		starting := m.young && !m.started() && !m.Lost
		switch {
		case m.gone || m.Draining:
			m.state = NodeBeingDeleted
		case m.Suspended:
			m.state = NodeSuspended
		case m.Fault != "" && (starting || m.young && !m.Lost && g.now.Sub(m.readyAt()) < flickerTime):
			m.state, m.stage, m.waitingFor = NodeNotStarted, StageNotReady, m.Fault
		case starting && m.StartupTaint != "":
			m.state, m.stage, m.waitingFor = NodeNotStarted, StageStarting, "removal of taint "+m.StartupTaint
		case !m.Ready():
			m.state = NodeUnready
		default:
			// A node that never got its devices still runs other pods, so it is not unready.
			m.state = NodeReady
			if starting || m.tracked && !m.started() {
				m.waitingFor = g.lacks(m)
			}
			if starting && m.waitingFor != "" {
				m.state, m.stage = NodeNotStarted, StageStarting
			}
		}
	}
}

// lacks names the first thing that the template promises and a ready node has yet to show.
func (g *groupRun) lacks(m *member) string {
	if device := g.missingDevice(m.node); device != "" {
		return device
	}
	if at := slices.IndexFunc(m.node.Spec.Taints, g.passes); at >= 0 && m.young {
		return "removal of taint " + m.node.Spec.Taints[at].Key
	}
	t := g.templateFor(learn.ZoneOf(m.node.Labels))
	if t == nil {
		return ""
	}
	if len(t.PersistentVolumes) > 0 && len(g.volumesOf(m.node)) == 0 {
		return "its local volumes"
	}
	registered := csi.DriversOf(g.csiNodes[m.node.Name])
	for _, name := range t.awaitedDrivers {
		if !slices.ContainsFunc(registered, func(d csi.NodeDriver) bool { return d.Name == name }) {
			return "CSI driver " + name
		}
	}
	if m.launched() && g.now.Before(m.readyAt().Add(labelGrace)) {
		if mismatch := learn.Compare(t.prediction, g.sampleOfLaunch(m)); len(mismatch.Labels)+len(mismatch.Taints) > 0 {
			return "the labels and taints of its template"
		}
	}
	return ""
}

func (m *member) readyAt() time.Time {
	if m.ReadySince.After(m.joined) {
		return m.ReadySince
	}
	return m.joined
}

// rememberMembers follows the young nodes, and draws the lessons of those that
// have just become usable or missed their deadline.
func (g *groupRun) rememberMembers() {
	young := map[string]youngNode{}
	neverStarted := ""
	for _, m := range g.members {
		switch {
		case m.started() || !m.launched() || m.state == NodeBeingDeleted:
		case m.state == NodeReady && m.waitingFor == "":
			g.measureBoot(m)
		case !m.young:
			neverStarted = m.node.Name
		}
		if m.young {
			young[m.node.Name] = youngNode{OrderedAt: m.history.OrderedAt, ReturnedAt: m.history.ReturnedAt, Stage: m.stageToRemember()}
		} else if !m.history.ReturnedAt.IsZero() && g.isLaunching(m) {
			// It has had its time, and must not be taken to return again.
			young[m.node.Name] = youngNode{ReturnedAt: m.history.ReturnedAt, Stage: StageNotReady}
		}
	}
	for name, history := range g.memory.Young {
		// A partial reading must not make a node look new in the next.
		if _, seen := young[name]; !seen && g.nodes[name] != nil && isYoung(g.nodes[name], g.now, g.startupTime) {
			young[name] = history
		}
	}
	if g.memory.Young = young; len(young) == 0 {
		g.memory.Young = nil
	}
	if neverStarted != "" {
		g.launchNeverStarted(neverStarted)
	}
}

func (m *member) stageToRemember() Stage {
	switch {
	case m.started() || m.state == NodeReady:
		return ""
	case m.stage == "":
		return StageNotReady
	}
	return m.stage
}

// launchNeverStarted lets one bad machine be replaced at once, and backs off from the second.
func (g *groupRun) launchNeverStarted(node string) {
	if g.memory.Failures.Count == 0 {
		g.memory.Failures = g.memory.Failures.noted(g.now)
		return
	}
	g.fail(Backoff{Code: CodeTimeout, Message: fmt.Sprintf("node %s was not usable %s after it registered", node, g.startupTime)})
}

func (g *groupRun) measureBoot(m *member) {
	usableAt := g.now
	// The node's own record is exact, even if Tandem was not looking, unless it had more to wait for.
	if m.history.Stage != StageStarting && !m.ReadySince.IsZero() {
		usableAt = notAfter(m.readyAt(), g.now)
	}
	if took := usableAt.Sub(m.history.OrderedAt); took >= 0 && took <= g.provisionTime+g.startupTime {
		kept := g.memory.BootTimes[max(0, len(g.memory.BootTimes)-bootSamples+1):]
		g.memory.BootTimes = append(slices.Clip(kept), metav1.Duration{Duration: max(took.Round(time.Second), time.Second)})
	}
}

func (g *groupRun) bootTime() time.Duration {
	if len(g.memory.BootTimes) == 0 {
		return durationOr(g.Options.BootTime, g.config.DefaultBootTime)
	}
	samples := make([]time.Duration, len(g.memory.BootTimes))
	for i, sample := range g.memory.BootTimes {
		samples[i] = sample.Duration
	}
	slices.Sort(samples)
	return samples[len(samples)/2]
}
