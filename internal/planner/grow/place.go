package grow

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/simulator"
)

// placement is a pod that the plugins have accepted on a slot.
type placement struct {
	batch *batch
	pod   demand.Pod
	slot  *slot
}

// layout says, for each class's fingerprint, where its pods are meant to go.
type layout map[string][]share

type share struct {
	slot  *slot
	count int
}

func (l layout) add(fingerprint string, s *slot, count int) {
	shares := l[fingerprint]
	if last := len(shares) - 1; last >= 0 && shares[last].slot == s {
		shares[last].count += count
		return
	}
	l[fingerprint] = append(shares, share{s, count})
}

// guide leads pods to the slots that a layout names, and no further than its counts.
type guide struct {
	sim     *simulator.Simulator
	layout  layout
	accepts func(*slot) bool
	routes  map[string]*route
}

type route struct {
	pool *simulator.Pool
	room map[*simulator.Node]int
}

func (g *growth) newGuide(l layout, accepts func(*slot) bool) *guide {
	return &guide{sim: g.sim, layout: l, accepts: accepts, routes: map[string]*route{}}
}

func (gd *guide) place(b *batch) *simulator.Node {
	if len(gd.layout[b.fingerprint]) == 0 {
		return nil
	}
	r := gd.routes[b.fingerprint]
	if r == nil {
		r = &route{room: map[*simulator.Node]int{}}
		var nodes []*simulator.Node
		for _, share := range gd.layout[b.fingerprint] {
			if node := share.slot.node; gd.accepts(share.slot) {
				if r.room[node] == 0 {
					nodes = append(nodes, node)
				}
				r.room[node] += share.count
			}
		}
		r.pool = gd.sim.NewPool(nodes)
		gd.routes[b.fingerprint] = r
	}
	node := r.pool.Place(b.pods[b.next].Pod)
	if node != nil {
		if r.room[node]--; r.room[node] == 0 {
			r.pool.Drop(node)
		}
	}
	return node
}

// note records that the batch's next pod is on the node, if there is one.
func (g *growth) note(into *[]placement, b *batch, node *simulator.Node) bool {
	if node == nil {
		return false
	}
	*into = append(*into, placement{b, b.pods[b.next], g.presentSlot(node)})
	b.next++
	return true
}

// fitPresent places what fits on the usable nodes as the cluster is now, which
// is what the scheduler will do before any other node arrives.
func (g *growth) fitPresent(remembered layout) {
	pool := g.sim.NewPool(g.present)
	guide := g.newGuide(remembered, func(s *slot) bool { return s.state == plan.NodePresent })
	for level := range forecast + 1 {
		batches := slices.DeleteFunc(slices.Clone(g.batches), func(b *batch) bool { return b.urgency != level })
		if level == resized {
			g.resizeInPlace(batches)
		}
		untilStuck(batches, func(b *batch) bool { return g.note(&g.placed, b, guide.place(b)) })
		untilStuck(batches, func(b *batch) bool { return g.inTime(b) && g.note(&g.placed, b, pool.Place(b.pods[b.next].Pod)) })
		if level == resized {
			g.keepRoomOfDisplaced(batches)
		}
	}
}

// inTime sets a batch aside if the time is up before it is first looked at. The
// first batch is always looked at, so that every plan makes progress.
func (g *growth) inTime(b *batch) bool {
	if b.withheld == nil && b.next == 0 && b != g.batches[0] && g.outOfTime() {
		b.withheld = &outOfTime
	}
	return b.withheld != &outOfTime
}

// resizeInPlace frees the room of pods that are about to grow, and tries each successor on the same node.
func (g *growth) resizeInPlace(batches []*batch) {
	for _, b := range batches {
		for _, pod := range b.pods {
			g.sim.RemovePod(pod.Replaces)
		}
	}
	for _, b := range batches {
		for i, pod := range b.pods {
			if node := g.sim.Node(pod.Replaces.Spec.NodeName); node != nil && g.sim.Place(pod.Pod, node) {
				b.pods[i], b.pods[b.next] = b.pods[b.next], pod
				g.note(&g.placed, b, node)
			}
		}
	}
}

// Displaced is a running pod that is to be recreated elsewhere. In the
// simulation, Ballast holds its room but takes no part in any rule.
type Displaced struct{ Pod, Ballast *corev1.Pod }

// keepRoomOfDisplaced stops other pods from counting on an eviction that may never come.
func (g *growth) keepRoomOfDisplaced(batches []*batch) {
	stayed := map[*corev1.Pod]bool{}
	for _, p := range g.placed {
		if old := p.pod.Replaces; old != nil && old.Spec.NodeName == p.slot.node.Name() {
			stayed[old] = true
		}
	}
	for _, b := range batches {
		for _, pod := range b.pods {
			old := pod.Replaces
			if node := g.sim.Node(old.Spec.NodeName); node != nil && !stayed[old] {
				ballast := &corev1.Pod{
					ObjectMeta: metav1.ObjectMeta{Namespace: old.Namespace, Name: old.Name},
					Spec: corev1.PodSpec{
						NodeName: old.Spec.NodeName, Containers: old.Spec.Containers, InitContainers: old.Spec.InitContainers,
						Overhead: old.Spec.Overhead, Resources: old.Spec.Resources,
					},
				}
				g.sim.AddPod(ballast, node)
				g.displaced = append(g.displaced, Displaced{old, ballast})
			}
		}
	}
}
