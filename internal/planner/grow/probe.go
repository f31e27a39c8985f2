package grow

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
// a pod, and how many where arithmetic cannot tell. It returns one want for each batch.
func (g *growth) probe(batches []*batch, offers []*offer, cautious bool) []want {
	var wants []want
	for chunk := range slices.Chunk(batches, probeChunk) {
		if len(wants) > 0 && g.outOfTime() && slices.ContainsFunc(wants, want.possible) {
			for _, b := range chunk {
				b.withheld = &outOfTime
			}
			continue
		}
		for _, b := range chunk {
			wants = append(wants, want{batch: b, count: b.left(), limit: make([]int, len(offers))})
		}
		for i, o := range offers {
			g.withNode(o, func(node *simulator.Node) {
				for _, w := range wants[len(wants)-len(chunk):] {
					w.limit[i] = g.podsPerNode(w.batch, node, cautious)
				}
			})
		}
	}
	return wants
}

func (g *growth) podsPerNode(b *batch, node *simulator.Node, cautious bool) int {
	pod := func(i int) *corev1.Pod {
		if cautious {
			return b.pods[b.next+i].Pod
		}
		return g.relaxedPod(b, b.next+i)
	}
	if !g.sim.Fits(pod(0), node) {
		return 0
	}
	if oneToAHost(b) {
		return 1
	}
	skew, spreads := hostSkew(b.class)
	if !cautious && !spreads && !b.class.UsesDevices() && !b.class.SharesClaims() {
		return packing.Unlimited
	}
	count := 0
	g.sim.Try(func() bool {
		for count < b.left() && g.sim.Place(pod(count), node) {
			count++
		}
		return false
	})
	b.level = b.level || spreads && count > skew
	return count
}

// relaxedPod returns a batch's pod without its zone spread, which wantsOf sees to instead.
func (g *growth) relaxedPod(b *batch, i int) *corev1.Pod {
	if _, ok := wideSpread(b.class); !ok {
		return b.pods[i].Pod
	}
	if b.relaxed == nil {
		b.relaxed = map[int]*corev1.Pod{}
	}
	if b.relaxed[i] == nil {
		b.relaxed[i] = g.sim.WithoutWideSpread(b.pods[i].Pod)
	}
	return b.relaxed[i]
}

func oneToAHost(b *batch) bool {
	return len(schedulerutil.GetHostPorts(b.pods[0].Pod)) > 0 || slices.Contains(b.class.Avoids(b.class), corev1.LabelHostname)
}

func hostSkew(class *simulator.Class) (int, bool) {
	for _, spread := range class.Spreads() {
		if spread.Key == corev1.LabelHostname && spread.CountsSelf {
			return spread.MaxSkew, true
		}
	}
	return 0, false
}
