package replay

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/storage/ephemeral"
	volumehelpers "k8s.io/component-helpers/storage/volume"

	"github.com/tandem/tandem/simulator"
)

// awaitsNode leaves out expendable pods, which a replay takes to be preempted as needed.
func (w *world) awaitsNode(pod *corev1.Pod) bool {
	return pod.Spec.NodeName == "" && len(pod.Spec.SchedulingGates) == 0 && !pod.CreationTimestamp.IsZero() &&
		int(corev1helpers.PodPriority(pod)) >= w.config.Demand.ExpendableCutoff
}

func (w *world) simulate(tenants []*corev1.Pod) (*simulator.Simulator, error) {
	s := w.state
	return simulator.New(simulator.Cluster{
		Nodes: s.Nodes, Pods: tenants, Namespaces: s.Namespaces,
		PersistentVolumeClaims: s.PersistentVolumeClaims, PersistentVolumes: s.PersistentVolumes, StorageClasses: s.StorageClasses,
		CSINodes: s.CSINodes, CSIDrivers: s.CSIDrivers, CSIStorageCapacities: s.CSIStorageCapacities,
		ResourceClaims: s.ResourceClaims, ResourceSlices: s.ResourceSlices, DeviceClasses: s.DeviceClasses,
		Services: s.Services, ReplicaSets: s.ReplicaSets, StatefulSets: s.StatefulSets, ReplicationControllers: s.ReplicationControllers,
	}, w.config.Scheduler)
}

// schedule binds pods in queue order. Like kube-scheduler, and unlike a plan, it prefers the emptiest node.
func (w *world) schedule(tenants []*corev1.Pod) error {
	queue := slices.DeleteFunc(slices.Clone(w.state.Pods), func(pod *corev1.Pod) bool { return !w.awaitsNode(pod) })
	if len(queue) == 0 || len(w.state.Nodes) == 0 {
		return nil
	}
	slices.SortStableFunc(queue, func(a, b *corev1.Pod) int {
		return cmp.Or(cmp.Compare(corev1helpers.PodPriority(b), corev1helpers.PodPriority(a)), a.CreationTimestamp.Compare(b.CreationTimestamp.Time))
	})
	sim, err := w.simulate(tenants)
	if err != nil {
		return err
	}
	nodes, refused := slices.Clone(sim.Nodes()), map[*simulator.Class]bool{}
	bindings := map[*corev1.Pod]*corev1.Node{}
	for i, class := range sim.Classify(queue) {
		if refused[class] {
			continue
		}
		slices.SortStableFunc(nodes, func(a, b *simulator.Node) int { return cmp.Compare(fill(a), fill(b)) })
		if at := slices.IndexFunc(nodes, func(node *simulator.Node) bool { return sim.Place(queue[i], node) }); at >= 0 {
			bindings[queue[i]] = nodes[at].Object()
		} else {
			refused[class] = true
		}
	}
	sim.Close()
	for _, pod := range queue {
		if node := bindings[pod]; node != nil {
			w.bind(pod, node)
		}
	}
	return nil
}

func fill(node *simulator.Node) float64 {
	share := func(name corev1.ResourceName) float64 {
		return float64(node.Requested(name)) / float64(max(node.Allocatable(name), 1))
	}
	return share(corev1.ResourceCPU) + share(corev1.ResourceMemory)
}

func (w *world) bind(pod *corev1.Pod, node *corev1.Node) {
	bound := with(pod, func(p *corev1.Pod) {
		p.Spec.NodeName, p.Status = node.Name, running(p.Status, metav1.NewTime(w.state.Now), false)
	})
	put(&w.state.Pods, bound)
	w.starting = append(w.starting, bound)
	for i := range pod.Spec.Volumes {
		switch volume := &pod.Spec.Volumes[i]; {
		case volume.PersistentVolumeClaim != nil:
			w.provision(pod.Namespace, volume.PersistentVolumeClaim.ClaimName, node)
		case volume.Ephemeral != nil:
			w.provision(pod.Namespace, ephemeral.VolumeClaimName(pod, volume), node)
		}
	}
	// A pod's place can make room for another, under spread and affinity rules.
	w.unsettled = true
}

// provision binds a claim to a new volume in the node's zone, which pins later pods there.
func (w *world) provision(namespace, name string, node *corev1.Node) {
	claim := find(w.state.PersistentVolumeClaims, namespace, name)
	if claim == nil || claim.Spec.VolumeName != "" {
		return
	}
	class := find(w.state.StorageClasses, "", volumehelpers.GetPersistentVolumeClaimClass(claim))
	if class == nil {
		return
	}
	volume := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: revision + "." + namespace + "." + name}}
	volume.Spec = corev1.PersistentVolumeSpec{
		AccessModes: claim.Spec.AccessModes, Capacity: claim.Spec.Resources.Requests, StorageClassName: class.Name,
		ClaimRef:               &corev1.ObjectReference{Namespace: namespace, Name: name, UID: claim.UID},
		PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: class.Provisioner, VolumeHandle: volume.Name}},
	}
	if zone := node.Labels[corev1.LabelTopologyZone]; zone != "" && !slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteMany) {
		inZone := corev1.NodeSelectorRequirement{Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpIn, Values: []string{zone}}
		volume.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{inZone}}},
		}}
	}
	put(&w.state.PersistentVolumes, volume)
	put(&w.state.PersistentVolumeClaims, with(claim, func(c *corev1.PersistentVolumeClaim) {
		c.Spec.VolumeName, c.Status.Phase = volume.Name, corev1.ClaimBound
		c.Annotations = map[string]string{volumehelpers.AnnBindCompleted: "yes"}
	}))
}
