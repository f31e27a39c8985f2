package simulator

import (
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/dynamic-resource-allocation/resourceclaim"

	"github.com/tandem/tandem/simulator/internal/engine"
)

// devices follows who uses each resource claim, so that the devices of a claim
// come free when its last pod leaves.
type devices struct {
	store *engine.Devices
	users map[types.NamespacedName]int
}

func (d *devices) init(e *engine.Engine, cluster *Cluster) {
	d.store, d.users = e.Devices, map[types.NamespacedName]int{}
	d.store.TaintRules = cluster.DeviceTaintRules
	for _, class := range cluster.DeviceClasses {
		d.store.AddClass(class)
	}
	for _, claim := range cluster.ResourceClaims {
		d.store.SetClaim(keyOf(claim), claim)
	}
}

func (d *devices) setSlices(ofNode []*resourcev1.ResourceSlice, live bool) {
	switch {
	case len(ofNode) == 0:
	case live:
		d.store.Slices = append(d.store.Slices, ofNode...)
	default:
		d.store.Slices = slices.DeleteFunc(d.store.Slices, func(s *resourcev1.ResourceSlice) bool { return slices.Contains(ofNode, s) })
	}
}

func (d *devices) countUser(pod *corev1.Pod, live bool) {
	for key := range deviceClaimsOf(pod) {
		d.users[key] += signOf(live)
	}
}

// backs says whether a device class may supply an extended resource.
func (d *devices) backs(name corev1.ResourceName) bool {
	return d.store.DeviceClassResolver().GetDeviceClass(name) != nil
}

func deviceClaimsOf(pod *corev1.Pod) iter.Seq[types.NamespacedName] {
	return func(yield func(types.NamespacedName) bool) {
		for i := range pod.Spec.ResourceClaims {
			name, _, err := resourceclaim.Name(pod, &pod.Spec.ResourceClaims[i])
			if err == nil && name != nil && !yield(types.NamespacedName{Namespace: pod.Namespace, Name: *name}) {
				return
			}
		}
		if status := pod.Status.ExtendedResourceClaimStatus; status != nil {
			yield(types.NamespacedName{Namespace: pod.Namespace, Name: status.ResourceClaimName})
		}
	}
}

func (s *Simulator) setDeviceClaim(key types.NamespacedName, claim *resourcev1.ResourceClaim) {
	before := s.devices.store.Claim(key)
	s.devices.store.SetClaim(key, claim)
	s.onRevert(func() { s.devices.store.SetClaim(key, before) })
}

// keepAllocations stores what the DRA plugin's Reserve has just allocated for a pod.
func (s *Simulator) keepAllocations(r *resident) {
	for _, claim := range s.devices.store.TakeAllocations() {
		key := keyOf(claim)
		if s.devices.store.Claim(key) == nil {
			// No real claim has a slash in its name.
			key.Name = "extended/" + r.Pod.Name
			r.extraClaim = &key
		}
		s.setDeviceClaim(key, claim)
	}
}

func (s *Simulator) releaseDevices(r *resident) {
	if r.extraClaim != nil {
		s.setDeviceClaim(*r.extraClaim, nil)
	}
	for key := range deviceClaimsOf(r.Pod) {
		claim := s.devices.store.Claim(key)
		if claim != nil && claim.Status.Allocation != nil && s.devices.users[key] == 0 {
			released := *claim
			released.Status = resourcev1.ResourceClaimStatus{}
			s.setDeviceClaim(key, &released)
		}
	}
}
