package demand

import (
	"math"
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
)

// replicasAt is where an autoscaler ends up under so many times today's load.
func (c *collector) replicasAt(o outlook, load float64) int32 {
	d, _ := hpa.Decide(multiplied(o.Input, load), hpa.History{}, c.config.HPA)
	switch d.Halt {
	case "":
		return d.Recommended
	case hpa.HaltPaused:
		return 0
	}
	c.report(plan.SeverityInfo, plan.LoadUnknown, o.object(), "pass its metric with --set-metric, or read a live cluster",
		"no metric tells its load, so today's replicas are taken to be fully used")
	return max(o.Autoscaler.MinReplicas(), int32(timesWithin(int(d.Current), load, int(o.Autoscaler.Spec.MaxReplicas))))
}

// jobPodsAt is for a CronJob or ScaledJob. Only the latter follows the load.
func jobPodsAt(wl *cluster.Workload, load float64) int {
	if load == 0 || wl.Kind != cluster.KindScaledJob {
		return wl.PeakOfJobs()
	}
	return max(wl.Replicas(), timesWithin(wl.AskedByChildren(), load, wl.PeakOfJobs()))
}

func timesWithin(count int, factor float64, most int) int {
	const rounding = 1e-9
	return int(min(math.Ceil(float64(count)*factor-rounding), float64(most)))
}

// multiplied returns a copy in which every metric is so many times as high.
func multiplied(in hpa.Input, factor float64) hpa.Input {
	sample := func(s hpa.Sample) hpa.Sample {
		if s.Milli > 0 && s.Milli < math.MaxInt64 {
			s.Milli = cluster.MultiplyMilli(float64(s.Milli), factor)
		}
		return s
	}
	value := func(v *autoscalingv2.MetricValueStatus) { *v = cluster.MultiplyMetric(*v, factor) }
	in.Readings = slices.Clone(in.Readings)
	for i := range in.Readings {
		r := &in.Readings[i]
		pods := make(map[string]hpa.Sample, len(r.Pods))
		for name, s := range r.Pods {
			pods[name] = sample(s)
		}
		if r.Pods = pods; r.Total != nil {
			r.Total = new(sample(*r.Total))
		}
		if r.Current != nil {
			r.Current = new(*r.Current)
			value(r.Current)
		}
	}
	in.Autoscaler = new(*in.Autoscaler)
	statuses := slices.Clone(in.Autoscaler.Status.CurrentMetrics)
	for i := range statuses {
		switch s := &statuses[i]; {
		case s.Resource != nil:
			s.Resource = new(*s.Resource)
			value(&s.Resource.Current)
		case s.ContainerResource != nil:
			s.ContainerResource = new(*s.ContainerResource)
			value(&s.ContainerResource.Current)
		case s.Pods != nil:
			s.Pods = new(*s.Pods)
			value(&s.Pods.Current)
		case s.Object != nil:
			s.Object = new(*s.Object)
			value(&s.Object.Current)
		case s.External != nil:
			s.External = new(*s.External)
			value(&s.External.Current)
		}
	}
	in.Autoscaler.Status.CurrentMetrics = statuses
	return in
}
