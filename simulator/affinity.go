package simulator

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/tandem/tandem/simulator/internal/engine"
	"github.com/tandem/tandem/simulator/internal/topology"
)

// affinitySession runs InterPodAffinity's PreFilter on a view that holds only
// the pods that can decide one node, and keeps the state while they stay the same.
type affinitySession struct {
	state            *preFiltered
	witnesses, spare []*topology.Resident
}

func (as *affinitySession) forNode(s *Simulator, class *Class, node *Node) *preFiltered {
	as.spare = class.rules.Witnesses(as.spare[:0], node.entry)
	if as.state != nil && slices.Equal(as.spare, as.witnesses) {
		return as.state
	}
	as.witnesses, as.spare = as.spare, as.witnesses

	view := make([]fwk.NodeInfo, len(as.witnesses))
	for i, witness := range as.witnesses {
		info := framework.NewNodeInfo(witness.Pod)
		info.SetNode(witness.Node.Object)
		view[i] = info
	}
	s.engine.View.Nodes = view
	as.state = s.preFilter([]*engine.Plugin{class.plugins.affinity}, s.withNamespacesListed(class.sample, as.witnesses))
	s.engine.View.Nodes = nil
	return as.state
}

// withNamespacesListed replaces the pod's namespace selectors by those namespaces of its
// own and the witnesses' that they match. The plugin would go through all, for every PreFilter.
func (s *Simulator) withNamespacesListed(pod *corev1.Pod, witnesses []*topology.Resident) *corev1.Pod {
	affinity, antiAffinity := fwk.GetPodAffinityTerms(pod.Spec.Affinity), fwk.GetPodAntiAffinityTerms(pod.Spec.Affinity)
	selects := func(term corev1.PodAffinityTerm) bool { return term.NamespaceSelector != nil }
	if !slices.ContainsFunc(affinity, selects) && !slices.ContainsFunc(antiAffinity, selects) {
		return pod
	}
	namespaces := []string{pod.Namespace}
	for _, witness := range witnesses {
		namespaces = append(namespaces, witness.Pod.Namespace)
	}
	listed := func(terms []corev1.PodAffinityTerm) []corev1.PodAffinityTerm {
		terms = slices.Clone(terms)
		for i, term := range terms {
			// An invalid selector stays, for the plugin to refuse.
			if selector, err := metav1.LabelSelectorAsSelector(term.NamespaceSelector); err == nil && selects(term) {
				matching := slices.DeleteFunc(slices.Clone(namespaces), func(name string) bool { return !selector.Matches(s.namespaces.Labels(name)) })
				// An empty list would mean the pod's own namespace.
				terms[i].NamespaceSelector, terms[i].Namespaces = nil, slices.Concat(term.Namespaces, matching, []string{"(none)"})
			}
		}
		return terms
	}
	resolved := *pod
	resolved.Spec.Affinity = &corev1.Affinity{
		PodAffinity:     &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: listed(affinity)},
		PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: listed(antiAffinity)},
	}
	return &resolved
}
