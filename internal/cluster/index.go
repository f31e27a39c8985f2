package cluster

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// Index answers questions about one State's owners, labels and budgets. It
// indexes a namespace when it is first asked about it, so making one costs
// nothing, and it is not safe for concurrent use. The State must not change
// while it is in use, and callers do not modify what it returns.
type Index struct {
	state      *State
	namespaces map[string]*namespace
	// latest is the namespace last asked for. Pods are sorted, so it is mostly the next one too.
	latest    *namespace
	workloads []*Workload
	byNode    map[string][]*corev1.Pod
}

// NewIndex keeps the state.
func NewIndex(state *State) *Index {
	return &Index{state: state, namespaces: map[string]*namespace{}}
}

// namespace holds what has been indexed of one namespace. Each map is nil until it is needed.
type namespace struct {
	state *State
	name  string
	pods  []*corev1.Pod
	// byLabel holds the pods that have a label, for each key that has been asked about.
	byLabel map[string]labelled

	workloads map[ref]*Workload
	// latest is the controller last found, by latestRef. Its pods are next to each other.
	latest    *Workload
	latestRef *metav1.OwnerReference
	// ordered has the workloads by kind and name, and then those that the State does not list.
	ordered []*Workload
	adopted map[*corev1.Pod]*Workload
	// byUnlistedOwner holds pods by the owner at which their chain leaves the State.
	byUnlistedOwner map[ref][]*corev1.Pod

	budgets       []*Budget
	budgetsByTerm map[term][]*Budget
}

// labelled is the pods that have a label's key.
type labelled struct {
	all     []*corev1.Pod
	byValue map[string][]*corev1.Pod
}

func (x *Index) namespace(name string) *namespace {
	if x.latest != nil && x.latest.name == name {
		return x.latest
	}
	ns := x.namespaces[name]
	if ns == nil {
		ns = &namespace{state: x.state, name: name, pods: InNamespace(x.state.Pods, name)}
		x.namespaces[name] = ns
	}
	x.latest = ns
	return ns
}

// PodsOn returns the pods that are bound to a node, finished ones included.
func (x *Index) PodsOn(node string) []*corev1.Pod {
	if x.byNode == nil {
		x.byNode = make(map[string][]*corev1.Pod, len(x.state.Nodes))
		for _, pod := range x.state.Pods {
			if pod.Spec.NodeName != "" {
				x.byNode[pod.Spec.NodeName] = append(x.byNode[pod.Spec.NodeName], pod)
			}
		}
	}
	return x.byNode[node]
}

// Select returns a namespace's pods that match, sorted by name, in a list of the caller's own.
func (x *Index) Select(namespace string, selector labels.Selector) []*corev1.Pod {
	return x.namespace(namespace).selected(selector)
}

func (ns *namespace) selected(selector labels.Selector) []*corev1.Pod {
	requirements, selectable := selector.Requirements()
	if !selectable {
		return nil
	}
	// Only the pods that meet the most telling requirement are tried.
	lists, fewest := [][]*corev1.Pod{ns.pods}, len(ns.pods)
	for _, requirement := range requirements {
		var narrower [][]*corev1.Pod
		count := 0
		for _, t := range termsOf(requirement) {
			pods := ns.having(t)
			narrower, count = append(narrower, pods), count+len(pods)
		}
		if narrower != nil && count < fewest {
			lists, fewest = narrower, count
		}
	}
	var matches []*corev1.Pod
	for _, pods := range lists {
		for _, pod := range pods {
			if selector.Matches(labels.Set(pod.Labels)) {
				matches = append(matches, pod)
			}
		}
	}
	if len(lists) > 1 {
		slices.SortFunc(matches, func(a, b *corev1.Pod) int { return strings.Compare(a.Name, b.Name) })
	}
	return matches
}

// term is a label that a pod may have. The zero term stands for any pod.
type term struct {
	key, value string
	anyValue   bool
}

// termsOf lists the labels of which a pod must have one to meet a requirement.
// A requirement that a pod meets by lacking a label has none.
func termsOf(requirement labels.Requirement) []term {
	var terms []term
	switch requirement.Operator() {
	case selection.Equals, selection.DoubleEquals, selection.In:
		values := requirement.ValuesUnsorted()
		slices.Sort(values)
		for _, value := range slices.Compact(values) {
			terms = append(terms, term{key: requirement.Key(), value: value})
		}
	case selection.Exists:
		terms = []term{{key: requirement.Key(), anyValue: true}}
	}
	return terms
}

// keysIndexedSingly is how many keys get a pass of their own over a namespace's
// pods. Selectors mostly share a few keys; if they do not, one pass does the rest.
const keysIndexedSingly = 8

func (ns *namespace) having(t term) []*corev1.Pod {
	if _, indexed := ns.byLabel[t.key]; !indexed && len(ns.byLabel) <= keysIndexedSingly {
		ns.indexLabels(t.key)
	}
	if t.anyValue {
		return ns.byLabel[t.key].all
	}
	return ns.byLabel[t.key].byValue[t.value]
}

func (ns *namespace) indexLabels(wanted string) {
	if ns.byLabel == nil {
		ns.byLabel = map[string]labelled{}
	}
	everyKey := len(ns.byLabel) == keysIndexedSingly
	fresh := map[string]*labelled{wanted: {byValue: map[string][]*corev1.Pod{}}}
	add := func(pod *corev1.Pod, key, value string) {
		if fresh[key] == nil {
			fresh[key] = &labelled{byValue: map[string][]*corev1.Pod{}}
		}
		l := fresh[key]
		l.all, l.byValue[value] = append(l.all, pod), append(l.byValue[value], pod)
	}
	for _, pod := range ns.pods {
		if everyKey {
			for key, value := range pod.Labels {
				add(pod, key, value)
			}
		} else if value, has := pod.Labels[wanted]; has {
			add(pod, wanted, value)
		}
	}
	for key, l := range fresh {
		ns.byLabel[key] = *l
	}
}
