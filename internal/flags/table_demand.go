package flags

import (
	"math"

	"github.com/tandem/tandem/hpa"
)

func autoscalerFlags(s *Settings) topic {
	c := &s.Planner.Demand.HPA
	return topic{"Workload autoscalers", Planning, []flag{
		{"hpa-mode", oneOf(&c.Mode, hpa.ModeOff, hpa.ModeForecast, hpa.ModeDrive), "For native HPAs: `off`, `forecast` what the stock controller will do, or `drive` them in its place. WorkloadAutoscalers are always driven.", added},
		{"hpa-sync-period", positiveDuration(&c.SyncPeriod), "How often an autoscaler is evaluated. To forecast well, give this and the next four the stock controller's values.", added},
		{"hpa-tolerance", number(&c.Tolerance, 0, math.Inf(1)), "How far a metric may stray from its target before replicas change.", added},
		{"hpa-downscale-stabilization", duration(&c.DownscaleStabilization), "Default window for scaling in.", added},
		{"hpa-cpu-initialization-period", duration(&c.CPUInitializationPeriod), "How long after a pod's start its cpu samples may be set aside.", added},
		{"hpa-initial-readiness-delay", duration(&c.InitialReadinessDelay), "How long after a pod's start a change of readiness counts as its first.", added},
		{"hpa-max-metric-age", duration(&c.MaxMetricAge), "A driven autoscaler disregards older samples; 0 accepts any age.", added},
	}}
}

func demandFlags(s *Settings) topic {
	c := &s.Planner.Demand
	return topic{"Pods that count", Planning, []flag{
		{"expendable-pods-priority-cutoff", integer(&c.ExpendableCutoff, math.MinInt32), "Pods of a lower priority get no new node, and keep no node.", works},
		{"new-pod-scale-up-delay", duration(&c.NewPodScaleUpDelay), "Younger pods get no new node.", works},
		{"bypassed-scheduler-names", commaSeparated(&c.BypassedSchedulers), "Schedulers whose pods count before they have a verdict, as the default scheduler's always do.", works},
		{"allowed-scheduler-names", commaSeparated(&c.AllowedSchedulers), "If any, only these schedulers' pods get new nodes. Others' running pods still take room.", works},
		{"max-future-pods", count(&c.MaxFuturePods), "Pods that do not exist yet in one plan. Beyond it, namespaces get equal shares.", added},
		{"capacity-buffer-pod-injection-enabled", boolean(&c.Buffers.Injection), "Buy, keep and refill the spare room that CapacityBuffers ask for.", works},
		{"capacity-buffer-controller-enabled", boolean(&c.Buffers.Controller), "Write each CapacityBuffer's size to its status.", works},
		{"scheduler-config-file", text(&s.schedulerConfigFile), "Path of a KubeSchedulerConfiguration, whose profiles the simulation uses, each for the pods that name it.", works},
	}}
}
