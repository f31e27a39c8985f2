package demand

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	coredefaults "k8s.io/kubernetes/pkg/apis/core/v1"
	systempriorities "k8s.io/kubernetes/pkg/apis/scheduling/v1"

	"github.com/tandem/tandem/internal/cluster"
)

// defaultTolerationSeconds is the API server's default for its two --default-*-toleration-seconds flags.
const defaultTolerationSeconds = 300

// admission does what the API server does to a new pod, as far as scheduling can tell.
type admission struct {
	state *cluster.State
	// priorities is keyed by class name, and "" is the default class.
	priorities map[string]*schedulingv1.PriorityClass
	// overheads are seen on admitted pods, by runtime class.
	overheads map[string]corev1.ResourceList
	learned   bool
}

func newAdmission(state *cluster.State) *admission {
	a := &admission{
		state: state, priorities: map[string]*schedulingv1.PriorityClass{}, overheads: map[string]corev1.ResourceList{},
	}
	for _, class := range slices.Concat(systempriorities.SystemPriorityClasses(), state.PriorityClasses) {
		a.priorities[class.Name] = class
		if known := a.priorities[""]; class.GlobalDefault && (known == nil || class.Value < known.Value) {
			a.priorities[""] = class
		}
	}
	return a
}

// learnFromPods stands in for the classes that Cluster Autoscaler's role may not read.
func (a *admission) learnFromPods() {
	if a.learned {
		return
	}
	a.learned = true
	for _, pod := range a.state.Pods {
		spec := &pod.Spec
		if name := spec.PriorityClassName; name != "" && spec.Priority != nil && a.priorities[name] == nil {
			a.priorities[name] = &schedulingv1.PriorityClass{Value: *spec.Priority, PreemptionPolicy: spec.PreemptionPolicy}
		}
		if spec.RuntimeClassName != nil && spec.Overhead != nil {
			a.overheads[*spec.RuntimeClassName] = spec.Overhead
		}
	}
}

// admit changes a pod that the caller owns whole.
func (a *admission) admit(pod *corev1.Pod) {
	coredefaults.SetObjectDefaults_Pod(pod)
	a.applyLimitRanges(pod)
	a.applyRuntimeClass(&pod.Spec)
	pod.Spec.Priority = new(a.priorityOf(&pod.Spec))
	if class := a.priorities[pod.Spec.PriorityClassName]; class != nil && pod.Spec.PreemptionPolicy == nil {
		pod.Spec.PreemptionPolicy = class.PreemptionPolicy
	}
	tolerateBriefly(&pod.Spec, corev1.TaintNodeNotReady)
	tolerateBriefly(&pod.Spec, corev1.TaintNodeUnreachable)
	defaultPodLevelRequests(pod)
	mergeLabelKeys(pod)
}

func (a *admission) priorityOf(spec *corev1.PodSpec) int32 {
	if spec.Priority != nil {
		return *spec.Priority
	}
	if spec.PriorityClassName != "" && a.priorities[spec.PriorityClassName] == nil {
		a.learnFromPods()
	}
	if class := a.priorities[spec.PriorityClassName]; class != nil {
		return class.Value
	}
	return 0
}

func (a *admission) applyLimitRanges(pod *corev1.Pod) {
	for _, limitRange := range cluster.InNamespace(a.state.LimitRanges, pod.Namespace) {
		for _, item := range limitRange.Spec.Limits {
			if item.Type != corev1.LimitTypeContainer {
				continue
			}
			for container := range allContainers(&pod.Spec) {
				fillAbsent(&container.Resources.Requests, item.DefaultRequest)
				fillAbsent(&container.Resources.Limits, item.Default)
			}
		}
	}
}

func (a *admission) applyRuntimeClass(spec *corev1.PodSpec) {
	if spec.RuntimeClassName == nil {
		return
	}
	class, found := cluster.Find(a.state.RuntimeClasses, "", *spec.RuntimeClassName)
	if !found {
		a.learnFromPods()
		class = &nodev1.RuntimeClass{Overhead: &nodev1.Overhead{PodFixed: a.overheads[*spec.RuntimeClassName]}}
	}
	if class.Overhead != nil {
		fillAbsent(&spec.Overhead, class.Overhead.PodFixed)
	}
	if class.Scheduling != nil {
		fillAbsent(&spec.NodeSelector, class.Scheduling.NodeSelector)
		addTolerations(spec, class.Scheduling.Tolerations)
	}
}

