package hpa

import (
	"errors"
	"fmt"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/utils/ptr"
)

// ErrMissingRequest marks a Utilization metric that has nothing to divide by.
var ErrMissingRequest = errors.New("missing request")

func missingRequest(m MetricSpec, where string) error {
	return fmt.Errorf("%w for %s in %s", ErrMissingRequest, m.Name(), where)
}

// requestOf is what a Utilization goal divides pod's usage by, and zero for other goals.
func (e *evaluation) requestOf(pod *corev1.Pod, m MetricSpec, g goal) (int64, error) {
	if g.kind != autoscalingv2.UtilizationMetricType {
		return 0, nil
	}
	var template *corev1.PodSpec
	if e.Autoscaler.Spec.UtilizationBase == BaseTemplate {
		if e.Target.Template == nil {
			return 0, errors.New("utilizationBase is Template, and this kind of workload has no template that Tandem can read")
		}
		template = &e.Target.Template.Spec
	}
	if m.container() == "" {
		if template != nil && template.Resources != nil && len(template.Resources.Requests) > 0 {
			return podLevelRequest(&corev1.Pod{Spec: *template}, m)
		}
		if resourcehelper.IsPodLevelRequestsSet(pod) {
			return podLevelRequest(pod, m)
		}
	}
	return containerRequests(pod, template, m)
}

func podLevelRequest(pod *corev1.Pod, m MetricSpec) (int64, error) {
	request, found := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})[corev1.ResourceName(m.Name())]
	if !found {
		return 0, missingRequest(m, "the pod-level resources")
	}
	return max(0, milliOf(request)), nil
}

// containerRequests prefers the template's requests, if it is given. An
// injected sidecar is not in the template, and counts with its own.
func containerRequests(pod *corev1.Pod, template *corev1.PodSpec, m MetricSpec) (int64, error) {
	var sum int64
	found := false
	for c := range longRunning(&pod.Spec) {
		if m.container() != "" && c.Name != m.container() {
			continue
		}
		name, where := corev1.ResourceName(m.Name()), "container "
		request, set := c.Resources.Requests[name]
		for declared := range longRunning(template) {
			if declared.Name != c.Name {
				continue
			}
			where = "the template's container "
			// A pod's request defaults to its limit; a template's is left unset.
			if request, set = declared.Resources.Requests[name]; !set {
				request, set = declared.Resources.Limits[name]
			}
		}
		if !set {
			return 0, missingRequest(m, where+c.Name)
		}
		sum, found = sumMilli(sum, max(0, milliOf(request))), true
	}
	if !found && m.container() != "" {
		return 0, fmt.Errorf("pod %s has no container %s", pod.Name, m.container())
	}
	return sum, nil
}

// longRunning yields the containers and native sidecars of spec, which may be nil.
func longRunning(spec *corev1.PodSpec) func(yield func(*corev1.Container) bool) {
	return func(yield func(*corev1.Container) bool) {
		if spec == nil {
			return
		}
		for i := range spec.Containers {
			if !yield(&spec.Containers[i]) {
				return
			}
		}
		for i := range spec.InitContainers {
			c := &spec.InitContainers[i]
			if ptr.Deref(c.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways && !yield(c) {
				return
			}
		}
	}
}
