package demand

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
)

// AtLoad returns the demand on a cluster that starts empty: every workload's pods
// anew, at the given sizing, with every autoscaler at maxReplicas and every
// CronJob and ScaledJob running, as far as quotas allow. Pods that no
// readable controller accounts for count as they are. It has no bound pods and no
// DaemonSet pods; the origin is Missing up to today's replicas, and Forecast beyond.
// With a load above zero, the autoscalers and ScaledJobs are at so many times today's load instead.
func (w *Workloads) AtLoad(sizing hpa.Sizing, load float64) Demand {
	c := w.At(sizing).newCollector()
	c.quotas.fromEmpty = true
	peaks, rows := map[*cluster.Workload]int{}, map[*cluster.Workload][]int{}
	for _, wl := range c.Index.Workloads() {
		if wl.MakesJobs() {
			peaks[wl] = jobPodsAt(wl, load)
		}
	}
	for _, in := range c.AutoscalerInputs() {
		o, _ := c.lookAhead(in, hpa.History{})
		planned := in.Autoscaler.Spec.MaxReplicas
		// One that may not scale to zero has been set there by somebody, and no load wakes it.
		paused := o.decision.Halt == hpa.HaltPaused && in.Autoscaler.MinReplicas() > 0 && cluster.ScaledObjectOf(in.Autoscaler) == ""
		if o.next == nil || paused {
			planned = o.decision.Current
		} else if load > 0 {
			planned = c.replicasAt(o, load)
		}
		c.addRow(o, planned)
		rows[o.workload] = append(rows[o.workload], len(c.demand.Workloads)-1)
		peaks[o.workload] = max(peaks[o.workload], int(planned))
	}
	rebuilt := map[*cluster.Workload]bool{}
	for _, wl := range c.Index.Workloads() {
		peak, autoscaled := peaks[wl]
		_, byParent := peaks[wl.Parent]
		if byParent || !autoscaled && !wl.AnswersForPods() {
			continue
		}
		if !autoscaled {
			peak = wl.Replicas()
		}
		rebuilt[wl] = true
		c.wantAnew(wl, peak, rows[wl])
	}
	for _, pod := range c.state.Pods {
		wl := c.ControllerOf(pod)
		covered := wl != nil && (rebuilt[wl] || rebuilt[wl.Top()])
		if !covered && cluster.Active(pod) && !c.TiedToNode(pod) && c.countsAtPeak(&pod.Spec) && !c.state.Terminating(pod.Namespace) {
			again, claims := c.Recreate(pod)
			again.Replaces = nil
			c.quotas.Admit(again.Pod, nil, nil) // It exists, so it counts whatever the quota says.
			c.add(again.as(plan.OriginMissing), claims)
		}
	}
	// Today's pods have their share of a quota before any autoscaler grows.
	slices.SortStableFunc(c.wants, func(a, b *want) int { return cmp.Compare(urgencyOf(a.origin), urgencyOf(b.origin)) })
	c.wantBuffers(peaks)
	c.addFuturePods(c.config.MaxFuturePods + len(c.state.Pods))
	return c.finish()
}

func (c *collector) wantAnew(wl *cluster.Workload, peak int, rows []int) {
	proto := c.prototypeOf(wl)
	if proto == nil || proto.virtual || c.doomed(wl) || proto.pod.Spec.NodeName != "" || !c.countsAtPeak(&proto.pod.Spec) {
		return
	}
	today := wl.Replicas()
	if wl.Object == nil {
		today = wl.ActivePods()
	}
	if wl.MakesJobs() {
		today = max(today, wl.AskedByChildren())
	}
	today = min(today, peak)
	c.wants = append(c.wants,
		&want{workload: wl, origin: plan.OriginMissing, count: today, anew: true},
		&want{workload: wl, origin: plan.OriginForecast, count: peak - today, anew: true, rows: rows})
}

func (w *Workloads) countsAtPeak(spec *corev1.PodSpec) bool {
	return len(spec.SchedulingGates) == 0 && !w.expendable(spec)
}
