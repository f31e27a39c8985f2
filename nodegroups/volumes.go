package nodegroups

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	storagehelpers "k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"
)

// maxDisks bounds the alike volumes of one template, whatever a saved memory says.
const maxDisks = 256

// localVolumesByHost indexes the volumes that belong to one host, and that no provisioner
// makes on request. Only a class that waits for its pod lets a new node help.
func localVolumesByHost(in Input) map[string][]*corev1.PersistentVolume {
	static := map[string]bool{}
	for _, class := range in.StorageClasses {
		static[class.Name] = class.Provisioner == storagehelpers.NotSupportedProvisioner &&
			ptr.Deref(class.VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer
	}
	byHost := map[string][]*corev1.PersistentVolume{}
	for _, volume := range in.PersistentVolumes {
		affinity := volume.Spec.NodeAffinity
		if !static[volume.Spec.StorageClassName] || affinity == nil || affinity.Required == nil || len(affinity.Required.NodeSelectorTerms) != 1 {
			continue
		}
		for _, e := range affinity.Required.NodeSelectorTerms[0].MatchExpressions {
			if e.Key == corev1.LabelHostname && e.Operator == corev1.NodeSelectorOpIn && len(e.Values) == 1 {
				byHost[e.Values[0]] = append(byHost[e.Values[0]], volume)
			}
		}
	}
	return byHost
}

func (c *cluster) volumesOf(node *corev1.Node) []*corev1.PersistentVolume {
	return c.localVolumes[node.Labels[corev1.LabelHostname]]
}

func (d *draft) addVolumes() {
	for _, disks := range d.group.observed.Disks {
		volume := &corev1.PersistentVolume{
			ObjectMeta: metav1.ObjectMeta{Labels: disks.Labels},
			Spec: corev1.PersistentVolumeSpec{
				StorageClassName: disks.Class, Capacity: corev1.ResourceList{corev1.ResourceStorage: disks.Size},
				AccessModes: disks.AccessModes, VolumeMode: disks.VolumeMode,
				PersistentVolumeSource: corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{}},
			},
			Status: corev1.PersistentVolumeStatus{Phase: corev1.VolumeAvailable},
		}
		for range min(disks.Count, maxDisks) {
			d.PersistentVolumes = append(d.PersistentVolumes, volume)
		}
		d.Origins[fieldVolumes+disks.Class] = d.learned
	}
}

// stampVolumes returns the template's volumes as a node would publish them.
func (t Template) stampVolumes(node *corev1.Node) []*corev1.PersistentVolume {
	var volumes []*corev1.PersistentVolume
	for i, original := range t.PersistentVolumes {
		volume := *original
		volume.Name = fmt.Sprintf("%s-disk-%d", node.Name, i)
		// The volume binder orders a volume's versions by this number.
		volume.UID, volume.ResourceVersion = uidFor("volume", volume.Name), "1"
		volume.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchExpressions: []corev1.NodeSelectorRequirement{
				{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{node.Labels[corev1.LabelHostname]}},
			},
		}}}}
		volumes = append(volumes, &volume)
	}
	return volumes
}
