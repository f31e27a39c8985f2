package cluster

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/hpa"
)

// maxNamed bounds how many other autoscalers a Target names.
const maxNamed = 2

// few keeps the first few autoscalers that it is given.
type few []*hpa.Autoscaler

func (f few) with(a *hpa.Autoscaler) few {
	if len(f) > maxNamed {
		return f
	}
	return append(f, a)
}

// name adds to names those in f other than self.
func (f few) name(names []string, self *hpa.Autoscaler) []string {
	for _, a := range f {
		if a == self || len(names) == maxNamed {
			continue
		}
		if name := a.Kind + "/" + a.Name; !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

func findRivals(autoscalers []*hpa.Autoscaler, targets []hpa.Target) {
	type target struct {
		namespace string
		ref
	}
	scalers := make(map[target]few, len(autoscalers))
	for _, a := range autoscalers {
		key := target{a.Namespace, targetOf(a)}
		scalers[key] = scalers[key].with(a)
	}
	for i, a := range autoscalers {
		if targets[i].Error == "" {
			targets[i].Rivals = scalers[target{a.Namespace, targetOf(a)}].name(nil, a)
		}
	}
}

// findOverlaps follows the stock controller for native autoscalers, which know
// only of each other. Selecting by owner is the cure for an overlap, so an
// autoscaler that does so is not stopped by one.
func findOverlaps(autoscalers []*hpa.Autoscaler, targets []hpa.Target) {
	type selectors struct{ native, all few }
	first := map[*corev1.Pod]*hpa.Autoscaler{}
	shared := map[*corev1.Pod]selectors{}
	add := func(pod *corev1.Pod, a *hpa.Autoscaler) {
		s := shared[pod]
		if s.all = s.all.with(a); a.Native() {
			s.native = s.native.with(a)
		}
		shared[pod] = s
	}
	for i, a := range autoscalers {
		for _, pod := range targets[i].Pods {
			earlier, seen := first[pod]
			if !seen {
				first[pod] = a
				continue
			}
			if _, listed := shared[pod]; !listed {
				add(pod, earlier)
			}
			add(pod, a)
		}
	}
	if len(shared) == 0 {
		return
	}
	for i, a := range autoscalers {
		if a.Spec.SelectionStrategy == hpa.SelectByOwner {
			continue
		}
		for _, pod := range targets[i].Pods {
			others := shared[pod].all
			if a.Native() {
				others = shared[pod].native
			}
			if targets[i].Overlaps = others.name(targets[i].Overlaps, a); len(targets[i].Overlaps) > 0 {
				break
			}
		}
	}
}
