package provision

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
)

// label is a key and a value, of a label or a taint.
type label struct{ key, value string }

// offerIndex spares each team's pods from being tried on every other team's groups.
type offerIndex struct {
	byLabel map[label][]*Offer
	// A tainted offer is filed under its first taint, by key alone and by key and value.
	untainted  []*Offer
	byTaintKey map[string][]*Offer
	byTaint    map[label][]*Offer
}

func (p *Provisioner) newOfferIndex() *offerIndex {
	x := &offerIndex{byTaintKey: map[string][]*Offer{}, byTaint: map[label][]*Offer{}}
	plugins := p.sim.Plugins()
	if slices.Contains(plugins, names.NodeAffinity) {
		x.byLabel = map[label][]*Offer{}
	}
	for _, o := range p.offers {
		taints := o.Template.Node.Spec.Taints
		at := slices.IndexFunc(taints, func(t corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule })
		if at < 0 || !slices.Contains(plugins, names.TaintToleration) {
			x.untainted = append(x.untainted, o)
		} else {
			taint := label{taints[at].Key, taints[at].Value}
			x.byTaintKey[taint.key], x.byTaint[taint] = append(x.byTaintKey[taint.key], o), append(x.byTaint[taint], o)
		}
		for key, value := range o.Template.Node.Labels {
			if x.byLabel != nil {
				x.byLabel[label{key, value}] = append(x.byLabel[label{key, value}], o)
			}
		}
	}
	return x
}

// offersFor returns every offer that a pod's node selector and tolerations allow, and perhaps more.
func (p *Provisioner) offersFor(pod *corev1.Pod) []*Offer {
	if p.index == nil {
		p.index = p.newOfferIndex()
	}
	x := p.index
	fewest := slices.Clip(x.untainted)
	for _, t := range pod.Spec.Tolerations {
		switch {
		case t.Key == "":
			fewest = slices.Clip(p.offers)
		case t.Operator == "" || t.Operator == corev1.TolerationOpEqual:
			fewest = append(fewest, x.byTaint[label{t.Key, t.Value}]...)
		default:
			fewest = append(fewest, x.byTaintKey[t.Key]...)
		}
	}
	if x.byLabel != nil && len(pod.Spec.NodeSelector) > 0 {
		for _, key := range slices.Sorted(maps.Keys(pod.Spec.NodeSelector)) {
			if selected := x.byLabel[label{key, pod.Spec.NodeSelector[key]}]; len(selected) < len(fewest) {
				fewest = selected
			}
		}
	}
	return fewest
}

// GroupsFor returns, in order, the groups that a pod's node selector and tolerations allow, and perhaps more.
func (p *Provisioner) GroupsFor(pod *corev1.Pod) (groups []*Group) {
	for _, o := range p.offersFor(pod) {
		groups = append(groups, o.Group)
	}
	sortBy(groups, func(g *Group) int { return g.index })
	return slices.Compact(groups)
}
