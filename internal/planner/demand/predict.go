package demand

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/predict"
)

// Expectations are the part of the Memory that Collect brings up to date.
type Expectations struct {
	// Rises is by Autoscaler.Key.
	Rises map[string]Rise `json:"climbs,omitempty"`
	// Loads is saved apart, since it is large and changes slowly.
	Loads predict.History `json:"-"`
}

// autoscaled is a workload with an autoscaler, and the replicas that it has room planned for so far.
type autoscaled struct {
	outlook
	planned int32
	lead    time.Duration
}

// wantPredictedReplicas adds to the forecast the pods that a schedule, and then the past, says are coming.
func (c *collector) wantPredictedReplicas(leadTime func(*corev1.Pod) time.Duration) {
	config, scaled := c.config.Predict, c.scaled
	c.demand.Loads = c.remembered.Loads
	if c.config.HPA.Mode == hpa.ModeOff {
		return
	}
	// Two autoscalers of one workload do not add up.
	seen := map[*cluster.Workload]bool{}
	scaled = slices.DeleteFunc(scaled, func(p *autoscaled) bool {
		second := seen[p.workload]
		seen[p.workload] = true
		paused := p.decision.Halt == hpa.HaltPaused && cluster.ScaledObjectOf(p.Autoscaler) == ""
		return second || paused || p.next == nil
	})
	for _, p := range scaled {
		if !config.Learns() && config.Headroom == 0 && p.Autoscaler.Annotations[ScheduleAnnotation] == "" {
			continue
		}
		p.lead = leadTime(p.next.pod)
		c.wantScheduled(p)
		if config.Headroom > 0 {
			replicas := int32(min(math.Ceil(float64(p.decision.Current)*(1+config.Headroom)), math.MaxInt32))
			c.expect(p, plan.Prediction{Source: plan.SourceHeadroom, Replicas: replicas, Why: fmt.Sprintf("a fixed %.3g%% more", 100*config.Headroom)}, replicas)
		}
	}
	if config.Mode == predict.On {
		c.wantCronJobs(leadTime)
	}
	if config.Learns() {
		c.wantLearned(scaled)
	}
	slices.SortStableFunc(c.demand.Predictions, func(a, b plan.Prediction) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
	})
}

// expect reports a prediction, and plans room for so many replicas, within the autoscaler's maximum.
func (c *collector) expect(p *autoscaled, prediction plan.Prediction, replicas int32) {
	owner := p.workload.Top()
	prediction.Namespace, prediction.Kind, prediction.Name = owner.Namespace, owner.Kind, owner.Name
	if replicas = min(replicas, p.Autoscaler.Spec.MaxReplicas); replicas > p.planned && c.createsPods(p.workload) {
		prediction.Pods = c.beyondPresent(p.outlook, int(replicas)) - c.beyondPresent(p.outlook, int(p.planned))
		p.planned = replicas
		c.wants = append(c.wants, &want{workload: p.workload, origin: prediction.Origin(), count: prediction.Pods})
	}
	c.demand.Predictions = append(c.demand.Predictions, prediction)
}

// countPredictedPods lowers the predictions' pods to those that quotas and --max-future-pods have left.
func (c *collector) countPredictedPods() {
	if len(c.demand.Predictions) == 0 {
		return
	}
	type family struct {
		namespace, owner string
		origin           plan.Origin
	}
	built := map[family]int{}
	for _, pod := range c.demand.Pods {
		built[family{pod.Namespace, pod.Owner, pod.Origin}]++
	}
	for i := range c.demand.Predictions {
		p := &c.demand.Predictions[i]
		key := family{p.Namespace, p.Kind + "/" + p.Name, p.Origin()}
		p.Pods = min(p.Pods, built[key])
		built[key] -= p.Pods
	}
}

// learner is a workload whose load is recorded.
type learner struct {
	*autoscaled
	series   *predict.Series
	estimate predict.Estimate
	// pods is its share of its pool's room.
	pods int
}

