package learn

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Disks are alike local volumes that a node publishes once it has started.
type Disks struct {
	Count       int                                 `json:"count"`
	Class       string                              `json:"class"`
	Size        resource.Quantity                   `json:"size"`
	AccessModes []corev1.PersistentVolumeAccessMode `json:"accessModes,omitempty"`
	VolumeMode  *corev1.PersistentVolumeMode        `json:"volumeMode,omitempty"`
	Labels      map[string]string                   `json:"labels,omitempty"`
}

// agreeOnDisks copies the volumes of a typical node, if most have some. Volumes on a
// few nodes were made by hand, and a new node would come without.
func agreeOnDisks(voters []Sample, previous []Disks) []Disks {
	having := filter(voters, func(s Sample) bool { return len(s.Volumes) > 0 })
	if len(having) == 0 && allYoung(voters) {
		return previous
	}
	lacking := filter(voters, func(s Sample) bool { return len(s.Volumes) == 0 && s.settled() })
	if !agreed(len(having), len(having)+len(lacking)) {
		return nil
	}
	typical := cautious(having, func(a, b Sample) int { return cmp.Compare(len(a.Volumes), len(b.Volumes)) })
	var all []Disks
	for _, volume := range typical.Volumes {
		d := Disks{
			Class: volume.Spec.StorageClassName, Size: *volume.Spec.Capacity.Storage(),
			AccessModes: volume.Spec.AccessModes, VolumeMode: volume.Spec.VolumeMode, Labels: maps.Clone(volume.Labels),
		}
		maps.DeleteFunc(d.Labels, func(key, _ string) bool { return identifiesNode(key) || IsZonal(key) })
		at := slices.IndexFunc(all, func(other Disks) bool {
			other.Count = 0
			return equality.Semantic.DeepEqual(d, other)
		})
		if at < 0 {
			at, all = len(all), append(all, d)
		}
		all[at].Count++
	}
	return all
}
