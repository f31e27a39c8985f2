package nodegroups

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tandem/tandem/csi"
	"github.com/tandem/tandem/nodegroups/internal/learn"
)

// Stamp returns the machine that the template describes, under a node name. Its
// objects have identities of their own, but share the rest with the template and
// must not be modified.
func (t Template) Stamp(name string) Machine {
	node := *t.Node
	node.Name, node.UID = name, uidFor("node", name)
	node.Labels = make(map[string]string, len(t.Node.Labels)+1)
	maps.Copy(node.Labels, t.Node.Labels)
	node.Labels[corev1.LabelHostname] = name
	for _, key := range t.perNodeLabels {
		node.Labels[key] = name
	}
	m := Machine{Node: &node, PersistentVolumes: t.stampVolumes(&node)}
	if t.CSINode != nil {
		m.CSINode = csi.NewNode(name, csi.DriversOf(t.CSINode))
	}
	for _, slice := range t.ResourceSlices {
		m.ResourceSlices = append(m.ResourceSlices, t.stampSlice(slice, &node.Name))
	}
	m.Pods = make([]*corev1.Pod, 0, len(t.Pods))
	for _, pod := range t.Pods {
		t.stampPod(pod, &m)
	}
	return m
}

func uidFor(kind, name string) types.UID { return types.UID("planned-" + kind + "-" + name) }

func (t Template) stampSlice(original *resourcev1.ResourceSlice, node *string) *resourcev1.ResourceSlice {
	slice := *original
	slice.Name = *node + strings.TrimPrefix(slice.Name, t.Node.Name)
	slice.UID = uidFor("slice", slice.Name)
	slice.Spec.Pool.Name = *node + strings.TrimPrefix(slice.Spec.Pool.Name, t.Node.Name)
	slice.Spec.NodeName = node
	return &slice
}

// stampPod adds a copy of one of the template's pods to a machine, with its claims.
func (t Template) stampPod(original *corev1.Pod, m *Machine) {
	pod := *original
	pod.Name = learn.Role(original) + "-" + m.Node.Name
	pod.UID = uidFor("pod", pod.Namespace+"/"+pod.Name)
	pod.Spec.NodeName = m.Node.Name
	pod.Status.ResourceClaimStatuses = nil
	for _, status := range original.Status.ResourceClaimStatuses {
		i := slices.IndexFunc(t.ResourceClaims, func(c *resourcev1.ResourceClaim) bool {
			return c.Namespace == pod.Namespace && status.ResourceClaimName != nil && c.Name == *status.ResourceClaimName
		})
		if i < 0 {
			continue
		}
		claim := *t.ResourceClaims[i]
		claim.Name = pod.Name + "-" + status.Name
		claim.UID = uidFor("claim", claim.Namespace+"/"+claim.Name)
		claim.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(&pod, corev1.SchemeGroupVersion.WithKind("Pod"))}
		m.ResourceClaims = append(m.ResourceClaims, &claim)
		pod.Status.ResourceClaimStatuses = append(pod.Status.ResourceClaimStatuses, corev1.PodResourceClaimStatus{Name: status.Name, ResourceClaimName: &claim.Name})
	}
	m.Pods = append(m.Pods, &pod)
}
