package demand

import (
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
)

// outlook is one autoscaler, its decision, and the workload that makes its pods.
type outlook struct {
	hpa.Input
	decision hpa.Decision
	workload *cluster.Workload
	// next is nil if nothing shows what the workload's pods look like.
	next *prototype
}

func (c *collector) lookAhead(in hpa.Input, history hpa.History) (outlook, hpa.History) {
	o := outlook{Input: in, workload: c.scaledBy(in)}
	o.decision, history = hpa.Decide(in, history, c.config.HPA)
	o.next = c.prototypeOf(o.workload)
	return o, history
}

// scaledBy finds the workload whose pods an autoscaler multiplies. A custom
// resource may make them through a controller of its own.
func (w *Workloads) scaledBy(in hpa.Input) *cluster.Workload {
	target := in.Autoscaler.Spec.ScaleTargetRef
	wl := w.Workload(in.Autoscaler.Namespace, target.APIVersion, target.Kind, target.Name)
	if wl != nil && w.prototypeOf(wl) != nil {
		return wl
	}
	foreign := sets.New(in.Target.Foreign...)
	own := slices.DeleteFunc(slices.Clone(in.Target.Pods), func(pod *corev1.Pod) bool {
		return len(pod.OwnerReferences) > 0 && foreign.Has(pod)
	})
	if live := newestActive(slices.Values(own)); live != nil && w.ControllerOf(live) != nil {
		return w.ControllerOf(live).Top()
	}
	if wl != nil && wl.Operates != nil {
		return wl.Operates
	}
	return &cluster.Workload{Namespace: in.Autoscaler.Namespace, Kind: target.Kind, Name: target.Name, Pods: own}
}

// wantForecastReplicas notes the pods that autoscalers will have asked for by
// the time a node ordered now is ready.
func (c *collector) wantForecastReplicas(before hpa.Histories, leadTime func(*corev1.Pod) time.Duration) hpa.Histories {
	mode := c.config.HPA.Mode
	if mode == hpa.ModeOff && !slices.ContainsFunc(c.state.Autoscalers, mode.Drives) {
		return nil
	}
	var after hpa.Histories
	if len(c.state.Autoscalers) > 0 {
		after = make(hpa.Histories, len(c.state.Autoscalers))
	}
	wants := map[*cluster.Workload]*want{}
	for _, in := range c.AutoscalerInputs() {
		if mode == hpa.ModeOff && in.Autoscaler.Native() {
			continue
		}
		key := in.Autoscaler.Key()
		o, history := c.lookAhead(in, before[key])
		after[key] = history
		planned := c.plannedReplicas(o, leadTime)
		if planned > o.decision.Current {
			_, hasPast := before[key]
			planned = c.lasting(o, planned, leadTime(o.next.pod), hasPast)
		}
		c.addRow(o, planned)
		c.scaled = append(c.scaled, &autoscaled{outlook: o, planned: planned})
		if planned <= o.decision.Current {
			continue
		}
		// Two autoscalers of one workload do not add up.
		if wants[o.workload] == nil {
			wants[o.workload] = &want{workload: o.workload, origin: plan.OriginForecast}
			c.wants = append(c.wants, wants[o.workload])
		}
		wants[o.workload].rows = append(wants[o.workload].rows, len(c.demand.Workloads)-1)
		wants[o.workload].count = max(wants[o.workload].count, c.beyondPresent(o, int(planned)))
	}
	return after
}

func (c *collector) plannedReplicas(o outlook, leadTime func(*corev1.Pod) time.Duration) int32 {
	d := o.decision
	if c.config.HPA.Mode == hpa.ModeOff || max(d.Recommended, d.Desired) <= d.Current {
		return d.Current
	}
	if o.next == nil {
		c.report(plan.SeverityInfo, plan.UnknownPodTemplate, o.object(),
			"keep one replica, or accept that nodes are ordered once its pods exist",
			"%s is about to grow, but it has no template that Tandem can read and no pod to stand in for one", o.workload.String())
	}
	if !c.createsPods(o.workload) || c.seemsRefused(o.workload) {
		return d.Current
	}
	return d.Forecast(leadTime(o.next.pod))
}

// beyondPresent is how many of the replicas neither exist nor count as missing.
func (w *Workloads) beyondPresent(o outlook, replicas int) int {
	wl := o.workload
	if _, ok := wl.Object.(*appsv1.StatefulSet); ok {
		return max(0, replicas-len(heldOrdinals(wl, replicas))-w.missingPods(wl))
	}
	return max(0, replicas-max(int(o.decision.Current), wl.ActivePods()+w.missingPods(wl)))
}

func (o outlook) object() string {
	return o.Autoscaler.Namespace + "/" + o.Autoscaler.Spec.ScaleTargetRef.Name
}

func (o outlook) name() string { return o.Autoscaler.Kind + "/" + o.Autoscaler.Name }

func (c *collector) addRow(o outlook, planned int32) {
	a, d := o.Autoscaler, o.decision
	row := plan.Workload{
		Namespace: a.Namespace, Kind: a.Spec.ScaleTargetRef.Kind, Name: a.Spec.ScaleTargetRef.Name,
		Autoscaler: o.name(), Driven: c.config.HPA.Mode.Drives(a),
		CurrentReplicas: d.Current, RecommendedReplicas: d.Recommended, DesiredReplicas: d.Desired, PlannedReplicas: planned,
		MinReplicas: a.MinReplicas(), MaxReplicas: a.Spec.MaxReplicas, Why: d.Why,
	}
	if d.Halt == hpa.HaltPaused && cluster.ScaledObjectOf(a) != "" {
		row.Why = "idle at zero, until KEDA wakes it"
	}
	if o.next != nil {
		row.PodRequests, row.SizedBy = describeRequests(requestsOf(o.next.pod)), o.next.sizedBy
	}
	c.demand.Workloads = append(c.demand.Workloads, row)
	c.adviseOn(o)
}

// describeRequests gives a phrase such as "500m cpu, 1Gi memory".
func describeRequests(requests corev1.ResourceList) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(requests)) {
		amount := requests[name]
		if name == corev1.ResourceMemory {
			amount = inMebibytes(amount)
		}
		if !amount.IsZero() {
			parts = append(parts, amount.String()+" "+string(name))
		}
	}
	return strings.Join(parts, ", ")
}

// inMebibytes rounds up the odd byte counts that a VPA recommends.
func inMebibytes(amount resource.Quantity) resource.Quantity {
	const mebibyte = 1 << 20
	if bytes := amount.Value(); bytes > mebibyte && bytes < math.MaxInt64-mebibyte && bytes%1_000_000 != 0 {
		return *resource.NewQuantity((bytes+mebibyte-1)/mebibyte*mebibyte, resource.BinarySI)
	}
	return amount
}
