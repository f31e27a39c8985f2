package nodegroups

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tandem/tandem/nodegroups/internal/learn"
)

// addPods gives the template the pods that every node of the group runs. Each is
// named ROLE-NODE, and each of its claims POD-CLAIM.
func (d *draft) addPods() {
	if !slices.ContainsFunc(d.group.observed.LocalPods, learn.IsStatic) {
		for _, declared := range d.declared.StaticPods {
			pod := *declared
			// The provider may have named it after a node of its own invention.
			pod.Spec.NodeName = d.declared.Node.Name
			pod.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: pod.Name}
			d.addPod(&pod, "declared static pod")
		}
	}
	for _, pod := range d.group.observed.LocalPods {
		d.addPod(pod, d.learned)
	}
	for _, daemon := range d.group.daemons {
		if daemon.runsOn(d.Node) {
			d.addPod(daemon.pod, daemon.origin)
		}
	}
}

func (d *draft) addPod(prototype *corev1.Pod, origin string) {
	pod := *prototype
	role := learn.Role(prototype)
	pod.Name, pod.GenerateName = role+"-"+d.Node.Name, role+"-"
	pod.Spec.NodeName = d.Node.Name
	pod.Status = corev1.PodStatus{Phase: corev1.PodRunning}
	for _, wanted := range pod.Spec.ResourceClaims {
		if wanted.ResourceClaimTemplateName == nil {
			continue
		}
		if t := d.group.claimTemplates[types.NamespacedName{Namespace: pod.Namespace, Name: *wanted.ResourceClaimTemplateName}]; t != nil {
			claim := &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name + "-" + wanted.Name}, Spec: t.Spec.Spec}
			d.ResourceClaims = append(d.ResourceClaims, claim)
			pod.Status.ResourceClaimStatuses = append(pod.Status.ResourceClaimStatuses, corev1.PodResourceClaimStatus{Name: wanted.Name, ResourceClaimName: &claim.Name})
		}
	}
	d.Pods = append(d.Pods, &pod)
	d.Origins[fieldPod+pod.Namespace+"/"+role] = origin
}
