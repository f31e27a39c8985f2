package simulator

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/helper"

	"github.com/tandem/tandem/simulator/internal/engine"
	"github.com/tandem/tandem/simulator/internal/topology"
)

// spreadSession keeps PodTopologySpread's state for one class current, without
// another scan of the cluster. The plugin starts from an empty view and is told
// of each matching pod through its AddPod and RemovePod hooks.
//
// The hooks alone are unsound: the plugin remembers only its two lowest
// domains, and knows no domain that has never had a pod. So before each use a
// matching pod is added to and removed from the truly lowest domain.
type spreadSession struct {
	plugin  *engine.Plugin
	pod     *corev1.Pod
	spreads []topology.Spread

	state *preFiltered
	told  map[*topology.Resident]struct{}
	// read and lost are, for each constraint, the changes applied and the domains lost when state was made.
	read, lost []int
}

func newSpreadSession(plugin *engine.Plugin, pod *corev1.Pod, constraints []corev1.TopologySpreadConstraint, spreads []topology.Spread) *spreadSession {
	resolved := *pod
	resolved.Spec.TopologySpreadConstraints = constraints
	return &spreadSession{plugin: plugin, pod: &resolved, spreads: spreads}
}

func (ss *spreadSession) current(s *Simulator) *preFiltered {
	if ss.state == nil || ss.remembersLostDomain() {
		ss.state = s.preFilter([]*engine.Plugin{ss.plugin}, ss.pod)
		ss.told = map[*topology.Resident]struct{}{}
		ss.read, ss.lost = make([]int, len(ss.spreads)), make([]int, len(ss.spreads))
		for i, spread := range ss.spreads {
			ss.lost[i] = spread.DomainsLost()
		}
	}
	if len(ss.state.steps) == 0 || ss.state.steps[0].rejected != nil || ss.plugin.Pre == nil {
		return ss.state
	}
	for i, spread := range ss.spreads {
		changes := spread.Changes()
		for _, resident := range changes[ss.read[i]:] {
			ss.follow(s, resident)
		}
		ss.read[i] = len(changes)
	}
	for _, spread := range ss.spreads {
		ss.showLowest(s, spread)
	}
	return ss.state
}

// remembersLostDomain says whether the plugin may take a domain that is gone
// for the lowest. That is harmless while a real domain is empty too.
func (ss *spreadSession) remembersLostDomain() bool {
	for i, spread := range ss.spreads {
		if spread.DomainsLost() != ss.lost[i] {
			if node, least := spread.Lowest(); node == nil || least > 0 {
				return true
			}
		}
	}
	return false
}

func (ss *spreadSession) follow(s *Simulator, resident *topology.Resident) {
	if _, told := ss.told[resident]; told == resident.Live {
		return
	}
	if resident.Live {
		ss.told[resident] = struct{}{}
	} else {
		delete(ss.told, resident)
	}
	ss.tell(s, resident.Pod, resident.Node, resident.Live)
}

func (ss *spreadSession) showLowest(s *Simulator, spread topology.Spread) {
	probe := ss.pod
	if !spread.CountsSelf {
		if len(spread.Changes()) == 0 {
			return // Nothing matches, so every count is zero.
		}
		probe = spread.Changes()[0].Pod
	}
	var nodes []*topology.Node
	lowest, least := spread.Lowest()
	if least > 0 && spread.MinDomains > 1 {
		nodes = spread.Samples(spread.MinDomains)
	}
	if lowest != nil {
		nodes = append(nodes, lowest)
	}
	for _, node := range nodes {
		ss.tell(s, probe, node, true)
		ss.tell(s, probe, node, false)
	}
}

func (ss *spreadSession) tell(s *Simulator, pod *corev1.Pod, node *topology.Node, added bool) {
	hooks := ss.plugin.Pre.PreFilterExtensions()
	hook := hooks.RemovePod
	if added {
		hook = hooks.AddPod
	}
	hook(s.engine.Context, ss.state.state, ss.pod, &framework.PodInfo{Pod: pod}, s.nodes[node.ID].bareInfo())
}

