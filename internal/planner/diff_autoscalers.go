package planner

import (
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/simulator"
)

func targetIn(index *cluster.Index, a *hpa.Autoscaler) *cluster.Workload {
	target := a.Spec.ScaleTargetRef
	return index.Workload(a.Namespace, target.APIVersion, target.Kind, target.Name)
}

// rebaseUtilization has a workload's autoscalers report the same use as a share of its next pod's requests.
func (r *rollout) rebaseUtilization(wl *cluster.Workload, old, next *corev1.Pod) {
	r.state.Autoscalers = slices.Clone(r.state.Autoscalers)
	for i, a := range r.state.Autoscalers {
		if targetIn(r.workloads.Index, a) != wl || len(a.Status.CurrentMetrics) == 0 {
			continue
		}
		rebase := func(current *autoscalingv2.MetricValueStatus, name corev1.ResourceName, container string) {
			if was, now := requestOf(old, name, container), requestOf(next, name, container); current.AverageUtilization != nil && was > 0 && now > 0 {
				current.AverageUtilization = cluster.MultiplyMetric(*current, float64(was)/float64(now)).AverageUtilization
			}
		}
		rebased := *a
		rebased.Status.CurrentMetrics = slices.Clone(a.Status.CurrentMetrics)
		for at := range rebased.Status.CurrentMetrics {
			switch metric := &rebased.Status.CurrentMetrics[at]; {
			case metric.Resource != nil:
				metric.Resource = new(*metric.Resource)
				rebase(&metric.Resource.Current, metric.Resource.Name, "")
			case metric.ContainerResource != nil:
				metric.ContainerResource = new(*metric.ContainerResource)
				rebase(&metric.ContainerResource.Current, metric.ContainerResource.Name, metric.ContainerResource.Container)
			}
		}
		r.state.Autoscalers[i] = &rebased
	}
}

// requestOf is the whole pod's if no container is named.
func requestOf(pod *corev1.Pod, name corev1.ResourceName, container string) int64 {
	if container != "" {
		others := func(c corev1.Container) bool { return c.Name != container }
		pod = &corev1.Pod{Spec: corev1.PodSpec{Containers: slices.DeleteFunc(slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers), others)}}
	}
	return simulator.Requests(pod).Get(name)
}
