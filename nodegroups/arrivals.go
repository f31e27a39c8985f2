package nodegroups

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tandem/tandem/nodegroups/internal/learn"
	"github.com/tandem/tandem/nodegroups/internal/ledger"
)

// isArriving reports whether a member is simulated as it will be, rather than as it is.
func (g *groupRun) isArriving(m *member) bool {
	return m.state == NodeNotStarted && len(g.templates) > 0
}

// arrivals lists the registered nodes that are still starting, by name, and then
// the open requests, oldest first.
func (g *groupRun) arrivals() []Arrival {
	if len(g.templates) == 0 {
		return nil
	}
	var arrivals []Arrival
	load := zoneLoad{}
	for _, m := range g.members {
		if m.state != NodeBeingDeleted {
			load[learn.ZoneOf(m.node.Labels)]++
		}
		if g.isArriving(m) {
			arrivals = append(arrivals, g.registeredArrival(m))
		}
	}
	awaited := slices.DeleteFunc(slices.Clone(g.requests), func(r ledger.Request) bool { return r.Late })
	awaited = awaited[:min(len(awaited), g.gap)]
	for _, r := range awaited {
		load[g.instances[r.Instance].Zone]++
	}
	serial := 0
	for _, r := range awaited {
		a := Arrival{Stage: StageOrdered, Order: r.Order, Since: r.At, Deadline: g.deadline(r), WaitingFor: "its machine to register"}
		if r.Unfilled() && g.listed() {
			a.WaitingFor = "the cloud to launch a machine"
		}
		zone := g.instances[r.Instance].Zone
		t := g.templateFor(zone)
		if len(g.templates) > 1 && t.Zone != zone {
			t, a.ZoneGuessed = load.emptiest(g.templates), true
			load[t.Zone]++
		}
		a.Machine = t.Stamp(g.freeName(&serial))
		arrivals = append(arrivals, a)
	}
	return arrivals
}

func (g *groupRun) freeName(serial *int) string {
	for {
		*serial++
		if name := fmt.Sprintf("%s-arriving-%d", g.ID, *serial); g.nodes[name] == nil {
			return name
		}
	}
}

// registeredArrival completes a real node with what its template promises.
func (g *groupRun) registeredArrival(m *member) Arrival {
	name, created := m.node.Name, m.joined
	zone := learn.ZoneOf(m.node.Labels)
	if zone == "" {
		zone = g.instances[m.node.Spec.ProviderID].Zone
	}
	t := g.templateFor(zone)
	a := Arrival{
		Machine: Machine{
			Node:           completed(m.node, t.Stamp(name).Node),
			CSINode:        g.expectedCSINode(name, t),
			ResourceSlices: slicesOf(g.missingPools(name), name),
		},
		Stage:       m.stage,
		Since:       created,
		Deadline:    created.Add(g.startupTime),
		WaitingFor:  m.waitingFor,
		ZoneGuessed: zone == "" && len(g.templates) > 1,
	}
	if m.launched() {
		a.Since = m.history.OrderedAt
	}
	if len(g.volumesOf(a.Node)) == 0 {
		a.PersistentVolumes = t.stampVolumes(a.Node)
	}
	g.addUnboundPods(&a.Machine, t)
	return a
}

// addUnboundPods charges a starting node for its own pods that are not on it yet:
// those of its template, and any other that is pinned to it.
func (g *groupRun) addUnboundPods(m *Machine, t *Template) {
	charged := map[types.NamespacedName]bool{}
	for _, pod := range g.ownPods[m.Node.Name] {
		if pod.Spec.NodeName != "" || pod.Status.NominatedNodeName != "" {
			charged[roleOf(pod)] = true
		}
	}
	for _, pod := range slices.Concat(t.Pods, g.ownPods[m.Node.Name]) {
		if role := roleOf(pod); !charged[role] {
			charged[role] = true
			t.stampPod(pod, m)
		}
	}
}

// completed lays what a node already shows over its template, but for its taints
// and cordon, which say nothing yet of how it will end up.
func completed(actual, expected *corev1.Node) *corev1.Node {
	node := *actual
	node.Labels = expected.Labels
	delete(node.Labels, TemplateLabel)
	maps.Copy(node.Labels, actual.Labels)
	node.Spec.Taints, node.Spec.Unschedulable = expected.Spec.Taints, expected.Spec.Unschedulable
	node.Status.Conditions = readyConditions()
	node.Status.Allocatable = overlay(expected.Status.Allocatable, actual.Status.Allocatable)
	node.Status.Capacity = overlay(expected.Status.Capacity, actual.Status.Capacity)
	if len(actual.Status.DeclaredFeatures) == 0 {
		node.Status.DeclaredFeatures = expected.Status.DeclaredFeatures
	}
	return &node
}

func overlay(expected, actual corev1.ResourceList) corev1.ResourceList {
	merged := maps.Clone(expected)
	for name, amount := range actual {
		if amount.Sign() > 0 {
			merged[name] = amount
		}
	}
	return merged
}
