package demand

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/tandem/tandem/csi"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/words"
)

// BufferConfig has Cluster Autoscaler's two switches for CapacityBuffers.
type BufferConfig struct {
	// Controller is --capacity-buffer-controller-enabled: their size is written to their status.
	Controller bool
	// Injection is --capacity-buffer-pod-injection-enabled: their room is kept.
	Injection bool
}

// Enabled reports whether buffers are looked at.
func (c BufferConfig) Enabled() bool { return c.Controller || c.Injection }

// buffer is a CapacityBuffer that has a shape and a size.
type buffer struct {
	// row is its place in Demand.Buffers.
	row int
	// workload is nil if the shape is a PodTemplate's.
	workload *cluster.Workload
	proto    *prototype
	// rooms has what is left of each pod's requests, after the predicted pods that share them.
	rooms []corev1.ResourceList
}

// wantBuffers notes the pods of the CapacityBuffers. peaks overrides some workloads' replicas.
func (c *collector) wantBuffers(peaks map[*cluster.Workload]int) {
	if c.config.Buffers.Enabled() && slices.Contains(c.state.Unread, cluster.KindCapacityBuffer) {
		c.report(plan.SeverityWarning, plan.SourceUnavailable, "capacitybuffers", "let Tandem list and watch capacitybuffers", "the CapacityBuffers cannot be read, so no room is kept for them")
	}
	for _, object := range c.state.CapacityBuffers {
		key := object.Namespace + "/" + object.Name
		switch {
		case object.DeletionTimestamp != nil || c.state.Terminating(object.Namespace):
			continue
		case !object.IsActive():
			c.report(plan.SeverityInfo, plan.CapacityBufferIgnored, key, "set provisioningStrategy to "+cluster.ActiveCapacity,
				"no room is kept for this CapacityBuffer, since its strategy is %s", object.Spec.ProvisioningStrategy)
			continue
		case !c.config.Buffers.Injection:
			c.report(plan.SeverityInfo, plan.CapacityBufferIgnored, key, "set --capacity-buffer-pod-injection-enabled",
				"no room is kept for this CapacityBuffer, since buffers are switched off")
		}
		if !c.config.Buffers.Enabled() {
			continue
		}
		row, b := plan.Buffer{Namespace: object.Namespace, Name: object.Name}, &buffer{row: len(c.demand.Buffers)}
		if err := c.resolve(object, b, &row, peaks); err != nil {
			row.Why, row.Invalid = err.Error(), true
			c.report(plan.SeverityWarning, plan.CapacityBufferInvalid, key, "correct the buffer, or add what it refers to", "no room is kept for this CapacityBuffer: %v", err)
		} else {
			c.wants = append(c.wants, &want{workload: &cluster.Workload{Namespace: row.Namespace, Kind: cluster.KindCapacityBuffer, Name: row.Name}, count: row.Replicas, buffer: b})
		}
		c.demand.Buffers = append(c.demand.Buffers, row)
	}
}

// resolve gives b its shape, and row its size.
func (c *collector) resolve(object *cluster.CapacityBuffer, b *buffer, row *plan.Buffer, peaks map[*cluster.Workload]int) (err error) {
	spec, replicas := object.Spec, 0
	if err := spec.Fault(); err != nil {
		return err
	}
	if ref := spec.PodTemplateRef; ref != nil {
		row.ShapedLike = "PodTemplate/" + ref.Name
		template, found := cluster.Find(c.state.PodTemplates, object.Namespace, ref.Name)
		if !found {
			return c.notFound("PodTemplate", ref.Name)
		}
		b.proto = &prototype{pod: c.PodFrom(template)}
	} else {
		row.ShapedLike = spec.ScalableRef.Kind + "/" + spec.ScalableRef.Name
		if b.workload, replicas, err = c.scalable(object.Namespace, *spec.ScalableRef); err != nil {
			return err
		}
		b.proto, replicas = c.prototypeOf(b.workload), cmp.Or(peaks[b.workload], replicas)
	}
	// The room is for pods that have come as far as the scheduler, one at a time.
	pod := *b.proto.pod
	pod.Spec.NodeName, pod.Spec.SchedulingGates, pod.Spec.SchedulingGroup = "", nil, nil
	b.proto = &prototype{pod: &pod, sizedBy: b.proto.sizedBy}

	requests := requestsOf(&pod)
	row.PodRequests = describeRequests(requests)
	row.Replicas, row.Why, err = bufferSize(spec, replicas, requests)
	return err
}

