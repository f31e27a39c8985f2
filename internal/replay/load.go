package replay

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/internal/predict"
	"github.com/tandem/tandem/internal/replay/trace"
	"github.com/tandem/tandem/internal/world"
)

// sampleWindow is metrics-server's default resolution.
const sampleWindow = 15 * time.Second

// Load is a trace, and the workload that takes it. Each comment names the flag, as errors do.
type Load struct {
	// Name is for the report.
	Name  string
	Trace *trace.Trace
	// Workload is [NAMESPACE/]NAME of the autoscaler or its target. It may be empty if there is only one.
	Workload string
	// Metric is --metric, the one that follows the load. Empty means the first.
	Metric string
	// PerReplica is --load-per-replica, the load that puts one replica at the metric's target, and
	// Capacity is --capacity-per-replica, the load that saturates it. Zero leaves either open.
	PerReplica, Capacity float64
}

// loadModel turns a trace into the readings of one autoscaler's metric.
type loadModel struct {
	Load
	// autoscaler is the input's. A run may vary it, which changes no reading.
	autoscaler *hpa.Autoscaler
	metric     int
	// origin says how PerReplica is known, if it was not given.
	origin string
	// atTarget is the metric's value for one replica at the target. For a Utilization
	// target it is fixed by the request at the start, so a VPA moves no usage.
	atTarget float64
	// example is a pod as the workload's are admitted at the start.
	example *corev1.Pod
}

// kedaCron matches the metric of a cron trigger, which follows the clock.
var kedaCron = regexp.MustCompile(`^s\d+-cron(-|$)`)

func newLoadModel(state *cluster.State, a *hpa.Autoscaler, load Load, config demand.Config) (*loadModel, error) {
	m := &loadModel{Load: load, autoscaler: a}
	if state.NeedsScale(a) || !world.Scales(a.Spec.ScaleTargetRef.Kind) {
		return nil, fmt.Errorf("%s is a %s; a replay can scale a Deployment, Rollout, ReplicaSet, StatefulSet or ReplicationController", m.object(), a.Spec.ScaleTargetRef.Kind)
	}
	alone := world.With(state, func(s *cluster.State) { s.Autoscalers = []*hpa.Autoscaler{a} })
	target := cluster.NewIndex(alone).Targets()[0]
	if target.Error != "" {
		return nil, fmt.Errorf("%s/%s cannot take the load: %s", a.Kind, a.Name, target.Error)
	}
	m.metric = slices.IndexFunc(a.Spec.Metrics, func(metric hpa.MetricSpec) bool {
		return load.Metric == "" && !kedaCron.MatchString(metric.Name()) || metric.Name() == load.Metric
	})
	if m.metric < 0 && load.Metric == "" {
		return nil, fmt.Errorf("%s/%s has no metric that follows a load", a.Kind, a.Name)
	}
	if m.metric < 0 {
		return nil, fmt.Errorf("--metric is %q, and %s/%s has no metric of that name", load.Metric, a.Kind, a.Name)
	}
	m.example = demand.NewWorkloads(state, config).NextPod(a.Namespace, a.Spec.ScaleTargetRef.Kind, a.Spec.ScaleTargetRef.Name)
	if m.example == nil {
		return nil, fmt.Errorf("%s has no pod template", m.object())
	}
	if m.atTarget = predict.Unit(a, m.spec(), target.Template, &m.example.Spec); m.atTarget <= 0 {
		return nil, fmt.Errorf("%s/%s cannot take the load on %s: it has no positive target, or its pods do not request that resource", a.Kind, a.Name, m.spec().Name())
	}
	return m, m.calibrate(max(target.Replicas, a.MinReplicas(), 1))
}

func (m *loadModel) spec() hpa.MetricSpec { return m.autoscaler.Spec.Metrics[m.metric] }

func (m *loadModel) object() string {
	return m.autoscaler.Namespace + "/" + m.autoscaler.Spec.ScaleTargetRef.Name
}

