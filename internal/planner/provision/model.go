package provision

import (
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/utils/ptr"

	"github.com/tandem/tandem/internal/planner/packing"
	"github.com/tandem/tandem/simulator"
)

// model is items and offers as a packing problem: items are its items and offers its bins.
type model struct {
	items   []item
	problem packing.Problem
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
				o.attachments[driver] = max(0, limit-used[driver])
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

func (p *proposal) newModel(items []item) *model {
	var batches []*Batch
	for _, it := range items {
		for _, part := range it.parts() {
			batches = append(batches, part.batch)
		}
	}
	d := p.dimensionsOf(batches)
	m := &model{items: items, problem: packing.Problem{Conflict: conflictsAmong(items), Stop: p.OutOfTime}}
	for i, limit := range p.Limits {
		m.problem.Quotas = append(m.problem.Quotas, limit.Max-p.used.used[i])
	}
	for at, o := range p.offers {
		if at == 0 || p.offers[at-1].Group != o.Group {
			m.problem.Quotas = append(m.problem.Quotas, int64(p.used.roomInGroup(o.Group)))
		}
		bin := packing.Bin{Cost: o.Group.Cost, Room: p.roomOf(o, d), Group: o.Group.index, Bundle: p.used.smallestOrder(o.Group)}
		bin.Uses = []packing.Use{{Quota: len(m.problem.Quotas) - 1, Amount: 1}}
		for limit, amount := range o.uses {
			if amount > 0 {
				bin.Uses = append(bin.Uses, packing.Use{Quota: limit, Amount: amount})
			}
		}
		m.problem.Bins = append(m.problem.Bins, bin)
	}
	for i, it := range items {
		packed := packing.Item{ID: i + 1, Count: it.count, Limit: it.limit, Need: p.needOf(it.batch, d), HasConflicts: it.batch.hasConflicts()}
		for _, part := range it.followers {
			for k, need := range p.needOf(part.batch, d) {
				packed.Need[k] += need * int64(part.each)
			}
			packed.HasConflicts = packed.HasConflicts || part.batch.hasConflicts()
		}
		m.problem.Items = append(m.problem.Items, packed)
	}
	m.dropUnusedConflicts()
	return m
}

// dropUnusedConflicts spares the packer from asking about items that avoid only their own kind, as most do.
func (m *model) dropUnusedConflicts() {
	// Beyond this many items, asking about every pair costs more than it saves.
	const most = 128
	items := m.problem.Items
	if len(items) > most {
		return
	}
	for a := range items {
		if !items[a].HasConflicts {
			continue
		}
		items[a].HasConflicts = false
		for b := range items {
			items[a].HasConflicts = items[a].HasConflicts || a != b && m.problem.Conflict(a, b)
		}
	}
}

// keepOnly leaves the items of other batches for a later round, and says whether there were any.
func (m *model) keepOnly(keep func(*Batch) bool) (narrowed bool) {
	for i, it := range m.items {
		if !keep(it.batch) {
			m.problem.Items[i].Count, narrowed = 0, true
		}
	}
	return narrowed
}

// addQuota caps the bins together.
func (m *model) addQuota(left int64, use func(bin int) int64) {
	for bin := range m.problem.Bins {
		if amount := use(bin); amount > 0 {
			m.problem.Bins[bin].Uses = append(m.problem.Bins[bin].Uses, packing.Use{Quota: len(m.problem.Quotas), Amount: amount})
		}
	}
	m.problem.Quotas = append(m.problem.Quotas, left)
}

func conflictsAmong(items []item) func(a, b int) bool {
	// Beyond this many items, a table of the answers would be too large.
	const maxTable = 2048
	const unknown, no, yes = 0, 1, 2
	parts, known := make([][]part, len(items)), make([][]byte, len(items))
	for i, it := range items {
		parts[i] = it.parts()
	}
	ask := func(a, b int) byte {
		for _, x := range parts[a] {
			if slices.ContainsFunc(parts[b], func(y part) bool { return cannotShareHost(x.batch, y.batch) }) {
				return yes
			}
		}
		return no
	}
	return func(a, b int) bool {
		if len(items) > maxTable {
			return ask(a, b) == yes
		}
		if a, b = max(a, b), min(a, b); known[a] == nil {
			known[a] = make([]byte, a+1)
		}
		if known[a][b] == unknown {
			known[a][b] = ask(a, b)
		}
		return known[a][b] == yes
	}
}

func (b *Batch) hasConflicts() bool { return b.hostSpread != nil || len(b.ports) > 0 || b.avoidsPods }

func cannotShareHost(a, b *Batch) bool {
	if a.avoidsPods && len(a.Class.Avoids(b.Class)) > 0 || b.avoidsPods && len(b.Class.Avoids(a.Class)) > 0 ||
		a.hostSpread != nil && b.hostSpread != nil && a.hostSpread.ID == b.hostSpread.ID {
		return true
	}
	if len(a.ports) == 0 || len(b.ports) == 0 {
		return false
	}
	taken := fwk.HostPortInfo{}
	for _, port := range a.ports {
		taken.Add(port.HostIP, string(port.Protocol), port.HostPort)
	}
	return slices.ContainsFunc(b.ports, func(port corev1.ContainerPort) bool {
		return taken.CheckConflict(port.HostIP, string(port.Protocol), port.HostPort)
	})
}
