package targets

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// podIndex answers label selectors without a pass over every pod for each.
type podIndex struct {
	pods []*corev1.Pod
	// byLabel maps a key, once it has been asked about, to the pods with each value.
	byLabel map[string]map[string][]*corev1.Pod
	matched map[string][]*corev1.Pod
}

// matching gives nothing for an empty or invalid selector, which hpa.Decide reports.
func (x *podIndex) matching(text string) []*corev1.Pod {
	if pods, known := x.matched[text]; known {
		return pods
	}
	selector, err := labels.Parse(text)
	if err != nil || selector.Empty() {
		return nil
	}
	var pods []*corev1.Pod
	for _, pod := range x.candidates(selector) {
		if selector.Matches(labels.Set(pod.Labels)) {
			pods = append(pods, pod)
		}
	}
	if x.matched == nil {
		x.matched = map[string][]*corev1.Pod{}
	}
	x.matched[text] = pods
	return pods
}

// candidates narrows the pods by the most telling requirement.
func (x *podIndex) candidates(selector labels.Selector) []*corev1.Pod {
	best := x.pods
	requirements, _ := selector.Requirements()
	for _, r := range requirements {
		if op := r.Operator(); op != selection.Equals && op != selection.DoubleEquals && op != selection.In {
			continue
		}
		byValue, values := x.byValue(r.Key()), r.Values().List()
		count := 0
		for _, value := range values {
			count += len(byValue[value])
		}
		if count < len(best) {
			best = make([]*corev1.Pod, 0, count)
			for _, value := range values {
				best = append(best, byValue[value]...)
			}
		}
	}
	return best
}

func (x *podIndex) byValue(key string) map[string][]*corev1.Pod {
	if x.byLabel == nil {
		x.byLabel = map[string]map[string][]*corev1.Pod{}
	}
	if x.byLabel[key] == nil {
		byValue := map[string][]*corev1.Pod{}
		for _, pod := range x.pods {
			if value, labelled := pod.Labels[key]; labelled {
				byValue[value] = append(byValue[value], pod)
			}
		}
		x.byLabel[key] = byValue
	}
	return x.byLabel[key]
}
