package provision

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

// model is items and offers as a packing problem: items are its items and offers its bins.
type model struct {
	items   []item
	offers  []*Offer
	problem packing.Problem
	// narrowed is set if some items were left for a later round.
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

func (s *search) dimensionsOf(batches []*Batch) dimensions {
	d := dimensions{resources: []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory}}
	drivers := map[string]int64{}
	for _, b := range batches {
		for name := range b.Class.Needs().All() {
			if !slices.Contains(d.resources, name) {
				d.resources = append(d.resources, name)
			}
		}
		maps.Copy(drivers, s.sim.Attachments(b.Pods[0].Pod))
		d.devices = d.devices || b.Class.Devices() > 0
	}
	d.drivers = slices.Sorted(maps.Keys(drivers))
	return d
}

func (s *search) needOf(b *Batch, d dimensions) []int64 {
	var need []int64
	for _, name := range d.resources {
		need = append(need, b.Class.Needs().Get(name))
	}
	// A shared volume or device is taken once for a node, not for each pod.
	var attachments map[string]int64
	var devices int64
	if !b.Class.SharesClaims() {
		attachments, devices = s.sim.Attachments(b.Pods[0].Pod), b.Class.Devices()
	}
	for _, driver := range d.drivers {
		need = append(need, attachments[driver])
	}
	if d.devices {
		need = append(need, devices)
	}
	return need
}

func (s *search) roomOf(o *Offer, d dimensions) (room []int64) {
	for _, name := range d.resources {
		room = append(room, max(0, o.Free(name)))
	}
	for _, driver := range d.drivers {
		room = append(room, s.freeAttachments(o, driver))
	}
	if d.devices {
		room = append(room, devicesOf(o))
	}
	return room
}

func (p *Provisioner) freeAttachments(o *Offer, driver string) int64 {
	if o.attachments == nil {
		o.attachments = map[string]int64{}
		p.WithNode(o, func(node *simulator.Node) {
			used := p.sim.Attachments(node.Pods()...)
			for driver, limit := range node.AttachLimits() {
				o.attachments[driver] = limit - used[driver]
			}
		})
	}
	if free, limited := o.attachments[driver]; limited {
		return free
	}
	return ample
}

// devicesOf counts a node's own devices, unless some can be shared or it has none and uses the network's.
func devicesOf(o *Offer) int64 {
	var count int64
	for _, slice := range o.Template.ResourceSlices {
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

func (s *search) newModel(items []item, offers []*Offer, used *usage) *model {
	var batches []*Batch
	for _, it := range items {
		for _, p := range it.parts() {
			batches = append(batches, p.batch)
		}
	}
	d := s.dimensionsOf(batches)
	m := &model{items: items, offers: offers, problem: packing.Problem{Quotas: used.quotas(offers), Conflict: conflictsAmong(items)}}
	for _, o := range offers {
		// An order that brings the whole group costs the whole group.
		m.problem.Bins = append(m.problem.Bins, packing.Bin{Cost: o.Group.Cost * float64(used.smallestOrder(o.Group)), Room: s.roomOf(o, d)})
	}
	for _, it := range items {
		packed := packing.Item{Count: it.count, Limit: it.limit, Need: s.needOf(it.batch, d), HasConflicts: hasConflicts(it.batch)}
		for _, p := range it.followers {
			for k, need := range s.needOf(p.batch, d) {
				packed.Need[k] += need * int64(p.each)
			}
			packed.HasConflicts = packed.HasConflicts || hasConflicts(p.batch)
		}
		m.problem.Items = append(m.problem.Items, packed)
	}
	return m
}

// only returns the model with just the items of some batches.
func (m *model) only(keep func(*Batch) bool) *model {
	narrowed := *m
	narrowed.problem.Items = slices.Clone(m.problem.Items)
	for i, it := range m.items {
		if !keep(it.batch) {
			narrowed.problem.Items[i].Count, narrowed.narrowed = 0, true
		}
	}
	return &narrowed
}

func hasConflicts(b *Batch) bool {
	pod := b.Pods[0].Pod
	_, spreads := hostSkew(b.Class)
	return spreads && !b.level || len(schedulerutil.GetHostPorts(pod)) > 0 || len(fwk.GetPodAntiAffinityTerms(pod.Spec.Affinity)) > 0
}

func conflictsAmong(items []item) func(a, b int) bool {
	known := map[[2]int]bool{}
	return func(a, b int) bool {
		pair := [2]int{min(a, b), max(a, b)}
		conflict, ok := known[pair]
		if !ok {
			for _, p := range items[a].parts() {
				conflict = conflict || slices.ContainsFunc(items[b].parts(), func(q part) bool { return cannotShareHost(p.batch, q.batch) })
			}
			known[pair] = conflict
		}
		return conflict
	}
}

func cannotShareHost(a, b *Batch) bool {
	if len(a.Class.Avoids(b.Class)) > 0 || len(b.Class.Avoids(a.Class)) > 0 {
		return true
	}
	for _, spread := range a.Class.Spreads() {
		same := func(other simulator.Spread) bool { return other.ID == spread.ID }
		if spread.Key == corev1.LabelHostname && spread.MaxSkew == 1 && !a.level && slices.ContainsFunc(b.Class.Spreads(), same) {
			return true
		}
	}
	taken := fwk.HostPortInfo{}
	for _, port := range schedulerutil.GetHostPorts(a.Pods[0].Pod) {
		taken.Add(port.HostIP, string(port.Protocol), port.HostPort)
	}
	return slices.ContainsFunc(schedulerutil.GetHostPorts(b.Pods[0].Pod), func(port corev1.ContainerPort) bool {
		return taken.CheckConflict(port.HostIP, string(port.Protocol), port.HostPort)
	})
}