func (m *loadModel) calibrate(replicas int32) error {
	metric, full := m.spec(), m.fullUse(m.example)
	first := slices.IndexFunc(m.Trace.Samples, func(s trace.Sample) bool { return s.Load > 0 })
	switch {
	case m.Capacity > 0 && full > 0 && m.PerReplica > 0:
		return fmt.Errorf("for %s of %s, --load-per-replica follows from --capacity-per-replica; give only one", metric.Name(), m.object())
	case m.Capacity > 0 && full > 0:
		m.PerReplica = m.Capacity * m.atTarget / full
	case m.PerReplica > 0:
	case metric.Target().AverageValue != nil && metric.Resource == nil && metric.ContainerResource == nil, first < 0:
		m.PerReplica, m.origin = m.atTarget, "the trace is read in the units of "+metric.Name()
	default:
		m.PerReplica = m.Trace.Samples[first].Load / float64(replicas)
		m.origin = fmt.Sprintf("the trace's first load is taken to hold %d at the target", replicas)
	}
	return nil
}

// fullUse is what a saturated pod uses: its limit, or without one its request. It is zero unless the metric is a resource.
func (m *loadModel) fullUse(pod *corev1.Pod) float64 {
	if limit := predict.Limit(m.spec(), &pod.Spec); !math.IsInf(limit, 1) {
		return limit
	}
	return predict.Request(m.spec(), &pod.Spec)
}

// saturatesAt is the load at which a pod is saturated, which a VPA moves.
func (m *loadModel) saturatesAt(pod *corev1.Pod) float64 {
	if atStart := m.fullUse(m.example); atStart > 0 {
		return m.Capacity * m.fullUse(pod) / atStart
	}
	return m.Capacity
}

func (m *loadModel) assumption() plan.Finding {
	finding := plan.Finding{
		Code: plan.LoadPerReplica, Severity: plan.SeverityInfo, Object: m.object(),
		Message: fmt.Sprintf("a load of %.4g puts one replica at the target for %s", m.PerReplica, m.spec().Name()),
	}
	if m.origin != "" {
		finding.Message += ": " + m.origin
		finding.Remedy = "set --load-per-replica if a replica carries more or less"
	}
	return finding
}

// owns reports whether a pod is one of the loaded workload's.
func (m *loadModel) owns(pod *corev1.Pod) bool {
	owner, own := metav1.GetControllerOfNoCopy(pod), metav1.GetControllerOfNoCopy(m.example)
	// A pod that a surge has released goes on serving.
	if from, released := cluster.ReleasedFrom(pod); released {
		owner = &from
	}
	return owner != nil && pod.Namespace == m.example.Namespace && owner.Kind == own.Kind && owner.Name == own.Name
}

// readings spreads the load evenly over the ready pods. The autoscaler's other metrics are idle.
func (m *loadModel) readings(work float64, pods []*corev1.Pod) hpa.Readings {
	ready := slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool { return !world.IsReady(pod) || !m.owns(pod) })
	sample := func(value float64) hpa.Sample {
		return hpa.Sample{Milli: int64(math.Round(min(1000*value, 1e15))), Window: sampleWindow}
	}
	readings := make(hpa.Readings, len(m.autoscaler.Spec.Metrics))
	for i, metric := range m.autoscaler.Spec.Metrics {
		total := 0.0
		if i == m.metric {
			total = work * m.atTarget
		}
		share := total / float64(max(len(ready), 1))
		switch {
		case (metric.External != nil || metric.Object != nil) && metric.Target().AverageValue != nil:
			readings[i].Total = new(sample(total))
		case metric.External != nil || metric.Object != nil:
			readings[i].Total = new(sample(share))
		case len(ready) == 0:
			readings[i].Error = "no pod is ready"
		default:
			readings[i].Pods = make(map[string]hpa.Sample, len(ready))
			for _, pod := range ready {
				readings[i].Pods[pod.Name] = sample(min(share, predict.Limit(m.spec(), &pod.Spec)))
			}
		}
	}
	return readings
}
