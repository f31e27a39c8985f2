package world

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/nodegroups"
)

// Stock is how a group answers an order.
type Stock int

// The kinds of Stock.
const (
	InStock Stock = iota
	// RefusesOrders fails the call itself.
	RefusesOrders
	// FailsLaunches lists the machines with a capacity error.
	FailsLaunches
	// NeverRegisters starts machines that never become nodes.
	NeverRegisters
	// NeverLaunches raises the target, and lists no machine until the group is in stock again.
	NeverLaunches
)

// StockOut is the cloud's refusal.
func StockOut() *cloudprovider.LaunchError {
	return &cloudprovider.LaunchError{Code: "OutOfStock", Message: "no machines are left", OutOfResources: true}
}

// Group is a node group. Like an Auto Scaling group, it replaces the machines that it loses.
type Group struct {
	Name     string
	Min, Max int
	// Price is negative if it is unknown.
	Price    float64
	BootTime time.Duration
	Stock    Stock
	// Declared is what the provider says of the group's machines, and Templates, one
	// for each zone, are what they turn out to be.
	Declared  *cloudprovider.Template
	Templates []nodegroups.Template
	Options   cloudprovider.Options
	Notices   []cloudprovider.Notice
	Machines  []*Machine

	world    *World
	launched int
}

// Machine is one unit of a group's target, or a machine on its way out.
type Machine struct {
	// Name is its node's too.
	Name, Zone string
	// Serial numbers a group's launches from 1.
	Serial int
	// Stock is the group's when the machine was asked for.
	Stock     Stock
	Protected bool
	// It registers at BootsAt, and is gone at GoneAt if that is set.
	BootsAt, GoneAt time.Time
	Registered      bool

	id string
	// template is nil for a machine that was there before the world began.
	template *nodegroups.Template
	// retried is set if the cloud launches it by itself once the group is in stock.
	retried bool
	// joining is set while its node has registered, and is not ready yet.
	joining bool
}

// ID is the machine's provider ID.
func (m *Machine) ID() string { return m.id }

// Going reports whether the machine has been deleted.
func (m *Machine) Going() bool { return !m.GoneAt.IsZero() }

// Booting reports whether the machine is on its way to becoming a node.
func (m *Machine) Booting() bool { return !m.Registered && m.Stock == InStock && !m.Going() }

func (m *Machine) nextChange(joinTime time.Duration) time.Time {
	switch {
	case m.Booting():
		return m.BootsAt.Add(-joinTime)
	case m.joining:
		return Earliest(m.BootsAt, m.GoneAt)
	}
	return m.GoneAt
}

// PutGroup adds a group, whose machines are those of the named nodes.
func (w *World) PutGroup(g *Group, members ...string) {
	g.world, w.Groups = w, append(w.Groups, g)
	for _, name := range members {
		node := w.Node(name)
		m := &Machine{Name: name, Zone: cluster.ZoneOf(node), Registered: true, id: w.Name + "://" + name}
		g.Machines = append(g.Machines, m)
		w.PutNode(With(node, func(n *corev1.Node) { n.Spec.ProviderID = m.id }))
	}
}

// Group returns the group of this name, or nil.
func (w *World) Group(name string) *Group {
	if i := slices.IndexFunc(w.Groups, func(g *Group) bool { return g.Name == name }); i >= 0 {
		return w.Groups[i]
	}
	return nil
}

// MachineOf returns a node's machine and its group, which are nil if the node is unmanaged.
func (w *World) MachineOf(node *corev1.Node) (*Machine, *Group) {
	for _, g := range w.Groups {
		if m := g.Machine(node.Spec.ProviderID); m != nil {
			return m, g
		}
	}
	return nil, nil
}

// Machine returns the machine with this provider ID, or nil.
func (g *Group) Machine(id string) *Machine {
	if i := slices.IndexFunc(g.Machines, func(m *Machine) bool { return m.id == id }); i >= 0 {
		return g.Machines[i]
	}
	return nil
}