func (c *collector) wantLearned(scaled []*autoscaled) {
	config, scenarios := c.config.Predict, predict.ScenariosAt(c.state.Now, c.config.Predict)
	if left := len(scaled) - predict.MaxSeries; left > 0 {
		slices.SortStableFunc(scaled, func(a, b *autoscaled) int {
			return cmp.Compare(b.Autoscaler.Spec.MaxReplicas, a.Autoscaler.Spec.MaxReplicas)
		})
		scaled = scaled[:predict.MaxSeries]
		c.report(plan.SeverityInfo, plan.TooManyWorkloads, "--predict", "",
			"the load of %d autoscalers is learned, and that of the %d with the lowest maxReplicas is not", predict.MaxSeries, left)
	}
	recorded, pools := make(predict.History, len(scaled)), map[string][]*learner{}
	learners := make([]*learner, len(scaled))
	for i, p := range scaled {
		l := c.learn(p, scenarios)
		learners[i], recorded[p.Autoscaler.Key()] = l, l.series
		if config.Mode == predict.On && l.series.Score.Wins(config) {
			key := poolOf(p.next.pod)
			pools[key] = append(pools[key], l)
		}
	}
	for _, pool := range pools {
		claims := make([]predict.Claim, len(pool))
		for i, l := range pool {
			claims[i] = predict.Claim{Estimate: l.estimate, Planned: l.planned, Size: sizeOf(l.next.pod)}
		}
		for i, pods := range scenarios.Share(claims) {
			pool[i].pods = pods
		}
	}
	for _, l := range learners {
		prediction := plan.Prediction{Source: plan.SourceLoad, Replicas: l.estimate.Replicas, Why: l.why(config), Score: scoreOf(l.series, config)}
		c.expect(l.autoscaled, prediction, l.planned+int32(l.pods))
	}
	c.demand.Loads = c.remembered.Loads.Next(recorded, predict.MinuteOf(c.state.Now))
}

func (c *collector) learn(p *autoscaled, scenarios *predict.Scenarios) *learner {
	var load *predict.Load
	// Pods that are starting use more than their load explains.
	if !slices.ContainsFunc(p.Target.Pods[:min(1, len(p.Target.Pods))], c.RollingOut) {
		load = predict.Measure(p.Input, p.decision, &p.next.pod.Spec)
	}
	series := c.remembered.Loads[p.Autoscaler.Key()].Record(c.state.Now, load, p.decision.Current, p.lead)
	autoscaler := predict.Autoscaler{Current: p.decision.Current, Max: p.Autoscaler.Spec.MaxReplicas, Tolerance: predict.Tolerance(p.Autoscaler, c.config.HPA)}
	estimate := scenarios.Estimate(series, autoscaler, p.lead)
	return &learner{autoscaled: p, series: series.Noted(estimate), estimate: estimate}
}

func (l *learner) why(config predict.Config) string {
	e, rises := l.estimate, l.estimate.Replicas > l.decision.Current
	why := fmt.Sprintf("a load of %.1f replicas is expected to peak at %.1f within %s, going by ", e.Load, e.Peak, l.lead.Round(time.Second))
	if e.Days > 1 {
		why += fmt.Sprintf("%d earlier days and ", e.Days)
	}
	why += "the last minutes"
	switch {
	case l.series.Open.Load < 0:
		why += "; the present load is not known"
	case l.series.SaturatedSince != 0:
		why += "; the pods are at their limit"
	}
	switch {
	case rises && config.Mode != predict.On:
		why += "; no room is planned under --predict=report"
	case rises && !l.series.Score.Wins(config):
		why += "; no room is planned until its predictions win"
	case l.pods > 0 && l.planned+int32(l.pods) != e.Replicas:
		why += "; it shares room with other workloads"
	}
	return why
}

func scoreOf(series *predict.Series, config predict.Config) *plan.PredictionScore {
	s := series.Score
	perDay := func(podMinutes float64) float64 { return math.Round(podMinutes / max(s.Minutes, 1) * 24 * 60 * 60) }
	return &plan.PredictionScore{
		History: plan.Duration(series.Span()), Wins: s.Wins(config),
		WaitingPodSeconds: perDay(s.Waiting), SavedPodSeconds: perDay(s.Saved), IdlePodSeconds: perDay(s.Idle),
		IdleShare: math.Round(s.Idle/max(s.Used, 1)*1e4) / 1e4,
	}
}

// poolOf is the same for pods that may run on the same nodes, and so can use each other's room.
func poolOf(pod *corev1.Pod) string {
	var affinity *corev1.NodeSelector
	if a := pod.Spec.Affinity; a != nil && a.NodeAffinity != nil {
		affinity = a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	var tolerated []string
	for _, t := range pod.Spec.Tolerations {
		if t.TolerationSeconds == nil {
			tolerated = append(tolerated, t.Key+"="+t.Value)
		}
	}
	devices := slices.DeleteFunc(slices.Sorted(maps.Keys(requestsOf(pod))), func(name corev1.ResourceName) bool { return !cluster.IsAccelerator(name) })
	return fmt.Sprint(pod.Spec.NodeSelector, affinity, slices.Sorted(slices.Values(tolerated)), devices, len(pod.Spec.ResourceClaims))
}

// sizeOf is in cores, where a core comes with 4 GiB, as on a general-purpose node.
func sizeOf(pod *corev1.Pod) float64 {
	requests := requestsOf(pod)
	return max(requests.Cpu().AsApproximateFloat64(), requests.Memory().AsApproximateFloat64()/(4<<30), 0.001)
}
