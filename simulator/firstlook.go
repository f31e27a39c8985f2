package simulator

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
)

// firstLook turns down the nodes that plainly belong to others, at a small part of the
// plugins' cost. With a group for each team, a class meets little else on its way through a pool.
type firstLook struct {
	// selector and tolerations count only if their plugin is on.
	selector     [][2]string
	tolerations  []corev1.Toleration
	checksTaints bool
}

func (f *nodeFilter) firstLook() *firstLook {
	if f.look == nil {
		f.look = &firstLook{tolerations: f.pod.Spec.Tolerations}
		for _, step := range f.steps {
			switch step.plugin.Name() {
			case names.TaintToleration:
				f.look.checksTaints = true
			case names.NodeAffinity:
				for key, value := range f.pod.Spec.NodeSelector {
					f.look.selector = append(f.look.selector, [2]string{key, value})
				}
			}
		}
	}
	return f.look
}

func (l *firstLook) rulesOut(node *corev1.Node) bool {
	for i := range node.Spec.Taints {
		taint := &node.Spec.Taints[i]
		if l.checksTaints && (taint.Effect == corev1.TaintEffectNoSchedule || taint.Effect == corev1.TaintEffectNoExecute) && !l.mayTolerate(taint) {
			return true
		}
	}
	return slices.ContainsFunc(l.selector, func(label [2]string) bool { return node.Labels[label[0]] != label[1] })
}

func (l *firstLook) mayTolerate(taint *corev1.Taint) bool {
	for i := range l.tolerations {
		t := &l.tolerations[i]
		byValue := t.Operator == "" || t.Operator == corev1.TolerationOpEqual
		if t.Key == "" || (!byValue || t.Value == taint.Value) && t.Key == taint.Key {
			return true
		}
	}
	return false
}
