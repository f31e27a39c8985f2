package simulator

import (
	"context"
	"iter"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"k8s.io/component-helpers/storage/ephemeral"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/tandem/tandem/simulator/internal/engine"
)

// volumes holds the storage objects, for the plugins and for counting attach slots.
type volumes struct {
	claims      map[types.NamespacedName]*corev1.PersistentVolumeClaim
	volumes     map[string]*corev1.PersistentVolume
	provisioner map[string]string
	// immediate marks the classes that bind without waiting for a pod.
	immediate   map[string]bool
	attachments map[string][]*storagev1.VolumeAttachment
	// promised holds the claims that a volume is set aside for.
	promised map[types.NamespacedName]bool
	// users counts the pods on nodes that name each claim.
	users map[types.NamespacedName]int

	claimInformer, volumeInformer, csiNodeInformer cache.SharedIndexInformer
	// fillStores is put off until a pod with volumes is checked, and is nil afterwards.
	fillStores func()
}

func (v *volumes) init(e *engine.Engine, cluster *Cluster) {
	core, storage := e.Informers.Core().V1(), e.Informers.Storage().V1()
	*v = volumes{
		claims:          make(map[types.NamespacedName]*corev1.PersistentVolumeClaim, len(cluster.PersistentVolumeClaims)),
		volumes:         make(map[string]*corev1.PersistentVolume, len(cluster.PersistentVolumes)),
		provisioner:     map[string]string{},
		immediate:       map[string]bool{},
		attachments:     map[string][]*storagev1.VolumeAttachment{},
		promised:        map[types.NamespacedName]bool{},
		users:           map[types.NamespacedName]int{},
		claimInformer:   core.PersistentVolumeClaims().Informer(),
		volumeInformer:  core.PersistentVolumes().Informer(),
		csiNodeInformer: storage.CSINodes().Informer(),
	}
	for _, claim := range cluster.PersistentVolumeClaims {
		v.claims[keyOf(claim)] = claim
	}
	for _, volume := range cluster.PersistentVolumes {
		v.volumes[volume.Name] = volume
		if ref := volume.Spec.ClaimRef; ref != nil {
			v.promised[types.NamespacedName{Namespace: ref.Namespace, Name: ref.Name}] = true
		}
	}
	for _, class := range cluster.StorageClasses {
		v.provisioner[class.Name] = class.Provisioner
		v.immediate[class.Name] = class.VolumeBindingMode == nil || *class.VolumeBindingMode == storagev1.VolumeBindingImmediate
	}
	for _, attachment := range cluster.VolumeAttachments {
		v.attachments[attachment.Spec.NodeName] = append(v.attachments[attachment.Spec.NodeName], attachment)
	}
	e.View.ClaimInUse = func(key string) bool {
		namespace, name, _ := strings.Cut(key, "/")
		return v.users[types.NamespacedName{Namespace: namespace, Name: name}] > 0
	}
	v.fillStores = func() {
		store(v.claimInformer, cluster.PersistentVolumeClaims...)
		for rank, volume := range cluster.PersistentVolumes {
			store(v.volumeInformer, v.forPlugins(volume, rank))
		}
		store(storage.StorageClasses().Informer(), cluster.StorageClasses...)
		store(storage.CSIDrivers().Informer(), cluster.CSIDrivers...)
		store(storage.CSIStorageCapacities().Informer(), cluster.CSIStorageCapacities...)
		store(storage.VolumeAttachments().Informer(), cluster.VolumeAttachments...)
	}
}

func (v *volumes) ensureStores() {
	if v.fillStores != nil {
		v.fillStores()
		v.fillStores = nil
	}
}

