package hpa

import (
	"maps"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"
	vpautil "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/utils/vpa"
)

// The defaults of the VPA updater's flags.
const (
	updaterMinReplicas = 2
	updaterOOMWindow   = 10 * time.Minute
	updaterPodLifetime = 12 * time.Hour
	updaterMinChange   = 0.1
)

// Growth is how the VPA's updater is about to make a running pod larger.
type Growth int

// The kinds of Growth.
const (
	// GrowthNone leaves the pod as it is, or only shrinks it.
	GrowthNone Growth = iota
	// GrowthByEviction recreates the pod, on any node.
	GrowthByEviction
	// GrowthInPlaceOrByEviction resizes the pod where it is if there is room, and else recreates it.
	GrowthInPlaceOrByEviction
	// GrowthInPlaceOnly waits for room on the pod's own node, so no other node helps.
	GrowthInPlaceOnly
)

// Growth predicts the updater's next step for a running pod, whose controller
// has this many live pods.
func (s Sizer) Growth(pod *corev1.Pod, replicas int, now time.Time) Growth {
	growth := s.growthOfMode()
	if growth == GrowthNone || s.vpa.Status.Recommendation == nil || replicas < s.minReplicas() {
		return GrowthNone
	}
	stuck := growth != GrowthByEviction && ResizeBlocked(pod)
	if !stuck && !s.mayGrow(pod) {
		return GrowthNone
	}
	recommended, _, err := s.capping().Apply(s.vpa, pod)
	if err != nil {
		return GrowthNone
	}
	gap := s.gapTo(recommended, pod)
	if !gap.grows || !gap.evictable && growth != GrowthInPlaceOnly {
		return GrowthNone
	}
	old := pod.Status.StartTime != nil && now.Sub(pod.Status.StartTime.Time) >= updaterPodLifetime
	if stuck || gap.outOfRange || s.diedYoungOfOOM(pod, now) || old && gap.change >= updaterMinChange {
		return growth
	}
	return GrowthNone
}

// ResizeBlocked reports whether the kubelet has deferred a pod's in-place
// resize, or found it infeasible.
func ResizeBlocked(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodResizePending && c.Status == corev1.ConditionTrue
	})
}

func (s Sizer) growthOfMode() Growth {
	switch vpautil.GetUpdateMode(s.vpa) {
	case vpav1.UpdateModeOff, vpav1.UpdateModeInitial:
		return GrowthNone
	case vpav1.UpdateModeInPlace:
		return GrowthInPlaceOnly
	case vpav1.UpdateModeInPlaceOrRecreate:
		return GrowthInPlaceOrByEviction
	default:
		return GrowthByEviction
	}
}

func (s Sizer) minReplicas() int {
	if policy := s.vpa.Spec.UpdatePolicy; policy != nil && policy.MinReplicas != nil {
		return int(*policy.MinReplicas)
	}
	return updaterMinReplicas
}

// mayGrow spares a settled pod the cost of capping: only a target or a floor
// above a request can raise it.
func (s Sizer) mayGrow(pod *corev1.Pod) bool {
	if len(s.limits) > 0 {
		return true
	}
	for _, recommended := range s.vpa.Status.Recommendation.ContainerRecommendations {
		requests, found := actualRequests(pod, recommended.ContainerName)
		policy := s.policy(recommended.ContainerName)
		if found && (exceeds(recommended.Target, requests) || policy != nil && exceeds(policy.MinAllowed, requests)) {
			return true
		}
	}
	return false
}

func exceeds(amounts, requests corev1.ResourceList) bool {
	for name, amount := range amounts {
		if amount.Cmp(requests[name]) > 0 {
			return true
		}
	}
	return false
}

// actualRequests are those that the kubelet has granted, which lag the spec during a resize.
func actualRequests(pod *corev1.Pod, container string) (corev1.ResourceList, bool) {
	for i := range pod.Status.ContainerStatuses {
		if status := &pod.Status.ContainerStatuses[i]; status.Name == container && status.Resources != nil {
			return status.Resources.Requests, true
		}
	}
	for i := range pod.Spec.Containers {
		if pod.Spec.Containers[i].Name == container {
			return pod.Spec.Containers[i].Resources.Requests, true
		}
	}
	return nil, false
}

// sizeGap is how far a pod's requests are from a recommendation.
type sizeGap struct {
	grows      bool
	outOfRange bool
	// evictable is set if some container meets the evictionRequirements.
	evictable bool
	// change sums each resource's relative difference.
	change float64
}

func (s Sizer) gapTo(recommendation *vpav1.RecommendedPodResources, pod *corev1.Pod) sizeGap {
	var gap sizeGap
	have, want := map[corev1.ResourceName]float64{}, map[corev1.ResourceName]float64{}
	for _, recommended := range recommendation.ContainerRecommendations {
		requests, _ := actualRequests(pod, recommended.ContainerName)
		gap.evictable = gap.evictable || s.meetsEvictionRequirements(requests, recommended.Target)
		for name, target := range recommended.Target {
			if !s.Controls(recommended.ContainerName, name) {
				continue
			}
			request, requested := requests[name]
			upper, bounded := recommended.UpperBound[name]
			gap.grows = gap.grows || target.Cmp(request) > 0
			gap.outOfRange = gap.outOfRange || !requested || request.Cmp(recommended.LowerBound[name]) < 0 || bounded && request.Cmp(upper) > 0
			have[name] += float64(request.MilliValue())
			want[name] += float64(target.MilliValue())
		}
	}
	for _, name := range slices.Sorted(maps.Keys(want)) {
		gap.change += math.Abs(want[name]-have[name]) / max(have[name], 1)
	}
	return gap
}

func (s Sizer) meetsEvictionRequirements(requests, target corev1.ResourceList) bool {
	if s.vpa.Spec.UpdatePolicy == nil || requests.Cpu().IsZero() || requests.Memory().IsZero() {
		return true
	}
	for _, requirement := range s.vpa.Spec.UpdatePolicy.EvictionRequirements {
		if requirement == nil {
			continue
		}
		direction := 1
		if requirement.ChangeRequirement == vpav1.TargetLowerThanRequests {
			direction = -1
		}
		met := slices.ContainsFunc(requirement.Resources, func(name corev1.ResourceName) bool {
			amount := target[name]
			return amount.Cmp(requests[name]) == direction
		})
		if !met {
			return false
		}
	}
	return true
}

func (s Sizer) diedYoungOfOOM(pod *corev1.Pod, now time.Time) bool {
	window := updaterOOMWindow
	if policy := s.vpa.Spec.UpdatePolicy; policy != nil && policy.EvictAfterOOMSeconds != nil {
		window = time.Duration(*policy.EvictAfterOOMSeconds) * time.Second
	}
	return slices.ContainsFunc(pod.Status.ContainerStatuses, func(status corev1.ContainerStatus) bool {
		run := status.LastTerminationState.Terminated
		return run != nil && run.Reason == "OOMKilled" && !s.leavesAlone(status.Name) &&
			run.FinishedAt.Sub(run.StartedAt.Time) < window && now.Sub(run.FinishedAt.Time) < window
	})
}
