package grow

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/simulator"
)

// batch is the pods of one class, priority and urgency. Planning works on batches, not pods.
type batch struct {
	class       *simulator.Class
	fingerprint string
	priority    int32
	urgency     urgency
	// pods before next are placed.
	pods []demand.Pod
	next int

	// withheld says why no node is ordered for the batch, if that is so.
	withheld *plan.Reason
	// awaitsGroup is set if the pods left would fit a group that is backed off.
	awaitsGroup bool
	// level batches spread over hosts of which none is empty, so every new node must take its share.
	level bool
	// relaxed holds copies of pods with their zone spread lifted.
	relaxed map[int]*corev1.Pod
}

// urgency is how certain it is that pods will need room.
type urgency int

const (
	wanted urgency = iota
	resized
	forecast
)

func urgencyOf(origin plan.Origin) urgency {
	switch origin {
	case plan.OriginForecast:
		return forecast
	case plan.OriginResized:
		return resized
	}
	return wanted
}

func (b *batch) left() int { return len(b.pods) - b.next }

// makeBatches sorts the demand as it will be placed: by urgency, by priority, then largest first.
func (g *growth) makeBatches() {
	type key struct {
		class    *simulator.Class
		priority int32
		urgency  urgency
	}
	pods := make([]*corev1.Pod, len(g.Demand.Pods))
	for i, pod := range g.Demand.Pods {
		pods[i] = pod.Pod
		if pod.Replaces != nil && urgencyOf(pod.Origin) != resized {
			g.sim.RemovePod(pod.Replaces)
		}
	}
	if len(pods) == 0 {
		return
	}
	byKey := map[key]*batch{}
	for i, class := range g.sim.Classify(pods) {
		pod := g.Demand.Pods[i]
		k := key{class, corehelpers.PodPriority(pod.Pod), urgencyOf(pod.Origin)}
		if byKey[k] == nil {
			byKey[k] = &batch{class: class, fingerprint: class.Fingerprint(), priority: k.priority, urgency: k.urgency}
			g.batches = append(g.batches, byKey[k])
		}
		byKey[k].pods = append(byKey[k].pods, pod)
	}
	slices.SortStableFunc(g.batches, func(a, b *batch) int {
		return cmp.Or(cmp.Compare(a.urgency, b.urgency), cmp.Compare(b.priority, a.priority),
			cmp.Compare(sizeCost(b.class.Needs().All()), sizeCost(a.class.Needs().All())))
	})
}

func unfinished(batches []*batch) []*batch {
	return slices.DeleteFunc(slices.Clone(batches), func(b *batch) bool { return b.left() == 0 })
}

// families gathers batches whose spread constraints count the same pods. Such
// batches make room for each other, so they have to take turns.
func families(batches []*batch) [][]*batch {
	var all [][]*batch
	bySpread := map[int]int{}
	for _, b := range batches {
		spread, ok := wideSpread(b.class)
		if at, known := bySpread[spread.ID]; ok && known {
			all[at] = append(all[at], b)
			continue
		}
		if ok {
			bySpread[spread.ID] = len(all)
		}
		all = append(all, []*batch{b})
	}
	return all
}

// wideSpread returns the class's first constraint over domains wider than a host.
func wideSpread(class *simulator.Class) (simulator.Spread, bool) {
	for _, spread := range class.Spreads() {
		if spread.Key != corev1.LabelHostname {
			return spread, true
		}
	}
	return simulator.Spread{}, false
}

// untilStuck calls step for each batch while it returns true, and returns to
// the batches that other pods may have made room for.
func untilStuck(batches []*batch, step func(*batch) bool) {
	pending := families(unfinished(batches))
	for progress := true; progress; {
		progress = false
		for _, family := range pending {
			for moved := true; moved; {
				moved = false
				for _, b := range family {
					for b.left() > 0 && step(b) {
						moved, progress = len(family) > 1, true
					}
				}
			}
		}
		pending = slices.DeleteFunc(pending, func(family []*batch) bool {
			return !slices.ContainsFunc(family, func(b *batch) bool { return b.left() > 0 && b.class.DependsOnPods() })
		})
	}
}
