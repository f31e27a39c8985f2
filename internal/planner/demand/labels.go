package demand

import (
	"cmp"
	"slices"
	"sort"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

type label struct{ key, value string }

// labelIndex finds the pods of a selector without a scan for each. A namespace
// is indexed when it is first asked about.
type labelIndex struct {
	// pods are sorted by namespace and name.
	pods       []*corev1.Pod
	namespaces map[string]map[label][]*corev1.Pod
}

func newLabelIndex(pods []*corev1.Pod) *labelIndex {
	return &labelIndex{pods: pods, namespaces: map[string]map[label][]*corev1.Pod{}}
}

// selected returns the matching pods, sorted by name.
func (x *labelIndex) selected(namespace string, selector labels.Selector) []*corev1.Pod {
	requirements, selectable := selector.Requirements()
	if !selectable {
		return nil
	}
	candidates := x.in(namespace)
	for _, requirement := range requirements {
		switch requirement.Operator() {
		case selection.Equals, selection.DoubleEquals, selection.In:
			if narrower := x.labelled(namespace, requirement.Key(), requirement.Values().UnsortedList()); len(narrower) < len(candidates) {
				candidates = narrower
			}
		}
	}
	var matches []*corev1.Pod
	for _, pod := range candidates {
		if selector.Matches(labels.Set(pod.Labels)) {
			matches = append(matches, pod)
		}
	}
	return matches
}

func (x *labelIndex) in(namespace string) []*corev1.Pod {
	from := sort.Search(len(x.pods), func(i int) bool { return x.pods[i].Namespace >= namespace })
	to := sort.Search(len(x.pods), func(i int) bool { return x.pods[i].Namespace > namespace })
	return x.pods[from:to]
}

func (x *labelIndex) labelled(namespace, key string, values []string) []*corev1.Pod {
	index, built := x.namespaces[namespace]
	if !built {
		index = map[label][]*corev1.Pod{}
		for _, pod := range x.in(namespace) {
			for key, value := range pod.Labels {
				index[label{key, value}] = append(index[label{key, value}], pod)
			}
		}
		x.namespaces[namespace] = index
	}
	if len(values) == 1 {
		return index[label{key, values[0]}]
	}
	var pods []*corev1.Pod
	for _, value := range values {
		pods = append(pods, index[label{key, value}]...)
	}
	slices.SortFunc(pods, func(a, b *corev1.Pod) int { return cmp.Compare(a.Name, b.Name) })
	return pods
}

type named interface {
	GetNamespace() string
	GetName() string
}

// lookup finds an object in one of State's sorted lists.
func lookup[T named](list []T, namespace, name string) (object T, found bool) {
	at, found := slices.BinarySearchFunc(list, name, func(o T, name string) int {
		return cmp.Or(cmp.Compare(o.GetNamespace(), namespace), cmp.Compare(o.GetName(), name))
	})
	if found {
		object = list[at]
	}
	return object, found
}
