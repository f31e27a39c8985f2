package provision

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	schedulerutil "k8s.io/kubernetes/pkg/scheduler/util"

	"github.com/tandem/tandem/internal/planner/packing"
	"github.com/tandem/tandem/simulator"
)

// probeChunk is how many batches are tried on the offers between looks at the time.
const probeChunk = 256

// probe asks the plugins, for each batch and offer, whether an empty node takes
// a pod, and how many where arithmetic cannot tell. It returns one item for each batch.
func (s *search) probe(batches []*Batch, offers []*Offer, firstRound, cautious bool) []item {
	var items []item
	for chunk := range slices.Chunk(batches, probeChunk) {
		if len(items) > 0 && s.outOfTime() && slices.ContainsFunc(items, item.possible) {
			for _, b := range chunk {
				b.TimedOut = true
			}
			continue
		}
		for _, b := range chunk {
			items = append(items, item{batch: b, count: b.Left(), limit: make([]int, len(offers))})
		}
		for bin, o := range offers {
			s.probeOffer(items[len(items)-len(chunk):], bin, o, firstRound, cautious)
		}
	}
	return items
}

// probeOffer takes an earlier request's answer for a class without rules of its own. Only
// the first round does, since other pods' anti-affinity may have changed it.
func (s *search) probeOffer(items []item, bin int, o *Offer, firstRound, cautious bool) {
	var unknown []item
	for _, it := range items {
		if limit, known := o.podsPerNode[it.batch.Class]; known && firstRound {
			it.limit[bin] = limit
		} else {
			unknown = append(unknown, it)
		}
	}
	if len(unknown) == 0 {
		return
	}
	s.WithNode(o, func(node *simulator.Node) {
		for _, it := range unknown {
			it.limit[bin] = s.podsPerNode(it.batch, o, node, cautious)
			if class := it.batch.Class; s.Quick && firstRound && !class.DependsOnPods() && !class.UsesDevices() && !class.SharesClaims() && !hasConflicts(it.batch) {
				o.podsPerNode[class] = it.limit[bin]
			}
		}
	})
}

func (s *search) podsPerNode(b *Batch, o *Offer, node *simulator.Node, cautious bool) int {
	pod := func(i int) *corev1.Pod {
		if cautious {
			return b.Pods[b.Placed+i].Pod
		}
		return s.relaxedPod(b, b.Placed+i)
	}
	if !s.sim.Fits(pod(0), node) {
		return 0
	}
	if oneToAHost(b) {
		return 1
	}
	skew, spreads := hostSkew(b.Class)
	if !cautious && !spreads && !b.Class.UsesDevices() && !b.Class.SharesClaims() && len(o.Template.PersistentVolumes) == 0 {
		return packing.Unlimited
	}
	count := 0
	s.sim.Try(func() bool {
		for count < b.Left() && s.sim.Place(pod(count), node) {
			count++
		}
		return false
	})
	b.level = b.level || spreads && count > skew
	return count
}

// relaxedPod returns a batch's pod without its zone spread, which itemsOf sees to instead.
func (s *search) relaxedPod(b *Batch, i int) *corev1.Pod {
	if _, ok := wideSpread(b.Class); !ok {
		return b.Pods[i].Pod
	}
	if b.relaxed == nil {
		b.relaxed = map[int]*corev1.Pod{}
	}
	if b.relaxed[i] == nil {
		b.relaxed[i] = withoutSpread(b.Pods[i].Pod, func(key string) bool { return key != corev1.LabelHostname })
	}
	return b.relaxed[i]
}

// withoutSpread returns a copy of the pod whose spread constraints over some keys are not enforced.
func withoutSpread(pod *corev1.Pod, lifts func(key string) bool) *corev1.Pod {
	relaxed := *pod
	constraints := slices.DeleteFunc(slices.Clone(pod.Spec.TopologySpreadConstraints), func(c corev1.TopologySpreadConstraint) bool { return lifts(c.TopologyKey) })
	// A pod with no constraint at all would get the profile's defaults.
	relaxed.Spec.TopologySpreadConstraints = append(constraints, corev1.TopologySpreadConstraint{WhenUnsatisfiable: corev1.ScheduleAnyway})
	return &relaxed
}

func oneToAHost(b *Batch) bool {
	return len(schedulerutil.GetHostPorts(b.Pods[0].Pod)) > 0 || slices.Contains(b.Class.Avoids(b.Class), corev1.LabelHostname)
}

func hostSkew(class *simulator.Class) (int, bool) {
	for _, spread := range class.Spreads() {
		if spread.Key == corev1.LabelHostname && spread.CountsSelf {
			return spread.MaxSkew, true
		}
	}
	return 0, false
}
