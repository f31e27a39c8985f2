package world

import (
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-helpers/storage/ephemeral"
	volumehelpers "k8s.io/component-helpers/storage/volume"
	v1helper "k8s.io/kubernetes/pkg/apis/core/v1/helper"
	"k8s.io/utils/ptr"

	"github.com/tandem/tandem/simulator"
)

// unboundClaims yields the pod's claims that await a volume of a known class.
func (w *World) unboundClaims(pod *corev1.Pod) iter.Seq2[*corev1.PersistentVolumeClaim, *storagev1.StorageClass] {
	return func(yield func(*corev1.PersistentVolumeClaim, *storagev1.StorageClass) bool) {
		for i := range pod.Spec.Volumes {
			var claim *corev1.PersistentVolumeClaim
			switch volume := &pod.Spec.Volumes[i]; {
			case volume.PersistentVolumeClaim != nil:
				claim = Find(w.PersistentVolumeClaims, pod.Namespace, volume.PersistentVolumeClaim.ClaimName)
			case volume.Ephemeral != nil:
				claim = Find(w.PersistentVolumeClaims, pod.Namespace, ephemeral.VolumeClaimName(pod, volume))
			}
			if claim == nil || claim.Spec.VolumeName != "" {
				continue
			}
			if class := Find(w.StorageClasses, "", volumehelpers.GetPersistentVolumeClaimClass(claim)); class != nil && !yield(claim, class) {
				return
			}
		}
	}
}

// provisionImmediately serves the pod's claims whose class waits for no consumer. They
// take turns among the zones where the class and the pod could have a node.
func (w *World) provisionImmediately(pod *corev1.Pod) {
	turn := len(w.PersistentVolumes)
	for claim, class := range w.unboundClaims(pod) {
		if ptr.Deref(class.VolumeBindingMode, storagev1.VolumeBindingImmediate) != storagev1.VolumeBindingImmediate {
			continue
		}
		nodes, zones := slices.Clone(w.Nodes), sets.New[string]()
		for _, g := range w.Groups {
			for _, template := range g.Templates {
				nodes = append(nodes, template.Node)
			}
		}
		for _, node := range nodes {
			zone := node.Labels[corev1.LabelTopologyZone]
			if !w.zonesDown[zone] && simulator.Selects(pod, node) && v1helper.MatchTopologySelectorTerms(class.AllowedTopologies, labels.Set(node.Labels)) {
				zones.Insert(zone)
			}
		}
		if len(zones) > 0 {
			w.provision(claim, class, sets.List(zones)[turn%len(zones)])
		}
	}
}

// provision binds a claim to a new volume, which pins later pods to its zone.
func (w *World) provision(claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass, zone string) {
	volume := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: w.Name + "." + claim.Namespace + "." + claim.Name, CreationTimestamp: w.now()}}
	volume.Spec = corev1.PersistentVolumeSpec{
		AccessModes: claim.Spec.AccessModes, Capacity: claim.Spec.Resources.Requests, StorageClassName: class.Name,
		ClaimRef:               &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
		PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: class.Provisioner, VolumeHandle: volume.Name}},
	}
	if zone != "" && !slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteMany) {
		inZone := corev1.NodeSelectorRequirement{Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpIn, Values: []string{zone}}
		volume.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{inZone}}},
		}}
	}
	w.Touch(volume)
	Put(&w.PersistentVolumes, volume)
	Put(&w.PersistentVolumeClaims, With(claim, func(c *corev1.PersistentVolumeClaim) {
		c.Spec.VolumeName, c.Status.Phase = volume.Name, corev1.ClaimBound
		c.Annotations = map[string]string{volumehelpers.AnnBindCompleted: "yes"}
	}))
}
