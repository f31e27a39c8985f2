package topology

import (
	"strconv"

	corev1 "k8s.io/api/core/v1"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/helper"
	"k8s.io/utils/ptr"
)

// Spread is one hard spread constraint of a pod.
type Spread struct {
	Key        string
	MaxSkew    int
	MinDomains int
	// CountsSelf is set if the pod matches its own selector.
	CountsSelf bool
	tally      *tally
}

// spreadOf builds constraint i. Pods with the same nodeKey select the same nodes.
func (x *Index) spreadOf(pod *corev1.Pod, nodeKey string, constraints []corev1.TopologySpreadConstraint, i int) Spread {
	c := &constraints[i]
	honourAffinity := ptr.Deref(c.NodeAffinityPolicy, corev1.NodeInclusionPolicyHonor) == corev1.NodeInclusionPolicyHonor
	honourTaints := ptr.Deref(c.NodeTaintsPolicy, corev1.NodeInclusionPolicyIgnore) == corev1.NodeInclusionPolicyHonor
	key := appendFields([]byte{'s'}, nodeKey, c.TopologyKey, strconv.FormatBool(honourAffinity), strconv.FormatBool(honourTaints))
	for _, other := range constraints {
		key = appendFields(key, other.TopologyKey)
	}
	affinity := nodeaffinity.GetRequiredNodeAffinity(pod)
	nodes := x.scopeOf(string(key), c.TopologyKey, func(node *corev1.Node) bool {
		for _, other := range constraints {
			if _, ok := node.Labels[other.TopologyKey]; !ok {
				return false
			}
		}
		if honourAffinity {
			if match, _ := affinity.Match(node); !match {
				return false
			}
		}
		return !honourTaints || UntoleratedTaint(pod, node) == nil
	})

	key = appendSelector(appendFields(key, pod.Namespace), c.LabelSelector)
	t := x.tallyFor[string(key)]
	if t == nil {
		t = x.newTally(string(key), c.TopologyKey, []podSelector{{labels: parseSelector(c.LabelSelector), namespaces: []string{pod.Namespace}}})
		t.scope = nodes
		x.watch(t)
	}
	return Spread{Key: c.TopologyKey, MaxSkew: int(c.MaxSkew), MinDomains: int(ptr.Deref(c.MinDomains, 1)), CountsSelf: t.selects(pod), tally: t}
}

// UntoleratedTaint returns the first taint that keeps the pod off the node, or nil.
func UntoleratedTaint(pod *corev1.Pod, node *corev1.Node) *corev1.Taint {
	const comparisonOperators = false // an alpha feature, off in the plugins too
	taint, found := corehelpers.FindMatchingUntoleratedTaint(klog.Background(), node.Spec.Taints, pod.Spec.Tolerations,
		helper.DoNotScheduleTaintsFilterFunc(), comparisonOperators)
	if !found {
		return nil
	}
	return &taint
}

// ID is equal for constraints that count the same pods on the same nodes.
func (s Spread) ID() int { return s.tally.id }

// Lowest returns a node of the emptiest domain and that domain's count, or nil if there is no domain.
func (s Spread) Lowest() (*Node, int) { return s.tally.lowest() }

// Floor is the count that skew is measured from.
func (s Spread) Floor() int {
	if s.tally.scope.live < s.MinDomains {
		return 0
	}
	_, least := s.tally.lowest()
	return least
}

// Count returns the matching pods in the node's domain, and false if the node lacks the key.
func (s Spread) Count(node *Node) (int, bool) {
	domain := s.tally.domains.of(node)
	return s.tally.count(domain), domain != noDomain
}

// Counts returns the matching pods in each domain.
func (s Spread) Counts() map[string]int {
	counts := map[string]int{}
	for _, m := range s.tally.scope.members {
		if m.live > 0 {
			counts[s.tally.domains.values[m.domain]] = s.tally.count(m.domain)
		}
	}
	return counts
}

// Samples returns one node from each of up to n domains.
func (s Spread) Samples(n int) []*Node {
	var nodes []*Node
	for _, m := range s.tally.scope.members {
		if len(nodes) == n {
			break
		}
		if m.live > 0 {
			nodes = append(nodes, m.anyNode())
		}
	}
	return nodes
}

// Changes lists every matching pod that came or went, oldest first. It only grows.
func (s Spread) Changes() []*Resident { return s.tally.changes }

// DomainsLost counts how often a domain has lost its last node.
func (s Spread) DomainsLost() int { return s.tally.scope.shrunk }

// Violated says whether one more pod on the node would break the constraint.
func (s Spread) Violated(node *Node) bool {
	count, ok := s.Count(node)
	if !ok {
		return true
	}
	if s.CountsSelf {
		count++
	}
	return count > s.MaxSkew && count-s.Floor() > s.MaxSkew
}
