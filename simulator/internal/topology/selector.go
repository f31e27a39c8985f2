package topology

import (
	"iter"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// podSelector picks pods by namespace and labels.
type podSelector struct {
	labels     labels.Selector
	namespaces []string
	// namespaceSelector is nil if only the listed namespaces count.
	namespaceSelector labels.Selector
	known             Namespaces
}

func (x *Index) termSelector(namespace string, term *corev1.PodAffinityTerm) podSelector {
	s := podSelector{labels: parseSelector(term.LabelSelector), known: x.namespaces}
	s.namespaces = slices.Compact(slices.Sorted(slices.Values(term.Namespaces)))
	switch {
	case term.NamespaceSelector != nil:
		s.namespaceSelector = parseSelector(term.NamespaceSelector)
	case len(s.namespaces) == 0:
		s.namespaces = []string{namespace}
	}
	return s
}

// parseSelector reads an invalid selector as matching nothing. The plugins
// refuse a pod that brings one.
func parseSelector(selector *metav1.LabelSelector) labels.Selector {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return labels.Nothing()
	}
	return parsed
}

func (s podSelector) matches(pod *corev1.Pod) bool {
	if !slices.Contains(s.namespaces, pod.Namespace) &&
		(s.namespaceSelector == nil || !s.namespaceSelector.Matches(s.known.Labels(pod.Namespace))) {
		return false
	}
	return s.labels.Matches(labels.Set(pod.Labels))
}

// postingKey is one way of filing pods: by a label's value, within or across namespaces.
type postingKey struct {
	label        string
	anyNamespace bool
}

type postingValue struct{ namespace, value string }

func (k postingKey) valueOf(pod *corev1.Pod) (postingValue, bool) {
	value, ok := pod.Labels[k.label]
	if k.anyNamespace {
		return postingValue{value: value}, ok
	}
	return postingValue{pod.Namespace, value}, ok
}

type postings struct {
	lists map[postingValue][]*Resident
	filed int
}

func (x *Index) postingsOf(key postingKey) *postings {
	p := x.postings[key]
	if p == nil {
		p = &postings{lists: map[postingValue][]*Resident{}}
		x.postings[key] = p
	}
	for _, resident := range x.residents[p.filed:] {
		if value, ok := key.valueOf(resident.Pod); ok {
			p.lists[value] = append(p.lists[value], resident)
		}
	}
	p.filed = len(x.residents)
	return p
}

// anchor is a condition that every pod of a selector meets. One without values says nothing.
type anchor struct {
	key    postingKey
	values []postingValue
}

// fewNamespaces returns a short list that has every namespace which the selector can match, if there is one.
func (s podSelector) fewNamespaces() ([]string, bool) {
	const few = 64
	if s.namespaceSelector == nil {
		return s.namespaces, true
	}
	requirements, _ := s.namespaceSelector.Requirements()
	for _, r := range requirements {
		if op := r.Operator(); op != selection.Equals && op != selection.In {
			continue
		}
		found := slices.Clone(s.namespaces)
		for _, value := range r.ValuesUnsorted() {
			with := s.known.With(r.Key(), value)
			found = append(found, with[:min(len(with), few+1)]...)
		}
		if len(found) > 0 && len(found) <= few {
			slices.Sort(found)
			return slices.Compact(found), true
		}
	}
	return nil, false
}

// anchorOf picks the selector's equality requirement that the fewest pods meet.
func (x *Index) anchorOf(s podSelector) anchor {
	requirements, _ := s.labels.Requirements()
	namespaces, few := s.fewNamespaces()
	if !few {
		namespaces = []string{""}
	}
	var best anchor
	fewest := -1
	for _, r := range requirements {
		if op := r.Operator(); op != selection.Equals && op != selection.In {
			continue
		}
		candidate := anchor{key: postingKey{r.Key(), !few}}
		lists, pods := x.postingsOf(candidate.key).lists, 0
		for _, namespace := range namespaces {
			for _, value := range r.Values().List() {
				candidate.values = append(candidate.values, postingValue{namespace, value})
				pods += len(lists[postingValue{namespace, value}])
			}
		}
		if fewest < 0 || pods < fewest {
			best, fewest = candidate, pods
		}
	}
	return best
}

func (x *Index) residentsAt(a anchor) []*Resident {
	if len(a.values) == 0 {
		return x.residents
	}
	var found []*Resident
	for _, value := range a.values {
		found = append(found, x.postingsOf(a.key).lists[value]...)
	}
	return found
}

// registry finds the tallies whose selectors match a pod without trying them all.
type registry struct {
	keys       []postingKey
	anchored   map[postingKey]map[postingValue][]*tally
	unanchored []*tally
}

func (r *registry) add(t *tally, a anchor) {
	if len(a.values) == 0 {
		r.unanchored = append(r.unanchored, t)
		return
	}
	if r.anchored == nil {
		r.anchored = map[postingKey]map[postingValue][]*tally{}
	}
	if r.anchored[a.key] == nil {
		r.anchored[a.key] = map[postingValue][]*tally{}
		r.keys = append(r.keys, a.key)
	}
	for _, value := range a.values {
		r.anchored[a.key][value] = append(r.anchored[a.key][value], t)
	}
}

func (r *registry) matching(pod *corev1.Pod) iter.Seq[*tally] {
	return func(yield func(*tally) bool) {
		for _, key := range r.keys {
			value, ok := key.valueOf(pod)
			if !ok {
				continue
			}
			for _, t := range r.anchored[key][value] {
				if t.selects(pod) && !yield(t) {
					return
				}
			}
		}
		for _, t := range r.unanchored {
			if t.selects(pod) && !yield(t) {
				return
			}
		}
	}
}

// appendTerm writes a term's identity. It runs for every pod with
// anti-affinity, so it avoids parsing.
func appendTerm(key []byte, namespace string, term *corev1.PodAffinityTerm) []byte {
	if term.NamespaceSelector != nil || len(term.Namespaces) > 0 {
		namespace = ""
	}
	key = appendFields(key, namespace, term.TopologyKey)
	key = appendFields(key, term.Namespaces...)
	return appendSelector(appendSelector(key, term.LabelSelector), term.NamespaceSelector)
}

func appendSelector(key []byte, selector *metav1.LabelSelector) []byte {
	if selector == nil {
		return append(key, 2)
	}
	var buffer [8]string
	names := slices.AppendSeq(buffer[:0], maps.Keys(selector.MatchLabels))
	slices.Sort(names)
	for _, name := range names {
		key = appendFields(key, name, selector.MatchLabels[name])
	}
	for _, e := range selector.MatchExpressions {
		key = appendFields(appendFields(key, e.Key, string(e.Operator), ""), e.Values...)
	}
	return append(key, 3)
}

func appendFields(key []byte, fields ...string) []byte {
	for _, field := range fields {
		key = append(append(key, field...), 0)
	}
	return append(key, 1)
}
