package hpa

import (
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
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

// observedContainersAnnotation lists the containers that the webhook saw.
const observedContainersAnnotation = "vpaObservedContainers"

// maxKnownGaps bounds the sizes that a Sizer remembers.
const maxKnownGaps = 4

// Resize is how the VPA's updater is about to change a pod's size.
type Resize int

// The kinds of Resize.
const (
	// ResizeNone leaves the pod as it is.
	ResizeNone Resize = iota
	// ResizeByEviction recreates the pod, on any node.
	ResizeByEviction
	// ResizeInPlaceOrByEviction resizes the pod where it is if there is room, and else recreates it.
	ResizeInPlaceOrByEviction
	// ResizeInPlaceOnly waits for room on the pod's own node, so no other node helps.
	ResizeInPlaceOnly
)

// NextResize predicts the updater's next step for a pod whose controller has
// this many live pods, and whether that step raises any request.
func (s *Sizer) NextResize(pod *corev1.Pod, replicas int, now time.Time) (resize Resize, grows bool) {
	resize = s.resizeOfMode()
	if resize == ResizeNone || s.vpa.Status.Recommendation == nil || replicas < s.minReplicas() {
		return ResizeNone, false
	}
	gap := s.gapOf(pod)
	if gap.change == 0 || !gap.evictable && resize != ResizeInPlaceOnly {
		return ResizeNone, false
	}
	stuck := resize != ResizeByEviction && ResizeBlocked(pod)
	old := pod.Status.StartTime != nil && now.Sub(pod.Status.StartTime.Time) >= updaterPodLifetime
	if stuck || gap.outOfRange || s.diedYoungOfOOM(pod, now) || old && gap.change >= updaterMinChange {
		return resize, gap.grows
	}
	return ResizeNone, false
}

// ResizeBlocked reports whether the kubelet has deferred a pod's in-place
// resize, or found it infeasible.
func ResizeBlocked(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodResizePending && c.Status == corev1.ConditionTrue
	})
}

func (s *Sizer) resizeOfMode() Resize {
	switch vpautil.GetUpdateMode(s.vpa) {
	case vpav1.UpdateModeOff, vpav1.UpdateModeInitial:
		return ResizeNone
	case vpav1.UpdateModeInPlace:
		return ResizeInPlaceOnly
	case vpav1.UpdateModeInPlaceOrRecreate:
		return ResizeInPlaceOrByEviction
	default:
		return ResizeByEviction
	}
}

func (s *Sizer) minReplicas() int {
	if policy := s.vpa.Spec.UpdatePolicy; policy != nil && policy.MinReplicas != nil {
		return int(*policy.MinReplicas)
	}
	return updaterMinReplicas
}

// actualResources are those that the kubelet has granted, which lag the spec during a resize.
func actualResources(pod *corev1.Pod, container string) corev1.ResourceRequirements {
	for i := range pod.Status.ContainerStatuses {
		if status := &pod.Status.ContainerStatuses[i]; status.Name == container && status.Resources != nil {
			return *status.Resources
		}
	}
	for i := range pod.Spec.Containers {
		if pod.Spec.Containers[i].Name == container {
			return pod.Spec.Containers[i].Resources
		}
	}
	return corev1.ResourceRequirements{}
}

// observed is false for a container that was added after the VPA's webhook saw the pod. The
// updater passes over it, since an eviction would bring it back at the same size.
func observed(pod *corev1.Pod, container string) bool {
	list, annotated := pod.Annotations[observedContainersAnnotation]
	for name := range strings.SplitSeq(list, ", ") {
		if name == container {
			return true
		}
	}
	return !annotated
}

func sameSize(a, b *corev1.Pod) bool {
	if len(a.Spec.Containers) != len(b.Spec.Containers) {
		return false
	}
	for i := range a.Spec.Containers {
		name := a.Spec.Containers[i].Name
		x, y := actualResources(a, name), actualResources(b, name)
		if name != b.Spec.Containers[i].Name || observed(a, name) != observed(b, name) ||
			!maps.EqualFunc(x.Requests, y.Requests, resource.Quantity.Equal) || !maps.EqualFunc(x.Limits, y.Limits, resource.Quantity.Equal) {
			return false
		}
	}
	return true
}

// sizeGap is how far a pod's requests are from a recommendation.
type sizeGap struct {
	pod        *corev1.Pod
	grows      bool
	outOfRange bool
	// evictable is set if some container meets the evictionRequirements.
	evictable bool
	// change sums each resource's relative difference.
	change float64
}

func (s *Sizer) gapOf(pod *corev1.Pod) sizeGap {
	for _, known := range s.gaps {
		if sameSize(known.pod, pod) {
			return known
		}
	}
	gap := s.measureGap(pod)
	s.gaps = append(s.gaps[max(0, len(s.gaps)+1-maxKnownGaps):], gap)
	return gap
}

func (s *Sizer) measureGap(pod *corev1.Pod) sizeGap {
	gap := sizeGap{pod: pod}
	recommendation, _, err := s.capping().Apply(s.vpa, pod)
	if err != nil {
		return gap // The updater skips such a pod.
	}
	have, want := map[corev1.ResourceName]float64{}, map[corev1.ResourceName]float64{}
	for _, recommended := range recommendation.ContainerRecommendations {
		requests := actualResources(pod, recommended.ContainerName).Requests
		gap.evictable = gap.evictable || s.meetsEvictionRequirements(requests, recommended.Target)
		for name, target := range recommended.Target {
			if !s.Controls(recommended.ContainerName, name) || !observed(pod, recommended.ContainerName) {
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

func (s *Sizer) meetsEvictionRequirements(requests, target corev1.ResourceList) bool {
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

func (s *Sizer) diedYoungOfOOM(pod *corev1.Pod, now time.Time) bool {
	window := updaterOOMWindow
	if policy := s.vpa.Spec.UpdatePolicy; policy != nil && policy.EvictAfterOOMSeconds != nil {
		window = time.Duration(*policy.EvictAfterOOMSeconds) * time.Second
	}
	return slices.ContainsFunc(pod.Status.ContainerStatuses, func(status corev1.ContainerStatus) bool {
		run := status.LastTerminationState.Terminated
		return run != nil && run.Reason == "OOMKilled" && !s.leavesAlone(status.Name) && observed(pod, status.Name) &&
			run.FinishedAt.Sub(run.StartedAt.Time) < window && now.Sub(run.FinishedAt.Time) < window
	})
}