// forPlugins adjusts a volume for VolumeBinding, which searches every volume of
// a storage class for each unbound claim, in map order. A volume that is taken
// leaves its class, and a free one gains a fraction of a byte to break ties.
func (v *volumes) forPlugins(volume *corev1.PersistentVolume, rank int) *corev1.PersistentVolume {
	adjusted := *volume
	if ref := volume.Spec.ClaimRef; ref != nil {
		claim := v.claims[types.NamespacedName{Namespace: ref.Namespace, Name: ref.Name}]
		if claim != nil && claim.Spec.VolumeName == volume.Name {
			adjusted.Spec.StorageClassName = ""
		}
		return &adjusted
	}
	if size, ok := volume.Spec.Capacity[corev1.ResourceStorage]; ok {
		size = size.DeepCopy()
		size.Add(*resource.NewScaledQuantity(int64(rank), resource.Nano))
		adjusted.Spec.Capacity = maps.Clone(volume.Spec.Capacity)
		adjusted.Spec.Capacity[corev1.ResourceStorage] = size
	}
	return &adjusted
}

func (v *volumes) addClaim(claim *corev1.PersistentVolumeClaim) bool {
	if v.claims[keyOf(claim)] != nil {
		return false
	}
	v.claims[keyOf(claim)] = claim
	store(v.claimInformer, claim)
	return true
}

func (v *volumes) deleteClaim(claim *corev1.PersistentVolumeClaim) {
	delete(v.claims, keyOf(claim))
	unstore(v.claimInformer, claim)
}

func (v *volumes) setCSINode(csiNode *storagev1.CSINode, live bool) {
	switch {
	case csiNode == nil:
	case live:
		store(v.csiNodeInformer, csiNode)
	default:
		unstore(v.csiNodeInformer, csiNode)
	}
}

func (v *volumes) setDisks(disks []*corev1.PersistentVolume, live bool) {
	for _, disk := range disks {
		if live {
			store(v.volumeInformer, disk)
		} else {
			unstore(v.volumeInformer, disk)
		}
	}
}

func (v *volumes) countUser(pod *corev1.Pod, live bool) {
	for i := range pod.Spec.Volumes {
		if source := pod.Spec.Volumes[i].PersistentVolumeClaim; source != nil {
			v.users[types.NamespacedName{Namespace: pod.Namespace, Name: source.ClaimName}] += signOf(live)
		}
	}
}

func signOf(live bool) int {
	if live {
		return 1
	}
	return -1
}

// claimsOf yields the name of each claim that a pod mounts, and the claim if it exists.
func (v *volumes) claimsOf(pod *corev1.Pod) iter.Seq2[types.NamespacedName, *corev1.PersistentVolumeClaim] {
	return func(yield func(types.NamespacedName, *corev1.PersistentVolumeClaim) bool) {
		for i := range pod.Spec.Volumes {
			key := types.NamespacedName{Namespace: pod.Namespace}
			switch volume := &pod.Spec.Volumes[i]; {
			case volume.PersistentVolumeClaim != nil:
				key.Name = volume.PersistentVolumeClaim.ClaimName
			case volume.Ephemeral != nil:
				key.Name = ephemeral.VolumeClaimName(pod, volume)
			default:
				continue
			}
			if !yield(key, v.claims[key]) {
				return
			}
		}
	}
}

// needsReservation says whether placing the pod takes a free volume or ties a
// claim to a node. A claim that many nodes may mount does so only until it is
// provisioned, which is no reason to keep its other pods waiting in a plan.
func (v *volumes) needsReservation(pod *corev1.Pod) bool {
	for _, claim := range v.claimsOf(pod) {
		if claim != nil && claim.Spec.VolumeName == "" && !manyNodesMayMount(claim) {
			return true
		}
	}
	return false
}

func manyNodesMayMount(claim *corev1.PersistentVolumeClaim) bool {
	for _, mode := range claim.Spec.AccessModes {
		if mode == corev1.ReadWriteMany || mode == corev1.ReadOnlyMany {
			return true
		}
	}
	return false
}

// volumeReservation is VolumeBinding's hold on volumes for one placed pod.
type volumeReservation struct {
	ctx    context.Context
	plugin fwk.ReservePlugin
	state  fwk.CycleState
	pod    *corev1.Pod
	node   string
}

// make cannot fail: nothing changes the stored claims between Filter and here.
func (r *volumeReservation) make()   { r.plugin.Reserve(r.ctx, r.state, r.pod, r.node) }
func (r *volumeReservation) cancel() { r.plugin.Unreserve(r.ctx, r.state, r.pod, r.node) }
