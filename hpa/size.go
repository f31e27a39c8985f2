package hpa

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/autoscaler/vertical-pod-autoscaler/pkg/admission-controller/resource/pod/recommendation"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"
	vpautil "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/utils/vpa"
)

// Sizing names the value of a recommendation that pods are sized at.
type Sizing string

// The kinds of Sizing. A resource that lacks the named value keeps its target.
const (
	SizeAtTarget     Sizing = "target"
	SizeAtUpperBound Sizing = "upperBound"
	SizeAtMaxAllowed Sizing = "maxAllowed"
)

// Sizer predicts what one VerticalPodAutoscaler does to its pods. It is not
// safe for concurrent use.
type Sizer struct {
	vpa    *vpav1.VerticalPodAutoscaler
	limits limitRanges
	// gaps holds a few pods' distance from the recommendation, since most of a workload's have one size.
	gaps []sizeGap
}

// NewSizer takes the LimitRanges of the autoscaler's namespace.
func NewSizer(vpa *vpav1.VerticalPodAutoscaler, ranges []*corev1.LimitRange, sizing Sizing) *Sizer {
	if vpa.Status.Recommendation != nil && (sizing == SizeAtUpperBound || sizing == SizeAtMaxAllowed) {
		vpa = vpa.DeepCopy()
		for i := range vpa.Status.Recommendation.ContainerRecommendations {
			raiseTarget(&vpa.Status.Recommendation.ContainerRecommendations[i], vpa.Spec.ResourcePolicy, sizing)
		}
	}
	return &Sizer{vpa: vpa, limits: ranges}
}

func raiseTarget(recommended *vpav1.RecommendedContainerResources, policies *vpav1.PodResourcePolicy, sizing Sizing) {
	ceiling := recommended.UpperBound
	if sizing == SizeAtMaxAllowed {
		ceiling = nil
		if policy := vpautil.GetContainerResourcePolicy(recommended.ContainerName, policies); policy != nil {
			ceiling = policy.MaxAllowed
		}
	}
	for name := range recommended.Target {
		if amount := ceiling[name]; amount.Sign() > 0 {
			recommended.Target[name] = amount
		}
	}
}

// Name is the autoscaler's.
func (s *Sizer) Name() string { return s.vpa.Name }

// Controls reports whether the autoscaler moves a container's request for a
// resource, now or once it has a recommendation.
func (s *Sizer) Controls(container string, name corev1.ResourceName) bool {
	if vpautil.GetUpdateMode(s.vpa) == vpav1.UpdateModeOff || s.leavesAlone(container) {
		return false
	}
	if policy := s.policy(container); policy != nil && policy.ControlledResources != nil {
		return slices.Contains(*policy.ControlledResources, name)
	}
	return name == corev1.ResourceCPU || name == corev1.ResourceMemory
}

// Admit returns the pod's containers as the admission webhook would leave them,
// startup boost included, and whether it sets anything. The pod is not modified.
func (s *Sizer) Admit(pod *corev1.Pod) (containers []corev1.Container, sized bool) {
	// The autoscaler's code prefers the sizes in a pod's status, which a new pod lacks.
	fresh := &corev1.Pod{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}
	updates := make([]vpautil.ContainerResources, len(pod.Spec.Containers))
	if vpautil.GetUpdateMode(s.vpa) != vpav1.UpdateModeOff {
		var err error
		if updates, _, err = recommendation.NewProvider(s.limits, s.capping()).GetContainersResourcesForPod(fresh, s.vpa); err != nil {
			return pod.Spec.Containers, false // The webhook fails open.
		}
	}
	containers = slices.Clone(pod.Spec.Containers)
	for i := range containers {
		container := &containers[i]
		if !observed(pod, container.Name) {
			continue
		}
		update := s.boosted(container, s.controlledPart(container.Name, updates[i]))
		container.Resources.Requests = overlay(container.Resources.Requests, update.Requests)
		container.Resources.Limits = overlay(container.Resources.Limits, update.Limits)
		sized = sized || len(update.Requests) > 0
	}
	return containers, sized
}

// controlledPart drops what the recommender withholds under the policy, but a
// stale or hand-written status may still hold.
func (s *Sizer) controlledPart(container string, update vpautil.ContainerResources) vpautil.ContainerResources {
	uncontrolled := func(name corev1.ResourceName, _ resource.Quantity) bool { return !s.Controls(container, name) }
	maps.DeleteFunc(update.Requests, uncontrolled)
	maps.DeleteFunc(update.Limits, uncontrolled)
	return update
}

// boosted applies the startup boost, which comes after capping and so may exceed maxAllowed.
func (s *Sizer) boosted(container *corev1.Container, update vpautil.ContainerResources) vpautil.ContainerResources {
	boost := s.vpa.Spec.StartupBoost
	if policy := s.policy(container.Name); policy != nil && policy.StartupBoost != nil {
		boost = policy.StartupBoost
	}
	if boost == nil || boost.CPU == nil || s.leavesAlone(container.Name) {
		return update
	}
	original := container.Resources
	milli := update.Requests.Cpu().MilliValue()
	if milli == 0 {
		milli = original.Requests.Cpu().MilliValue()
	}
	switch cpu := boost.CPU; {
	case cpu.Type == vpav1.QuantityStartupBoostType && cpu.Quantity != nil:
		milli += cpu.Quantity.MilliValue()
	case cpu.Type != vpav1.QuantityStartupBoostType && cpu.Factor != nil && *cpu.Factor >= 1:
		milli *= int64(*cpu.Factor)
	default:
		return update
	}
	requestsOnly := vpautil.GetContainerControlledValues(container.Name, s.vpa.Spec.ResourcePolicy) == vpav1.ContainerControlledValuesRequestsOnly
	if limit := original.Limits.Cpu().MilliValue(); requestsOnly && limit > 0 && milli > limit {
		milli = max(limit-1, 1) // Below the limit, so that the QoS class stays.
	}
	request := corev1.ResourceList{corev1.ResourceCPU: *resource.NewMilliQuantity(milli, resource.DecimalSI)}
	update.Requests = overlay(update.Requests, request)
	if !requestsOnly {
		limit, _ := vpautil.GetProportionalLimit(original.Limits, original.Requests, request, nil)
		update.Limits = overlay(update.Limits, limit)
	}
	return update
}

func (s *Sizer) capping() vpautil.RecommendationProcessor {
	return vpautil.NewCappingRecommendationProcessor(s.limits)
}

func (s *Sizer) policy(container string) *vpav1.ContainerResourcePolicy {
	return vpautil.GetContainerResourcePolicy(container, s.vpa.Spec.ResourcePolicy)
}

func (s *Sizer) leavesAlone(container string) bool {
	policy := s.policy(container)
	return policy != nil && policy.Mode != nil && *policy.Mode == vpav1.ContainerScalingModeOff
}

// overlay returns base with the changes applied, and modifies neither.
func overlay(base, changes corev1.ResourceList) corev1.ResourceList {
	if len(changes) == 0 {
		return base
	}
	merged := make(corev1.ResourceList, len(base)+len(changes))
	maps.Copy(merged, base)
	maps.Copy(merged, changes)
	return merged
}
