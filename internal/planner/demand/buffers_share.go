package demand

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	quotav1 "k8s.io/apiserver/pkg/quota/v1"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/words"
)

// shareBuffers takes out of a prediction the pods that the buffers have room for: a buffer is there for just
// such a rise. A forecast does not share, since its pods are about to take the room, which must then be refilled.
func (c *collector) shareBuffers(want *want) {
	if len(c.buffers) == 0 || want.origin != plan.OriginPredicted && want.origin != plan.OriginScheduled {
		return
	}
	proto, owner := c.prototypeOf(want.workload), want.workload.Top()
	if proto == nil {
		return
	}
	requests, pool, shared := requestsOf(proto.pod), poolOf(proto.pod), 0
	for _, b := range c.buffers {
		if own := b.workload != nil && b.workload.Top() == owner; own || needsOnlyRoom(proto.pod, want.workload) && poolOf(b.proto.pod) == pool {
			taken := b.take(requests, want.count-shared)
			c.demand.Buffers[b.row].Shared += taken
			shared += taken
		}
	}
	want.count -= shared
	at := slices.IndexFunc(c.demand.Predictions, func(p plan.Prediction) bool {
		return p.Namespace == owner.Namespace && p.Kind == owner.Kind && p.Name == owner.Name && p.Origin() == want.origin && p.Pods >= shared
	})
	if at >= 0 && shared > 0 {
		c.demand.Predictions[at].Pods -= shared
		c.demand.Predictions[at].Why += "; a CapacityBuffer has room for " + words.Count(shared, "pod")
	}
}

// take gives up to count pods of these requests a part of one buffer pod's room each. Two of those may be on different nodes.
func (b *buffer) take(requests corev1.ResourceList, count int) (taken int) {
	for i := 0; i < len(b.rooms) && taken < count; {
		left := quotav1.Subtract(b.rooms[i], requests)
		if len(quotav1.IsNegative(left)) > 0 || quotav1.IsZero(requests) {
			i++
		} else {
			b.rooms[i], taken = left, taken+1
		}
	}
	return taken
}

// needsOnlyRoom reports whether a pod fits wherever its pool has room for its requests.
func needsOnlyRoom(pod *corev1.Pod, wl *cluster.Workload) bool {
	spec := &pod.Spec
	if a := spec.Affinity; a != nil && (a.PodAffinity != nil && len(a.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution) > 0 ||
		a.PodAntiAffinity != nil && len(a.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution) > 0) {
		return false
	}
	for container := range allContainers(spec) {
		if slices.ContainsFunc(container.Ports, func(port corev1.ContainerPort) bool { return port.HostPort != 0 }) {
			return false
		}
	}
	return wl.Kind != cluster.KindStatefulSet && len(spec.ResourceClaims) == 0 &&
		!slices.ContainsFunc(spec.TopologySpreadConstraints, func(c corev1.TopologySpreadConstraint) bool { return c.WhenUnsatisfiable == corev1.DoNotSchedule }) &&
		!slices.ContainsFunc(spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil || v.Ephemeral != nil })
}
