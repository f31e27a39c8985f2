package topology

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
)

// Rules is everything that ties the placement of one pod to other pods.
type Rules struct {
	Spreads []Spread

	index *Index
	pod   *corev1.Pod
	// affinity has a tally for each term, of the pods that match all the terms.
	affinity     []*tally
	antiAffinity []*tally
	broad        []*podSelector
	// repellers are antiAffinity and then the guards that select the pod, as of guardCount.
	repellers  []*tally
	guardCount int
	wideKeys   string
}

// RulesOf returns the rules of a pod. Either plugin may be switched off: pass
// no constraints, or false. Pods with the same nodeKey select the same nodes.
func (x *Index) RulesOf(pod *corev1.Pod, nodeKey string, spread []corev1.TopologySpreadConstraint, withAffinity bool) *Rules {
	r := &Rules{pod: pod, guardCount: -1}
	for i := range spread {
		r.Spreads = append(r.Spreads, x.spreadOf(pod, nodeKey, spread, i))
	}
	if withAffinity {
		r.index = x
		terms := fwk.GetPodAffinityTerms(pod.Spec.Affinity)
		for _, term := range terms {
			r.affinity = append(r.affinity, x.matchTally(pod.Namespace, term.TopologyKey, terms))
		}
		for _, term := range fwk.GetPodAntiAffinityTerms(pod.Spec.Affinity) {
			if isBroad(&term) {
				r.broad = append(r.broad, x.broadSelector(pod.Namespace, &term))
			} else {
				r.antiAffinity = append(r.antiAffinity, x.matchTally(pod.Namespace, term.TopologyKey, []corev1.PodAffinityTerm{term}))
			}
		}
	}
	r.wideKeys = r.joinWideKeys()
	return r
}

func (x *Index) matchTally(namespace, topologyKey string, terms []corev1.PodAffinityTerm) *tally {
	key := appendFields([]byte{'m'}, topologyKey)
	for i := range terms {
		key = appendTerm(key, namespace, &terms[i])
	}
	t := x.tallyFor[string(key)]
	if t == nil {
		var selectors []podSelector
		for i := range terms {
			selectors = append(selectors, x.termSelector(namespace, &terms[i]))
		}
		t = x.newTally(string(key), topologyKey, selectors)
		x.watch(t)
	}
	return t
}

func (r *Rules) currentRepellers() []*tally {
	if r.index == nil {
		return nil
	}
	if g := r.index.ensureGuards(); g.count != r.guardCount {
		r.guardCount = g.count
		r.repellers = slices.AppendSeq(slices.Clone(r.antiAffinity), g.matching(r.pod))
		r.wideKeys = r.joinWideKeys()
	}
	return r.repellers
}

// WideKeys names the topology keys, other than the hostname, that the rules
// use, joined by spaces. Nodes that agree on them share every wide Obstacle.
func (r *Rules) WideKeys() string {
	r.currentRepellers()
	return r.wideKeys
}

func (r *Rules) joinWideKeys() string {
	var keys []string
	for _, s := range r.Spreads {
		keys = append(keys, s.Key)
	}
	for _, t := range slices.Concat(r.affinity, r.repellers) {
		keys = append(keys, t.domains.key)
	}
	keys = slices.DeleteFunc(keys, func(key string) bool { return key == corev1.LabelHostname })
	slices.Sort(keys)
	return strings.Join(slices.Compact(keys), " ")
}

// Obstacle is how the rules stand between a pod and a node.
type Obstacle uint8

// The kinds of Obstacle, from least to most telling.
const (
	NoObstacle Obstacle = iota
	// HostForNow may lift when other pods are placed.
	HostForNow
	// HostForGood lifts only when a pod leaves the node.
	HostForGood
	// WideForNow holds for every node that shares the WideKeys.
	WideForNow
)

// Obstacle predicts the two plugins' verdict on a node.
func (r *Rules) Obstacle(node *Node) Obstacle {
	worst := NoObstacle
	note := func(key string, onHost Obstacle) {
		if key != corev1.LabelHostname {
			onHost = WideForNow
		}
		worst = max(worst, onHost)
	}
	for _, s := range r.Spreads {
		if s.Violated(node) {
			note(s.Key, HostForNow)
		}
	}
	for _, t := range r.currentRepellers() {
		if t.count(t.domains.of(node)) > 0 {
			note(t.domains.key, HostForGood)
		}
	}
	if worst < HostForGood && r.broadRepeller(node) != nil {
		worst = HostForGood
	}
	for _, t := range r.affinity {
		if r.misses(t, node) {
			note(t.domains.key, HostForNow)
		}
	}
	return worst
}

// misses says whether the node's domain lacks a pod that an affinity term
// needs. The first pod of a set that is affine to itself needs none.
func (r *Rules) misses(t *tally, node *Node) bool {
	domain := t.domains.of(node)
	if domain == noDomain {
		return true
	}
	if t.count(domain) > 0 {
		return false
	}
	return !t.selects(r.pod) || slices.ContainsFunc(r.affinity, func(t *tally) bool { return t.total > 0 })
}

// Witnesses appends the pods that decide the affinity plugin's verdict on a
// node. It asks only whether a domain holds any matching pod, so one is enough.
func (r *Rules) Witnesses(into []*Resident, node *Node) []*Resident {
	for _, t := range r.currentRepellers() {
		if w := t.witness(node); w != nil {
			into = append(into, w)
		}
	}
	if w := r.broadRepeller(node); w != nil {
		into = append(into, w)
	}
	for _, t := range r.affinity {
		w := t.witness(node)
		if w == nil {
			w = t.anyWitness()
		}
		if w != nil {
			into = append(into, w)
		}
	}
	return into
}

// Repeller returns a pod that anti-affinity keeps apart from this one in the
// node's domain, with the topology key, or nil.
func (r *Rules) Repeller(node *Node) (*corev1.Pod, string) {
	for _, t := range r.currentRepellers() {
		if w := t.witness(node); w != nil {
			return w.Pod, t.domains.key
		}
	}
	if w := r.broadRepeller(node); w != nil {
		return w.Pod, corev1.LabelHostname
	}
	return nil, ""
}

// HasAffinity says whether the pod must be near other pods.
func (r *Rules) HasAffinity() bool { return len(r.affinity) > 0 }

// Avoids returns the topology keys within which the pod will not join the other.
func (r *Rules) Avoids(other *corev1.Pod) []string {
	keys := keysSelecting(r.antiAffinity, other)
	if anyMatches(r.broad, other) {
		keys = append(keys, corev1.LabelHostname)
	}
	return keys
}

// Follows returns the topology keys within which the other pod satisfies this one's affinity.
func (r *Rules) Follows(other *corev1.Pod) []string { return keysSelecting(r.affinity, other) }

func keysSelecting(tallies []*tally, pod *corev1.Pod) []string {
	var keys []string
	for _, t := range tallies {
		if t.selects(pod) {
			keys = append(keys, t.domains.key)
		}
	}
	return keys
}
