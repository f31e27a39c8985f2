package provision

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"
	schedulerutil "k8s.io/kubernetes/pkg/scheduler/util"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/simulator"
)

// Batch is the pods of one class, priority and urgency. The search works on batches, not pods.
type Batch struct {
	Class   *simulator.Class
	Urgency demand.Urgency
	// The first Placed of Pods have a place.
	Pods   []demand.Pod
	Placed int
	// Held is the caller's reason for ordering no node for the batch, if it has one.
	Held *plan.Reason
	// TimedOut is set if the planning budget did not reach the batch.
	TimedOut bool

	priority int32
	size     float64
	// hostSpread is a constraint over hosts that counts the batch's own pods, and wideSpreads are those over anything else.
	hostSpread             *simulator.Spread
	wideSpreads            []simulator.Spread
	ports                  []corev1.ContainerPort
	avoidsPods, oneToAHost bool
	// level batches spread over hosts of which none is empty, so every new node must take its part.
	level bool
	// relaxed holds copies of pods with some rules lifted.
	relaxed map[relaxation]*corev1.Pod
}

func newBatch(class *simulator.Class, pod demand.Pod) *Batch {
	b := &Batch{
		Class: class, size: SizeCost(class.Needs().All()), Urgency: pod.Urgency, priority: corehelpers.PodPriority(pod.Pod),
		ports: schedulerutil.GetHostPorts(pod.Pod), avoidsPods: len(fwk.GetPodAntiAffinityTerms(pod.Spec.Affinity)) > 0,
	}
	b.oneToAHost = len(b.ports) > 0 || slices.Contains(class.Avoids(class), corev1.LabelHostname)
	for _, spread := range class.Spreads() {
		if spread.Key != corev1.LabelHostname {
			b.wideSpreads = append(b.wideSpreads, spread)
		} else if spread.CountsSelf && b.hostSpread == nil {
			b.hostSpread = &spread
		}
	}
	return b
}

// rank is negative if the batch is served before the other when not all can be.
func (b *Batch) rank(other *Batch) int {
	return cmp.Or(cmp.Compare(b.Urgency, other.Urgency), cmp.Compare(other.priority, b.priority))
}

// Left counts the pods that have no place.
func (b *Batch) Left() int { return len(b.Pods) - b.Placed }

func (b *Batch) mayOrder() bool { return b.Held == nil && !b.TimedOut && b.Pods[0].MayOrder }

// makeBatches sorts the pods as they will be placed: by urgency, by priority, then largest first.
func (s *search) makeBatches() {
	type key struct {
		class    *simulator.Class
		priority int32
		urgency  demand.Urgency
		mayOrder bool
	}
	pods := make([]*corev1.Pod, len(s.Pods))
	for i, pod := range s.Pods {
		pods[i] = pod.Pod
		if pod.Replaces != nil && pod.Urgency != demand.Resizing {
			s.sim.RemovePod(pod.Replaces)
		}
	}
	if len(pods) == 0 {
		return
	}
	byKey := map[key]*Batch{}
	batchOf, sizes := make([]*Batch, len(pods)), map[*Batch]int{}
	for i, class := range s.sim.Classify(pods) {
		pod := s.Pods[i]
		k := key{class, corehelpers.PodPriority(pod.Pod), pod.Urgency, pod.MayOrder}
		if byKey[k] == nil {
			byKey[k] = newBatch(class, pod)
			s.batches = append(s.batches, byKey[k])
		}
		batchOf[i] = byKey[k]
		sizes[batchOf[i]]++
	}
	for _, b := range s.batches {
		b.Pods = make([]demand.Pod, 0, sizes[b])
	}
	for i, b := range batchOf {
		b.Pods = append(b.Pods, s.Pods[i])
	}
	slices.SortStableFunc(s.batches, func(a, b *Batch) int {
		return cmp.Or(a.rank(b), cmp.Compare(b.size, a.size))
	})
}

func unfinished(batches []*Batch) []*Batch {
	return slices.DeleteFunc(slices.Clone(batches), func(b *Batch) bool { return b.Left() == 0 })
}

// families gathers batches whose spread constraints count the same pods. Such
// batches make room for each other, so they have to take turns.
func families(batches []*Batch) [][]*Batch {
	var all [][]*Batch
	bySpread := map[int]int{}
	for _, b := range batches {
		spread := b.hostSpread
		if len(b.wideSpreads) > 0 {
			spread = &b.wideSpreads[0]
		}
		if spread != nil {
			if at, known := bySpread[spread.ID]; known {
				all[at] = append(all[at], b)
				continue
			}
			bySpread[spread.ID] = len(all)
		}
		all = append(all, []*Batch{b})
	}
	return all
}

func sortBy[T any, K cmp.Ordered](list []T, key func(T) K) {
	slices.SortStableFunc(list, func(a, b T) int { return cmp.Compare(key(a), key(b)) })
}

// untilStuck calls step for each batch while it returns true, and returns to
// the batches that other pods may have made room for.
func untilStuck(batches []*Batch, step func(*Batch) bool) {
	pending := families(unfinished(batches))
	for progress := true; progress; {
		progress = false
		for _, family := range pending {
			for moved := true; moved; {
				moved = false
				for _, b := range family {
					for b.Left() > 0 && step(b) {
						moved, progress = len(family) > 1, true
					}
				}
			}
		}
		pending = slices.DeleteFunc(pending, func(family []*Batch) bool {
			return !slices.ContainsFunc(family, func(b *Batch) bool { return b.Left() > 0 && b.Class.DependsOnPods() })
		})
	}
}
