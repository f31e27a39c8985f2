package topology

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	fwk "k8s.io/kube-scheduler/framework"
)

// guards are the required anti-affinity terms of the pods in the cluster. A
// guard's tally counts the pods that hold the term, and its selector picks the
// pods that they keep out.
type guards struct {
	registry
	count int
	key   []byte
	// broad holds the broad terms, which have no tally.
	broad map[string]*podSelector
}

func (x *Index) ensureGuards() *guards {
	if x.guards == nil {
		x.guards = &guards{broad: map[string]*podSelector{}}
		for _, resident := range x.residents {
			if resident.Live {
				x.updateGuards(resident)
			}
		}
	}
	return x.guards
}

func (x *Index) updateGuards(resident *Resident) {
	if !resident.avoids {
		return
	}
	g := x.guards
	terms := fwk.GetPodAntiAffinityTerms(resident.Pod.Spec.Affinity)
	resident.broad = resident.broad[:0]
	for i := range terms {
		term := &terms[i]
		g.key = appendTerm(append(g.key[:0], 'g'), resident.Pod.Namespace, term)
		if isBroad(term) {
			if g.broad[string(g.key)] == nil {
				g.broad[string(g.key)] = x.broadSelector(resident.Pod.Namespace, term)
			}
			resident.broad = append(resident.broad, g.broad[string(g.key)])
			continue
		}
		t := x.tallyFor[string(g.key)]
		if t == nil {
			t = x.newTally(string(g.key), term.TopologyKey, []podSelector{x.termSelector(resident.Pod.Namespace, term)})
			g.add(t, x.anchorOf(t.selectors[0]))
			g.count++
			x.noteSelector(term.LabelSelector)
		}
		t.update(resident)
	}
}

// NoteRules records the label keys that a pod's rules read.
func (x *Index) NoteRules(pod *corev1.Pod, spread []corev1.TopologySpreadConstraint) {
	for _, term := range fwk.GetPodAffinityTerms(pod.Spec.Affinity) {
		x.noteSelector(term.LabelSelector)
	}
	for _, term := range fwk.GetPodAntiAffinityTerms(pod.Spec.Affinity) {
		x.noteSelector(term.LabelSelector)
	}
	for i := range spread {
		x.noteSelector(spread[i].LabelSelector)
	}
}

func (x *Index) noteSelector(selector *metav1.LabelSelector) {
	if selector == nil {
		return
	}
	for key := range selector.MatchLabels {
		x.selectorKeys[key] = struct{}{}
	}
	for _, e := range selector.MatchExpressions {
		x.selectorKeys[e.Key] = struct{}{}
	}
}

// SelectorKeys returns the label keys that any known rule reads. The set only
// grows. Pods that differ in other labels alone are placed alike.
func (x *Index) SelectorKeys() map[string]struct{} {
	x.ensureGuards()
	return x.selectorKeys
}
