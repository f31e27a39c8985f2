package kinds

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tandem/tandem/internal/cluster"
)

func trimPod(pod *corev1.Pod) {
	trimPodSpec(&pod.Spec)
	forgetImages(pod)
	if pod.Spec.NodeName != "" {
		// Every plan would otherwise copy the pod to leave them out.
		pod.Spec.Tolerations = slices.DeleteFunc(pod.Spec.Tolerations, cluster.IsReservedToleration)
	}
	status := &pod.Status
	pod.Status = corev1.PodStatus{
		ObservedGeneration:                   status.ObservedGeneration,
		Phase:                                status.Phase,
		Conditions:                           keep(status.Conditions, podCondition),
		NominatedNodeName:                    status.NominatedNodeName,
		StartTime:                            status.StartTime,
		InitContainerStatuses:                keep(status.InitContainerStatuses, containerStatus),
		ContainerStatuses:                    keep(status.ContainerStatuses, containerStatus),
		QOSClass:                             status.QOSClass,
		Resize:                               status.Resize,
		ResourceClaimStatuses:                status.ResourceClaimStatuses,
		ExtendedResourceClaimStatus:          status.ExtendedResourceClaimStatus,
		AllocatedResources:                   status.AllocatedResources,
		Resources:                            status.Resources,
		NodeAllocatableResourceClaimStatuses: status.NodeAllocatableResourceClaimStatuses,
	}
}

// forgetImages drops a pod's image names. Only templates keep theirs, which
// tell one revision from the next.
func forgetImages(pod *corev1.Pod) {
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			containers[i].Image = ""
		}
	}
}

func trimTemplate(template *corev1.PodTemplateSpec) {
	template.ObjectMeta = metav1.ObjectMeta{Labels: template.Labels, Annotations: Annotations(template.Annotations)}
	trimPodSpec(&template.Spec)
}

func trimPodSpec(spec *corev1.PodSpec) {
	*spec = corev1.PodSpec{
		Volumes:                       keep(spec.Volumes, volume),
		InitContainers:                trimContainers(spec.InitContainers, spec.HostNetwork),
		Containers:                    trimContainers(spec.Containers, spec.HostNetwork),
		RestartPolicy:                 spec.RestartPolicy,
		TerminationGracePeriodSeconds: spec.TerminationGracePeriodSeconds,
		ActiveDeadlineSeconds:         spec.ActiveDeadlineSeconds,
		NodeSelector:                  spec.NodeSelector,
		NodeName:                      spec.NodeName,
		HostNetwork:                   spec.HostNetwork,
		HostUsers:                     spec.HostUsers,
		Affinity:                      spec.Affinity,
		SchedulerName:                 spec.SchedulerName,
		Tolerations:                   spec.Tolerations,
		PriorityClassName:             spec.PriorityClassName,
		Priority:                      spec.Priority,
		PreemptionPolicy:              spec.PreemptionPolicy,
		RuntimeClassName:              spec.RuntimeClassName,
		Overhead:                      spec.Overhead,
		TopologySpreadConstraints:     spec.TopologySpreadConstraints,
		OS:                            spec.OS,
		SchedulingGates:               spec.SchedulingGates,
		SchedulingGroup:               spec.SchedulingGroup,
		ResourceClaims:                spec.ResourceClaims,
		Resources:                     spec.Resources,
	}
}

func trimContainers(containers []corev1.Container, hostNetwork bool) []corev1.Container {
	for i := range containers {
		c := &containers[i]
		*c = corev1.Container{
			Name:               c.Name,
			Image:              c.Image,
			Resources:          c.Resources,
			ResizePolicy:       c.ResizePolicy,
			RestartPolicy:      c.RestartPolicy,
			RestartPolicyRules: c.RestartPolicyRules,
			Ports: keep(c.Ports, func(port corev1.ContainerPort) (corev1.ContainerPort, bool) {
				return port, hostNetwork || port.HostPort != 0
			}),
			// Mount options need a feature that not every node declares.
			VolumeMounts: keep(c.VolumeMounts, func(mount corev1.VolumeMount) (corev1.VolumeMount, bool) {
				return corev1.VolumeMount{Name: mount.Name, BindMountOptions: mount.BindMountOptions}, len(mount.BindMountOptions) > 0
			}),
		}
	}
	return containers
}

// volume keeps volumes that bind a pod to a place, take an attach slot or hold local data.
func volume(v corev1.Volume) (corev1.Volume, bool) {
	source := corev1.VolumeSource{
		PersistentVolumeClaim: v.PersistentVolumeClaim, Ephemeral: v.Ephemeral, HostPath: v.HostPath, EmptyDir: v.EmptyDir,
		AWSElasticBlockStore: v.AWSElasticBlockStore, GCEPersistentDisk: v.GCEPersistentDisk, AzureDisk: v.AzureDisk,
		Cinder: v.Cinder, PortworxVolume: v.PortworxVolume, VsphereVolume: v.VsphereVolume, RBD: v.RBD, ISCSI: v.ISCSI,
	}
	if v.CSI != nil {
		source.CSI = &corev1.CSIVolumeSource{Driver: v.CSI.Driver}
	}
	if v.Ephemeral != nil && v.Ephemeral.VolumeClaimTemplate != nil {
		claim := v.Ephemeral.VolumeClaimTemplate
		claim.Annotations = Annotations(claim.Annotations)
	}
	return corev1.Volume{Name: v.Name, VolumeSource: source}, source != corev1.VolumeSource{}
}

func podCondition(c corev1.PodCondition) (corev1.PodCondition, bool) {
	switch c.Type {
	case corev1.PodScheduled, corev1.PodReady, corev1.DisruptionTarget, corev1.PodResizePending, corev1.PodResizeInProgress:
		c.Message = ""
		return c, true
	}
	return c, false
}

// containerStatus keeps the resources in force, and the last exit, from which
// the VPA tells a container that ran out of memory.
func containerStatus(s corev1.ContainerStatus) (corev1.ContainerStatus, bool) {
	kept := corev1.ContainerStatus{Name: s.Name, AllocatedResources: s.AllocatedResources, Resources: s.Resources}
	if exit := s.LastTerminationState.Terminated; exit != nil {
		kept.LastTerminationState.Terminated = &corev1.ContainerStateTerminated{Reason: exit.Reason, StartedAt: exit.StartedAt, FinishedAt: exit.FinishedAt}
	}
	return kept, true
}

// keep returns what reduce leaves of the items, in a new slice so that the rest is freed.
func keep[T any](items []T, reduce func(T) (T, bool)) []T {
	var kept []T
	for _, item := range items {
		if reduced, ok := reduce(item); ok {
			kept = append(kept, reduced)
		}
	}
	return kept
}
