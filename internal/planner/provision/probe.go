package provision

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/planner/packing"
	"github.com/tandem/tandem/simulator"
)

// probePairs is about how many batches times offers are tried between looks at the time.
const probePairs = 1 << 16

// proposal is one round's way from the pods that are left to a packing problem.
type proposal struct {
	*search
	round    *round
	assigned Assignments
	used     *usage
	// offers are those that are open, and binOf gives their places.
	offers []*Offer
	binOf  map[*Offer]int
	// leaders has, for each batch with pod affinity, the waiting batches that would satisfy it.
	leaders map[*Batch][]leader
	// A cautious proposal follows a round that did not help. It believes only
	// what the plugins accept of the pods as they are, as things stand.
	first, cautious bool
}

// probe asks the plugins, for each batch and offer, whether an empty node takes
// a pod, and how many where arithmetic cannot tell. It returns one item for each batch.
func (p *proposal) probe(batches []*Batch) []item {
	var items []item
	for chunk := range slices.Chunk(batches, max(256, probePairs/len(p.offers))) {
		if len(items) > 0 && p.outOfTime() && slices.ContainsFunc(items, item.possible) {
			for _, b := range chunk {
				b.TimedOut = true
			}
			continue
		}
		from := len(items)
		for _, b := range chunk {
			items = append(items, item{batch: b, count: b.Left(), limit: make([]int, len(p.offers))})
		}
		p.fillLimits(items[from:])
		var followers []item
		for i := from; i < len(items); i++ {
			if it := &items[i]; !p.cautious && len(p.leaders[it.batch]) > 0 && !it.possible() {
				it.awaitsLeader = true
				followers = append(followers, *it)
			}
		}
		p.fillLimits(followers)
	}
	return items
}

func (p *proposal) fillLimits(items []item) {
	if len(items) == 0 {
		return
	}
	asked := make([][]*item, len(p.offers))
	for i := range items {
		it := &items[i]
		for _, o := range p.offersFor(it.batch.Pods[0].Pod) {
			bin, open := p.binOf[o]
			if !open || p.History.Refuses(it.batch, o.Group) != nil {
				continue
			}
			// Only the first round takes an earlier request's answer, since other pods' anti-affinity may have changed it.
			if limit, known := o.podsPerNode[it.batch.Class]; known && p.first {
				it.limit[bin] = limit
			} else {
				asked[bin] = append(asked[bin], it)
			}
		}
	}
	for bin, o := range p.offers {
		if len(asked[bin]) == 0 {
			continue
		}
		p.WithNode(o, func(node *simulator.Node) {
			for _, it := range asked[bin] {
				b := it.batch
				it.limit[bin] = p.podsPerNode(it, o, node)
				if p.Quick && p.first && !b.Class.DependsOnPods() && !b.countedByPlacing() && !b.hasConflicts() && len(o.Template.PersistentVolumes) == 0 {
					o.podsPerNode[b.Class] = it.limit[bin]
				}
			}
		})
	}
}

func (p *proposal) podsPerNode(it *item, o *Offer, node *simulator.Node) int {
	b := it.batch
	pod := func(i int) *corev1.Pod {
		if p.cautious {
			return b.Pods[b.Placed+i].Pod
		}
		return b.relaxedPod(b.Placed+i, it.awaitsLeader)
	}
	switch {
	case !p.sim.Fits(pod(0), node):
		return 0
	case b.oneToAHost:
		return 1
	case p.cautious || b.countedByPlacing() || len(o.Template.PersistentVolumes) > 0:
	case b.hostSpread != nil:
		return b.hostSpread.MaxSkew
	default:
		return packing.Unlimited
	}
	count := 0
	p.sim.Try(func() bool {
		for count < b.Left() && p.sim.Place(pod(count), node) {
			count++
		}
		return false
	})
	if b.hostSpread != nil && !p.cautious {
		return min(count, b.hostSpread.MaxSkew)
	}
	return count
}

// countedByPlacing says that arithmetic cannot tell how many of the pods a node holds.
func (b *Batch) countedByPlacing() bool { return b.Class.UsesDevices() || b.Class.SharesClaims() }

type relaxation struct {
	pod             int
	withoutAffinity bool
}

// relaxedPod returns a batch's pod without the rules that the proposal sees to
// itself: its spread over anything but hosts and, if asked, its pod affinity.
func (b *Batch) relaxedPod(i int, withoutAffinity bool) *corev1.Pod {
	key := relaxation{i, withoutAffinity}
	if len(b.wideSpreads) == 0 && !withoutAffinity {
		return b.Pods[i].Pod
	}
	if b.relaxed[key] == nil {
		pod := *b.Pods[i].Pod
		if len(b.wideSpreads) > 0 {
			constraints := slices.DeleteFunc(slices.Clone(pod.Spec.TopologySpreadConstraints), func(c corev1.TopologySpreadConstraint) bool {
				return c.TopologyKey != corev1.LabelHostname
			})
			// A pod with no constraint at all would get the profile's defaults.
			pod.Spec.TopologySpreadConstraints = append(constraints, corev1.TopologySpreadConstraint{WhenUnsatisfiable: corev1.ScheduleAnyway})
		}
		if withoutAffinity {
			pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: pod.Spec.Affinity.NodeAffinity, PodAntiAffinity: pod.Spec.Affinity.PodAntiAffinity}
		}
		if b.relaxed == nil {
			b.relaxed = map[relaxation]*corev1.Pod{}
		}
		b.relaxed[key] = &pod
	}
	return b.relaxed[key]
}