// hardSpread returns the constraints that the Filter enforces on a pod, with
// matchLabelKeys and the profile's defaults resolved into plain selectors.
func (s *Simulator) hardSpread(pod *corev1.Pod) []corev1.TopologySpreadConstraint {
	plugins := s.pluginsOf(pod)
	if plugins.spread == nil {
		return nil
	}
	if len(pod.Spec.TopologySpreadConstraints) == 0 {
		return s.defaultSpread(pod, plugins.defaultSpread)
	}
	constraints := hardOnly(pod.Spec.TopologySpreadConstraints)
	for i := range constraints {
		c := &constraints[i]
		if c.LabelSelector != nil && len(c.MatchLabelKeys) > 0 {
			c.LabelSelector = c.LabelSelector.DeepCopy()
			for _, key := range c.MatchLabelKeys {
				if value, ok := pod.Labels[key]; ok {
					c.LabelSelector.MatchExpressions = append(c.LabelSelector.MatchExpressions,
						metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpIn, Values: []string{value}})
				}
			}
		}
		c.MatchLabelKeys = nil
		// PreFilter counts no pod for an empty selector, but its hooks would count all.
		if c.LabelSelector != nil && len(c.LabelSelector.MatchLabels)+len(c.LabelSelector.MatchExpressions) == 0 {
			c.LabelSelector = nil
		}
	}
	return constraints
}

func hardOnly(constraints []corev1.TopologySpreadConstraint) []corev1.TopologySpreadConstraint {
	return slices.DeleteFunc(slices.Clone(constraints), func(c corev1.TopologySpreadConstraint) bool {
		return c.WhenUnsatisfiable != corev1.DoNotSchedule
	})
}

func (s *Simulator) defaultSpread(pod *corev1.Pod, defaults []corev1.TopologySpreadConstraint) []corev1.TopologySpreadConstraint {
	if len(defaults) == 0 {
		return nil
	}
	core, apps := s.engine.Informers.Core().V1(), s.engine.Informers.Apps().V1()
	requirements, _ := helper.DefaultSelector(pod, core.Services().Lister(), core.ReplicationControllers().Lister(),
		apps.ReplicaSets().Lister(), apps.StatefulSets().Lister()).Requirements()
	if len(requirements) == 0 {
		return nil
	}
	selector := &metav1.LabelSelector{}
	for _, r := range requirements {
		operator := metav1.LabelSelectorOpIn
		switch r.Operator() {
		case selection.NotIn, selection.NotEquals:
			operator = metav1.LabelSelectorOpNotIn
		case selection.Exists:
			operator = metav1.LabelSelectorOpExists
		case selection.DoesNotExist:
			operator = metav1.LabelSelectorOpDoesNotExist
		}
		selector.MatchExpressions = append(selector.MatchExpressions, metav1.LabelSelectorRequirement{Key: r.Key(), Operator: operator, Values: r.Values().List()})
	}
	constraints := slices.Clone(defaults)
	for i := range constraints {
		constraints[i].LabelSelector, constraints[i].MatchLabelKeys = selector, nil
	}
	return constraints
}

func storeSelectorOwners(e *engine.Engine, cluster *Cluster) {
	core, apps := e.Informers.Core().V1(), e.Informers.Apps().V1()
	store(core.Services().Informer(), cluster.Services...)
	store(core.ReplicationControllers().Informer(), cluster.ReplicationControllers...)
	store(apps.ReplicaSets().Informer(), cluster.ReplicaSets...)
	store(apps.StatefulSets().Informer(), cluster.StatefulSets...)
}

// WithoutWideSpread returns a copy of the pod whose spread constraints are not
// enforced, except over hosts. It shows where a pod could go once the other
// zones have caught up.
//
// Deprecated: copy the pod and set WhenUnsatisfiable on the constraints to lift.
func (s *Simulator) WithoutWideSpread(pod *corev1.Pod) *corev1.Pod {
	relaxed := *pod
	relaxed.Spec.TopologySpreadConstraints = s.hardSpread(pod)
	for i := range relaxed.Spec.TopologySpreadConstraints {
		if c := &relaxed.Spec.TopologySpreadConstraints[i]; c.TopologyKey != corev1.LabelHostname {
			c.WhenUnsatisfiable = corev1.ScheduleAnyway
		}
	}
	return &relaxed
}
