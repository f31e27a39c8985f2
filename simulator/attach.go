package simulator

import (
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	storagehelpers "k8s.io/component-helpers/storage/volume"
	csitranslation "k8s.io/csi-translation-lib"
)

// AttachLimits returns the limit of each CSI driver on the node that has one.
func (n *Node) AttachLimits() map[string]int64 {
	if n.csiNode == nil {
		return nil
	}
	limits := map[string]int64{}
	for _, driver := range n.csiNode.Spec.Drivers {
		if driver.Allocatable != nil && driver.Allocatable.Count != nil {
			limits[driver.Name] = int64(*driver.Allocatable.Count)
		}
	}
	return limits
}

// HasDriver says whether the node's CSINode lists the driver, with a limit or without.
func (n *Node) HasDriver(name string) bool {
	return n.csiNode != nil && slices.ContainsFunc(n.csiNode.Spec.Drivers, func(d storagev1.CSINodeDriver) bool { return d.Name == name })
}

// Attachments counts the distinct volumes of some pods, for each CSI driver.
// The count serves packing and reports; NodeVolumeLimits gives the verdicts.
func (s *Simulator) Attachments(pods ...*corev1.Pod) map[string]int64 {
	return countByDriver(s.volumes.attached(pods))
}

// attachedTo also counts the volumes that are still attached for pods that have left.
func (s *Simulator) attachedTo(node *Node) map[string]int64 {
	attached := s.volumes.attached(node.Pods())
	for _, attachment := range s.volumes.attachments[node.Name()] {
		if name := attachment.Spec.Source.PersistentVolumeName; name != nil && s.volumes.volumes[*name] != nil {
			if attached == nil {
				attached = map[string]string{}
			}
			attached[*name] = attachment.Spec.Attacher
		}
	}
	return countByDriver(attached)
}

func countByDriver(drivers map[string]string) map[string]int64 {
	if len(drivers) == 0 {
		return nil
	}
	counts := map[string]int64{}
	for _, driver := range drivers {
		counts[driver]++
	}
	return counts
}

// attached maps each volume of the pods to its driver.
func (v *volumes) attached(pods []*corev1.Pod) map[string]string {
	var drivers map[string]string
	note := func(volume, driver string) {
		if driver == "" {
			return
		}
		if drivers == nil {
			drivers = make(map[string]string, len(pods))
		}
		drivers[volume] = driver
	}
	for _, pod := range pods {
		for key, claim := range v.claimsOf(pod) {
			switch {
			case claim == nil:
			case claim.Spec.VolumeName != "":
				note(claim.Spec.VolumeName, v.driverOf(claim))
			default:
				note(key.String(), v.driverOf(claim))
			}
		}
		for volume := range inlineDisks(pod) {
			note(pod.Namespace+"/"+pod.Name+"/"+volume.Name, migratedDriver(nil, volume))
		}
	}
	return drivers
}

// driverOf returns the CSI driver that attaches a claim's volume, or "".
func (v *volumes) driverOf(claim *corev1.PersistentVolumeClaim) string {
	if volume := v.volumes[claim.Spec.VolumeName]; volume != nil {
		if volume.Spec.CSI != nil {
			return volume.Spec.CSI.Driver
		}
		return migratedDriver(volume, nil)
	}
	provisioner := v.provisioner[storagehelpers.GetPersistentVolumeClaimClass(claim)]
	if provisioner == storagehelpers.NotSupportedProvisioner {
		return ""
	}
	if translator := csitranslation.New(); translator.IsMigratableIntreePluginByName(provisioner) {
		driver, _ := translator.GetCSINameFromInTreeName(provisioner)
		return driver
	}
	return provisioner
}

func migratedDriver(volume *corev1.PersistentVolume, inline *corev1.Volume) string {
	translator := csitranslation.New()
	plugin, err := translator.GetInTreePluginNameFromSpec(volume, inline)
	if err != nil {
		return ""
	}
	driver, _ := translator.GetCSINameFromInTreeName(plugin)
	return driver
}

// inlineDisks yields the in-tree volumes of a pod that the volume plugins look at.
func inlineDisks(pod *corev1.Pod) iter.Seq[*corev1.Volume] {
	return func(yield func(*corev1.Volume) bool) {
		for i := range pod.Spec.Volumes {
			v := &pod.Spec.Volumes[i]
			disk := v.AWSElasticBlockStore != nil || v.GCEPersistentDisk != nil || v.AzureDisk != nil || v.AzureFile != nil ||
				v.Cinder != nil || v.VsphereVolume != nil || v.PortworxVolume != nil || v.ISCSI != nil || v.RBD != nil
			if disk && !yield(v) {
				return
			}
		}
	}
}