func (w *Workloads) notFound(kind, name string) error {
	if slices.Contains(w.state.Unread, kind) {
		return fmt.Errorf("%s %s cannot be read; let Tandem list and watch that kind", kind, name)
	}
	return fmt.Errorf("%s %s was not found", kind, name)
}

// scalable finds a workload whose pods are known, and its replicas. A custom resource is known by what it owns.
func (w *Workloads) scalable(namespace string, ref cluster.ScalableRef) (wl *cluster.Workload, replicas int, err error) {
	wl = w.Workload(namespace, ref.APIGroup+"/", ref.Kind, ref.Name)
	if wl != nil && wl.Object == nil && wl.Operates != nil {
		wl = wl.Operates
	}
	switch {
	case wl == nil || w.prototypeOf(wl) == nil:
		return nil, 0, w.notFound(ref.Kind, ref.Name)
	case wl.Kind == cluster.KindDaemonSet:
		return nil, 0, errors.New("a DaemonSet has no replicas, and every new node has room for it already")
	case wl.Object == nil || wl.MakesJobs():
		return wl, wl.ActivePods(), nil
	}
	return wl, wl.Replicas(), nil
}

// bufferSize is the larger of the replicas and the percentage, rounded up, within the limits.
func bufferSize(spec cluster.CapacityBufferSpec, scalableReplicas int, requests corev1.ResourceList) (size int, why string, err error) {
	size = -1
	if spec.Replicas != nil {
		size, why = int(*spec.Replicas), "a fixed number"
	}
	if spec.Percentage != nil && spec.ScalableRef != nil {
		if share := int(min((int64(*spec.Percentage)*int64(scalableReplicas)+99)/100, math.MaxInt32)); share > size {
			size, why = share, fmt.Sprintf("%d%% of %s", *spec.Percentage, words.Count(scalableReplicas, "replica"))
		}
	}
	limited := false
	for _, name := range slices.Sorted(maps.Keys(spec.Limits)) {
		if limit, each := spec.Limits[name], requests[name]; each.Sign() > 0 {
			if fit := timesIn(each, limit); size < 0 || fit < size {
				size, why = fit, fmt.Sprintf("as many as fit in %s %s", &limit, name)
			}
			limited = true
		}
	}
	if len(spec.Limits) > 0 && !limited {
		return 0, "", errors.New("its pods request none of the resources under limits")
	}
	return size, why, nil
}

// timesIn is how often a positive amount fits in another.
func timesIn(each, whole resource.Quantity) int {
	// Thousandths of an amount beyond 8Pi would overflow.
	if whole.CmpInt64(1<<53) > 0 {
		return int(min(whole.AsApproximateFloat64()/each.AsApproximateFloat64(), math.MaxInt32))
	}
	return int(min(whole.MilliValue()/max(1, each.MilliValue()), math.MaxInt32))
}

// fillBuffer adds up to count of a buffer's pods, as far as the namespace's quotas would admit real ones.
func (c *collector) fillBuffer(want *want, count int) {
	b, owner := want.buffer, want.workload
	row, requests := &c.demand.Buffers[b.row], requestsOf(b.proto.pod)
	series := &podSeries{c: c, proto: b.proto, owner: owner.String(), prefix: "capacity-buffer-" + owner.Name, number: 1}
	if c.bufferQuotas == nil {
		c.bufferQuotas = c.quotas.clone()
	}
	for row.Replicas = 0; row.Replicas < count; row.Replicas++ {
		pod := series.next(plan.OriginBuffer)
		if b.workload != nil {
			if set, ok := b.workload.Object.(*appsv1.StatefulSet); ok {
				pod.Spec.Volumes = csi.StatefulVolumes(pod.Name, pod.Spec.Volumes, set.Spec.VolumeClaimTemplates)
			}
		}
		claims := c.claimsOf(pod.Pod, b.workload)
		if row.Quota = c.bufferQuotas.Admit(pod.Pod, claims.Volumes, nil); row.Quota != "" {
			c.report(plan.SeverityInfo, plan.CapacityBufferLimited, owner.Key(), "raise the quota, or make the buffer smaller",
				"this CapacityBuffer asks for %s, and only %d could be created: %s", words.Count(want.count, "pod"), row.Replicas, row.Quota)
			break
		}
		if c.config.Buffers.Injection {
			c.add(pod, claims)
			b.rooms = append(b.rooms, requests)
		}
	}
	if row.Quota == "" && count < want.count {
		c.report(plan.SeverityWarning, plan.TooManyFuturePods, owner.Key(), "make the buffer smaller, or raise --max-future-pods",
			"%s wants %d pods, and only its share of %d is planned for", owner, want.count, count)
	}
	c.buffers = append(c.buffers, b)
}
