package grow

import (
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	schedulerutil "k8s.io/kubernetes/pkg/scheduler/util"
	"k8s.io/utils/ptr"

	"github.com/tandem/tandem/internal/planner/packing"
	"github.com/tandem/tandem/simulator"
)

// model is wants and offers as a packing problem: wants are its items and offers its bins.
type model struct {
	wants   []want
	offers  []*offer
	problem packing.Problem
	// narrowed is set if some wants were left for a later round.
	narrowed bool
}

// ample is the room in a dimension that a node does not limit.
const ample = math.MaxInt64 / 4

// dimensions are the amounts that pods compete for on a node.
type dimensions struct {
	resources []corev1.ResourceName
	drivers   []string
	devices   bool
}

func (g *growth) dimensionsOf(batches []*batch) dimensions {
	d := dimensions{resources: []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory}}
	drivers := map[string]int64{}
	for _, b := range batches {
		for name := range b.class.Needs().All() {
			if !slices.Contains(d.resources, name) {
				d.resources = append(d.resources, name)
			}
		}
		maps.Copy(drivers, g.sim.Attachments(b.pods[0].Pod))
		d.devices = d.devices || b.class.Devices() > 0
	}
	d.drivers = slices.Sorted(maps.Keys(drivers))
	return d
}

func (g *growth) needOf(b *batch, d dimensions) []int64 {
	var need []int64
	for _, name := range d.resources {
		need = append(need, b.class.Needs().Get(name))
	}
	// A shared volume or device is taken once for a node, not for each pod.
	var attachments map[string]int64
	var devices int64
	if !b.class.SharesClaims() {
		attachments, devices = g.sim.Attachments(b.pods[0].Pod), b.class.Devices()
	}
	for _, driver := range d.drivers {
		need = append(need, attachments[driver])
	}
	if d.devices {
		need = append(need, devices)
	}
	return need
}

func (g *growth) roomOf(o *offer, d dimensions) (room []int64) {
	g.withNode(o, func(node *simulator.Node) {
		for _, name := range d.resources {
			room = append(room, node.Free(name))
		}
		limits, used := node.AttachLimits(), g.sim.Attachments(node.Pods()...)
		for _, driver := range d.drivers {
			if limit, ok := limits[driver]; ok {
				room = append(room, limit-used[driver])
			} else {
				room = append(room, ample)
			}
		}
	})
	if d.devices {
		room = append(room, devicesOf(o))
	}
	return room
}

// devicesOf counts a node's own devices, unless some can be shared or it has none and uses the network's.
func devicesOf(o *offer) int64 {
	var count int64
	for _, slice := range o.template.ResourceSlices {
		for _, device := range slice.Spec.Devices {
			if ptr.Deref(device.AllowMultipleAllocations, false) {
				return ample
			}
			count++
		}
	}
	if count == 0 {
		return ample
	}
	return count
}

func (g *growth) newModel(wants []want, offers []*offer, limits limits) *model {
	var batches []*batch
	for _, w := range wants {
		for _, p := range w.parts() {
			batches = append(batches, p.batch)
		}
	}
	d := g.dimensionsOf(batches)
	m := &model{wants: wants, offers: offers, problem: packing.Problem{Quotas: limits.quotas(offers), Conflict: conflictsAmong(wants)}}
	for _, o := range offers {
		// An order that brings the whole group costs the whole group.
		m.problem.Bins = append(m.problem.Bins, packing.Bin{Cost: o.cost * float64(g.smallestOrder(o.group)), Room: g.roomOf(o, d)})
	}
	for _, w := range wants {
		item := packing.Item{Count: w.count, Limit: w.limit, Need: g.needOf(w.batch, d), Wary: isWary(w.batch)}
		for _, p := range w.followers {
			for k, need := range g.needOf(p.batch, d) {
				item.Need[k] += need * int64(p.each)
			}
			item.Wary = item.Wary || isWary(p.batch)
		}
		m.problem.Items = append(m.problem.Items, item)
	}
	return m
}

// only returns the model with just the wants of some batches.
func (m *model) only(keep func(*batch) bool) *model {
	narrowed := *m
	narrowed.problem.Items = slices.Clone(m.problem.Items)
	for i, w := range m.wants {
		if !keep(w.batch) {
			narrowed.problem.Items[i].Count, narrowed.narrowed = 0, true
		}
	}
	return &narrowed
}

func isWary(b *batch) bool {
	pod := b.pods[0].Pod
	_, spreads := hostSkew(b.class)
	return spreads && !b.level || len(schedulerutil.GetHostPorts(pod)) > 0 || len(fwk.GetPodAntiAffinityTerms(pod.Spec.Affinity)) > 0
}

func conflictsAmong(wants []want) func(a, b int) bool {
	known := map[[2]int]bool{}
	return func(a, b int) bool {
		pair := [2]int{min(a, b), max(a, b)}
		conflict, ok := known[pair]
		if !ok {
			for _, p := range wants[a].parts() {
				conflict = conflict || slices.ContainsFunc(wants[b].parts(), func(q part) bool { return cannotShareHost(p.batch, q.batch) })
			}
			known[pair] = conflict
		}
		return conflict
	}
}

func cannotShareHost(a, b *batch) bool {
	if len(a.class.Avoids(b.class)) > 0 || len(b.class.Avoids(a.class)) > 0 {
		return true
	}
	for _, spread := range a.class.Spreads() {
		same := func(other simulator.Spread) bool { return other.ID == spread.ID }
		if spread.Key == corev1.LabelHostname && spread.MaxSkew == 1 && !a.level && slices.ContainsFunc(b.class.Spreads(), same) {
			return true
		}
	}
	taken := fwk.HostPortInfo{}
	for _, port := range schedulerutil.GetHostPorts(a.pods[0].Pod) {
		taken.Add(port.HostIP, string(port.Protocol), port.HostPort)
	}
	return slices.ContainsFunc(schedulerutil.GetHostPorts(b.pods[0].Pod), func(port corev1.ContainerPort) bool {
		return taken.CheckConflict(port.HostIP, string(port.Protocol), port.HostPort)
	})
}