// Target counts the machines that are not going.
func (g *Group) Target() int {
	target := 0
	for _, m := range g.Machines {
		if !m.Going() {
			target++
		}
	}
	return target
}

// Launched is the Serial of the latest machine.
func (g *Group) Launched() int { return g.launched }

// Launch raises the target by one.
func (g *Group) Launch() *Machine {
	m := &Machine{retried: g.Stock == NeverLaunches}
	for m.Name == "" || g.world.Node(m.Name) != nil {
		g.launched++
		m.Serial, m.Name = g.launched, fmt.Sprintf("%s-%d", g.Name, g.launched)
	}
	m.id = g.world.Name + "://" + m.Name
	g.start(m)
	g.Machines = append(g.Machines, m)
	return m
}

func (g *Group) start(m *Machine) {
	m.Stock, m.template, m.BootsAt = g.Stock, g.nextTemplate(), g.world.Clock().Add(g.BootTime)
	if m.template == nil || m.Stock == RefusesOrders {
		m.Stock = FailsLaunches
	} else {
		m.Zone = m.template.Zone
	}
	g.world.Revision++
}

// nextTemplate picks the group's emptiest working zone, and is nil if it can launch nowhere.
func (g *Group) nextTemplate() *nodegroups.Template {
	machines := map[string]int{}
	for _, m := range g.Machines {
		if m.Stock == InStock && !m.Going() {
			machines[m.Zone]++
		}
	}
	var best *nodegroups.Template
	for i := range g.Templates {
		if zone := g.Templates[i].Zone; !g.world.zonesDown[zone] && (best == nil || machines[zone] < machines[best.Zone]) {
			best = &g.Templates[i]
		}
	}
	return best
}

// Lose ends a machine behind the controller's back, and returns its replacement. Its node lingers for a while.
func (g *Group) Lose(m *Machine, lingers time.Duration) *Machine {
	m.GoneAt = g.world.Clock().Add(lingers)
	replacement := g.Launch()
	replacement.retried = true
	return replacement
}

// LoseNode takes a node away at once, with its machine if it has one.
func (w *World) LoseNode(node *corev1.Node) {
	if m, g := w.MachineOf(node); m != nil && !m.Going() {
		g.Lose(m, 0)
	}
	w.dropNode(node.Name)
}

// FailZone loses a zone's nodes and machines. None launches there until RestoreZone.
func (w *World) FailZone(zone string) {
	w.zonesDown[zone] = true
	for _, node := range slices.Clone(w.Nodes) {
		if cluster.ZoneOf(node) == zone {
			w.LoseNode(node)
		}
	}
	for _, g := range w.Groups {
		for _, m := range g.Machines {
			if m.Booting() && m.Zone == zone {
				g.Lose(m, 0)
			}
		}
	}
}

// RestoreZone ends a zone's failure.
func (w *World) RestoreZone(zone string) { delete(w.zonesDown, zone) }

func (w *World) stepCloud() {
	for _, g := range w.Groups {
		for _, m := range g.Machines {
			if m.retried && m.Stock != InStock && m.Stock != NeverRegisters && !m.Going() && g.Stock == InStock && g.nextTemplate() != nil {
				g.start(m)
			}
			if m.Booting() && !w.Now.Before(m.BootsAt.Add(-w.JoinTime)) {
				w.Register(m, w.Now)
			}
			if joining := m.Registered && w.Now.Before(m.BootsAt); joining != m.joining {
				m.joining = joining
				w.setReady(m.Name, !joining)
			}
		}
		g.Machines = slices.DeleteFunc(g.Machines, func(m *Machine) bool {
			gone := m.Going() && !w.Now.Before(m.GoneAt)
			if gone {
				w.dropNode(m.Name)
			}
			return gone
		})
	}
}

