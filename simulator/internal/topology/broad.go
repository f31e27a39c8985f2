package topology

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// isBroad says whether an anti-affinity term keeps all but some pods off a host, as
// NotIn does. A count for each such term would have to follow nearly every pod, so
// they are answered by looking at the few pods on the host instead.
func isBroad(term *corev1.PodAffinityTerm) bool {
	s := term.LabelSelector
	return term.TopologyKey == corev1.LabelHostname && s != nil && len(s.MatchLabels) == 0 &&
		!slices.ContainsFunc(s.MatchExpressions, func(e metav1.LabelSelectorRequirement) bool { return e.Operator == metav1.LabelSelectorOpIn })
}

// hosts lists the live residents by hostname.
type hosts struct {
	domains   *domains
	residents map[domainID][]*Resident
}

func (x *Index) broadSelector(namespace string, term *corev1.PodAffinityTerm) *podSelector {
	if x.hosts == nil {
		x.hosts = &hosts{domains: x.domainsOf(corev1.LabelHostname), residents: map[domainID][]*Resident{}}
		for _, resident := range x.residents {
			if resident.Live {
				x.hosts.update(resident)
			}
		}
	}
	x.noteSelector(term.LabelSelector)
	return new(x.termSelector(namespace, term))
}

func (h *hosts) update(resident *Resident) {
	switch host := h.domains.of(resident.Node); {
	case host == noDomain:
	case resident.Live:
		h.residents[host] = append(h.residents[host], resident)
	default:
		h.residents[host] = slices.DeleteFunc(h.residents[host], func(r *Resident) bool { return r == resident })
	}
}

// broadRepeller returns a pod on the node's host that a broad term, of either pod, keeps apart from this one.
func (r *Rules) broadRepeller(node *Node) *Resident {
	if r.index == nil || r.index.hosts == nil {
		return nil
	}
	h := r.index.hosts
	for _, other := range h.residents[h.domains.of(node)] {
		if anyMatches(r.broad, other.Pod) || anyMatches(other.broad, r.pod) {
			return other
		}
	}
	return nil
}

func anyMatches(selectors []*podSelector, pod *corev1.Pod) bool {
	return slices.ContainsFunc(selectors, func(s *podSelector) bool { return s.matches(pod) })
}