func addTolerations(spec *corev1.PodSpec, tolerations []corev1.Toleration) {
	for _, toleration := range tolerations {
		if !slices.ContainsFunc(spec.Tolerations, func(t corev1.Toleration) bool { return t.MatchToleration(&toleration) }) {
			spec.Tolerations = append(spec.Tolerations, toleration)
		}
	}
}

func tolerateBriefly(spec *corev1.PodSpec, taint string) {
	covered := slices.ContainsFunc(spec.Tolerations, func(t corev1.Toleration) bool {
		return (t.Key == taint || t.Key == "") && (t.Effect == corev1.TaintEffectNoExecute || t.Effect == "")
	})
	if !covered {
		spec.Tolerations = append(spec.Tolerations, corev1.Toleration{
			Key: taint, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute,
			TolerationSeconds: new(int64(defaultTolerationSeconds)),
		})
	}
}

// defaultPodLevelRequests takes an absent pod-level request from the
// containers' sum, or else from the pod-level limit.
func defaultPodLevelRequests(pod *corev1.Pod) {
	resources := pod.Spec.Resources
	if resources == nil || len(resources.Limits) == 0 {
		return
	}
	sums := resourcehelper.AggregateContainerRequests(pod, resourcehelper.PodResourcesOptions{})
	for name, amount := range resources.Limits {
		if sum, requested := sums[name]; requested && (name == corev1.ResourceCPU || name == corev1.ResourceMemory) {
			amount = sum
		}
		fillAbsent(&resources.Requests, corev1.ResourceList{name: amount})
	}
}

// mergeLabelKeys turns matchLabelKeys and mismatchLabelKeys into selector
// expressions, which is the only form that the affinity plugin reads.
func mergeLabelKeys(pod *corev1.Pod) {
	merge := func(selector *metav1.LabelSelector, keys []string, operator metav1.LabelSelectorOperator) {
		for _, key := range keys {
			if value, labelled := pod.Labels[key]; labelled && selector != nil {
				requirement := metav1.LabelSelectorRequirement{Key: key, Operator: operator, Values: []string{value}}
				selector.MatchExpressions = append(selector.MatchExpressions, requirement)
			}
		}
	}
	for _, constraint := range pod.Spec.TopologySpreadConstraints {
		merge(constraint.LabelSelector, constraint.MatchLabelKeys, metav1.LabelSelectorOpIn)
	}
	for _, term := range affinityTerms(pod.Spec.Affinity) {
		merge(term.LabelSelector, term.MatchLabelKeys, metav1.LabelSelectorOpIn)
		merge(term.LabelSelector, term.MismatchLabelKeys, metav1.LabelSelectorOpNotIn)
	}
}

// affinityTerms returns copies that share their selectors with the originals.
func affinityTerms(affinity *corev1.Affinity) []corev1.PodAffinityTerm {
	if affinity == nil {
		return nil
	}
	var terms []corev1.PodAffinityTerm
	for _, rules := range []*corev1.PodAffinity{affinity.PodAffinity, (*corev1.PodAffinity)(affinity.PodAntiAffinity)} {
		if rules == nil {
			continue
		}
		terms = append(terms, rules.RequiredDuringSchedulingIgnoredDuringExecution...)
		for _, weighted := range rules.PreferredDuringSchedulingIgnoredDuringExecution {
			terms = append(terms, weighted.PodAffinityTerm)
		}
	}
	return terms
}

func allContainers(spec *corev1.PodSpec) func(func(*corev1.Container) bool) {
	return func(yield func(*corev1.Container) bool) {
		for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
			for i := range containers {
				if !yield(&containers[i]) {
					return
				}
			}
		}
	}
}

func containerNamed(containers []corev1.Container, name string) *corev1.Container {
	for i := range containers {
		if containers[i].Name == name {
			return &containers[i]
		}
	}
	return nil
}

// fillAbsent gives *into the defaults that it lacks, in a new map.
func fillAbsent[M ~map[K]V, K comparable, V any](into *M, defaults M) {
	if len(defaults) == 0 {
		return
	}
	filled := maps.Clone(defaults)
	maps.Copy(filled, *into)
	*into = filled
}