// setReady does the part of a new node's kubelet, and of the node lifecycle controller.
func (w *World) setReady(name string, ready bool) {
	node := w.Node(name)
	if node == nil {
		return
	}
	w.PutNode(With(node, func(n *corev1.Node) {
		status := corev1.ConditionTrue
		n.Spec.Taints = slices.DeleteFunc(slices.Clone(n.Spec.Taints), func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeNotReady })
		if !ready {
			status, n.Spec.Taints = corev1.ConditionFalse, append(n.Spec.Taints, corev1.Taint{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule})
		}
		n.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: status, LastTransitionTime: w.now()}}
	}))
	// The scheduler never saw it open.
	delete(w.lagging, name)
}

// Register gives a machine its node, ready since the given time.
func (w *World) Register(m *Machine, since time.Time) {
	made, at := m.template.Stamp(m.Name), metav1.NewTime(since)
	node := made.Node
	delete(node.Labels, nodegroups.TemplateLabel)
	node.UID, node.CreationTimestamp, node.Spec.ProviderID = w.newUID(), at, m.id
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastTransitionTime: at}}
	m.Registered, m.BootsAt = true, Earliest(m.BootsAt, since.Add(w.JoinTime))
	w.PutNode(node)
	if made.CSINode != nil {
		Put(&w.CSINodes, made.CSINode)
	}
	for _, pod := range made.Pods {
		pod.CreationTimestamp, pod.Status = at, started(pod.Status, at, true)
		w.PutPod(pod)
	}
	for _, slice := range made.ResourceSlices {
		Put(&w.ResourceSlices, slice)
	}
	for _, claim := range made.ResourceClaims {
		Put(&w.ResourceClaims, claim)
	}
}

// dropNode takes a node's pods with it.
func (w *World) dropNode(name string) {
	for _, pod := range w.PodsWhere(func(pod *corev1.Pod) bool { return pod.Spec.NodeName == name }) {
		w.replaceIfUnmanaged(pod)
		w.dropPod(pod)
	}
	Drop(&w.Nodes, "", name)
	Drop(&w.CSINodes, "", name)
	delete(w.lagging, name)
	w.ResourceSlices = slices.DeleteFunc(w.ResourceSlices, func(s *resourcev1.ResourceSlice) bool {
		return s.Spec.NodeName != nil && *s.Spec.NodeName == name
	})
	w.Changed()
}

func (g *Group) instances() []cloudprovider.Instance {
	list := make([]cloudprovider.Instance, 0, len(g.Machines))
	for _, m := range g.Machines {
		instance := cloudprovider.Instance{ID: m.id, State: cloudprovider.InstanceCreating, Zone: m.Zone, Protected: m.Protected}
		switch {
		case m.Stock == NeverLaunches:
			continue
		case m.Going():
			instance.State = cloudprovider.InstanceDeleting
		case m.Registered:
			instance.State = cloudprovider.InstanceRunning
		case m.Stock == FailsLaunches:
			instance.Error = StockOut()
		}
		list = append(list, instance)
	}
	return list
}

// Observe returns the groups as a source would read them from a provider that never fails.
func (w *World) Observe() []nodegroups.Observation {
	observed := make([]nodegroups.Observation, len(w.Groups))
	for i, g := range w.Groups {
		seen := nodegroups.Observation{
			ID: g.Name, MinSize: g.Min, MaxSize: g.Max, TargetSize: g.Target(), Instances: g.instances(), InstancesListed: true,
			Template: g.Declared, Options: g.Options, Notices: g.Notices,
		}
		if g.Price >= 0 {
			seen.HourlyPrice = new(g.Price)
		}
		for _, m := range g.Machines {
			if m.Registered {
				seen.Members = append(seen.Members, m.Name)
			}
		}
		slices.Sort(seen.Members)
		slices.SortFunc(seen.Instances, func(a, b cloudprovider.Instance) int { return strings.Compare(a.ID, b.ID) })
		observed[i] = seen
	}
	slices.SortFunc(observed, func(a, b nodegroups.Observation) int { return strings.Compare(a.ID, b.ID) })
	return observed
}
