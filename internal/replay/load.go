package replay

import (
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/internal/replay/trace"
	"github.com/tandem/tandem/internal/world"
)

// sampleWindow is metrics-server's default resolution.
const sampleWindow = 15 * time.Second

// loadModel turns the trace into the readings of one autoscaler's metric.
type loadModel struct {
	trace      *trace.Trace
	autoscaler *hpa.Autoscaler
	metric     int
	// perReplica is the load that puts a replica at the target, and origin says how that is known.
	perReplica float64
	origin     string
	// atTarget is the metric's value then, in thousandths. For a Utilization
	// target it is fixed by the request at the start, so a VPA moves no usage.
	atTarget float64
	// example is a pod as the workload's are admitted at the start.
	example *corev1.Pod
}

func newLoadModel(state *cluster.State, a *hpa.Autoscaler, load *trace.Trace, options Options, config demand.Config) (*loadModel, error) {
	m := &loadModel{trace: load, autoscaler: a}
	if !cluster.TargetIsListed(a) {
		return nil, fmt.Errorf("%s is a %s; a replay can scale a Deployment, ReplicaSet, StatefulSet or ReplicationController", m.object(), a.Spec.ScaleTargetRef.Kind)
	}
	alone := world.With(state, func(s *cluster.State) { s.Autoscalers = []*hpa.Autoscaler{a} })
	target := cluster.NewIndex(alone).Targets()[0]
	if target.Error != "" {
		return nil, fmt.Errorf("%s/%s cannot take the load: %s", a.Kind, a.Name, target.Error)
	}
	m.metric = slices.IndexFunc(a.Spec.Metrics, func(metric hpa.MetricSpec) bool { return options.Metric == "" || metric.Name() == options.Metric })
	if m.metric < 0 {
		return nil, fmt.Errorf("--metric is %q, and %s/%s has no metric of that name", options.Metric, a.Kind, a.Name)
	}
	m.example = demand.NewWorkloads(state, config).NextPod(a.Namespace, a.Spec.ScaleTargetRef.Kind, a.Spec.ScaleTargetRef.Name)
	if m.example == nil {
		return nil, fmt.Errorf("%s has no pod template", m.object())
	}
	if err := m.findTarget(target); err != nil {
		return nil, fmt.Errorf("%s/%s cannot take the load on %s: %w", a.Kind, a.Name, m.spec().Name(), err)
	}
	m.calibrate(options.LoadPerReplica, max(target.Replicas, a.MinReplicas(), 1))
	return m, nil
}

func (m *loadModel) spec() hpa.MetricSpec { return m.autoscaler.Spec.Metrics[m.metric] }

func (m *loadModel) object() string {
	return m.autoscaler.Namespace + "/" + m.autoscaler.Spec.ScaleTargetRef.Name
}

func (m *loadModel) findTarget(workload hpa.Target) error {
	switch target := m.spec().Target(); {
	case target.AverageValue != nil:
		m.atTarget = target.AverageValue.AsApproximateFloat64() * 1000
	case target.Value != nil:
		m.atTarget = target.Value.AsApproximateFloat64() * 1000
	case target.AverageUtilization != nil:
		spec := &m.example.Spec
		if m.autoscaler.Spec.UtilizationBase == hpa.BaseTemplate && m.request(&workload.Template.Spec) > 0 {
			spec = &workload.Template.Spec
		}
		m.atTarget = m.request(spec) * float64(*target.AverageUtilization) / 100
	}
	if m.atTarget <= 0 {
		return errors.New("it has no positive target, or its pods do not request that resource")
	}
	return nil
}

func (m *loadModel) calibrate(given float64, replicas int32) {
	metric := m.spec()
	first := slices.IndexFunc(m.trace.Samples, func(s trace.Sample) bool { return s.Load > 0 })
	switch {
	case given > 0:
		m.perReplica = given
	case metric.Target().AverageValue != nil && metric.Resource == nil && metric.ContainerResource == nil, first < 0:
		m.perReplica, m.origin = m.atTarget/1000, "the trace is read in the units of "+metric.Name()
	default:
		m.perReplica = m.trace.Samples[first].Load / float64(replicas)
		m.origin = fmt.Sprintf("the trace's first load is taken to hold %d at the target", replicas)
	}
}

func (m *loadModel) assumption() plan.Finding {
	finding := plan.Finding{
		Code: plan.LoadPerReplica, Severity: plan.SeverityInfo, Object: m.object(),
		Message: fmt.Sprintf("a load of %.4g puts one replica at the target for %s", m.perReplica, m.spec().Name()),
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
	return owner != nil && pod.Namespace == m.example.Namespace && owner.Kind == own.Kind && owner.Name == own.Name
}

// work is the load in replicas of the size at the start.
func (m *loadModel) work(elapsed time.Duration) float64 { return m.trace.At(elapsed) / m.perReplica }

// carries is how much of the work puts this pod at the target.
func (m *loadModel) carries(pod *corev1.Pod) float64 {
	target := m.spec().Target()
	if target.AverageUtilization == nil || target.AverageValue != nil || m.autoscaler.Spec.UtilizationBase == hpa.BaseTemplate {
		return 1
	}
	if request := m.request(&pod.Spec); request > 0 {
		return request * float64(*target.AverageUtilization) / 100 / m.atTarget
	}
	return 1
}

// readings spreads the load evenly over the ready pods. The autoscaler's other metrics are idle.
func (m *loadModel) readings(elapsed time.Duration, pods []*corev1.Pod) hpa.Readings {
	ready := slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool { return !world.IsReady(pod) || !m.owns(pod) })
	sample := func(milli float64) hpa.Sample {
		return hpa.Sample{Milli: int64(math.Round(min(milli, 1e15))), Window: sampleWindow}
	}
	readings := make(hpa.Readings, len(m.autoscaler.Spec.Metrics))
	for i, metric := range m.autoscaler.Spec.Metrics {
		total := 0.0
		if i == m.metric {
			total = m.work(elapsed) * m.atTarget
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
				readings[i].Pods[pod.Name] = sample(min(share, m.limit(&pod.Spec)))
			}
		}
	}
	return readings
}

// measured yields the containers that the metric covers, and none if it is not about a resource.
func (m *loadModel) measured(spec *corev1.PodSpec) iter.Seq[*corev1.Container] {
	metric := m.spec()
	covers := func(c *corev1.Container) bool {
		return metric.Resource != nil || metric.ContainerResource != nil && metric.ContainerResource.Container == c.Name
	}
	return func(yield func(*corev1.Container) bool) {
		for i := range spec.Containers {
			if c := &spec.Containers[i]; covers(c) && !yield(c) {
				return
			}
		}
		for i := range spec.InitContainers {
			if c := &spec.InitContainers[i]; c.RestartPolicy != nil && covers(c) && !yield(c) {
				return
			}
		}
	}
}

func (m *loadModel) request(spec *corev1.PodSpec) float64 {
	if m.spec().Resource != nil && spec.Resources != nil && m.milli(spec.Resources.Requests) > 0 {
		return m.milli(spec.Resources.Requests)
	}
	sum := 0.0
	for container := range m.measured(spec) {
		sum += m.milli(container.Resources.Requests)
	}
	return sum
}

// limit is the most that a pod can use, however high the load.
func (m *loadModel) limit(spec *corev1.PodSpec) float64 {
	sum := 0.0
	for container := range m.measured(spec) {
		if m.milli(container.Resources.Limits) == 0 {
			return math.Inf(1)
		}
		sum += m.milli(container.Resources.Limits)
	}
	if sum == 0 {
		return math.Inf(1)
	}
	return sum
}

func (m *loadModel) milli(amounts corev1.ResourceList) float64 {
	amount := amounts[corev1.ResourceName(m.spec().Name())]
	return amount.AsApproximateFloat64() * 1000
}

// startingAutoscaler has no past. One that may rest at zero and starts there is taken to have gone there itself.
func (m *loadModel) startingAutoscaler(replicas int32) *hpa.Autoscaler {
	return world.With(m.autoscaler, func(a *hpa.Autoscaler) {
		a.Status = hpa.Status{}
		if replicas == 0 && a.MinReplicas() == 0 {
			a.Status.Conditions = []autoscalingv2.HorizontalPodAutoscalerCondition{{Type: autoscalingv2.ScaledToZero, Status: corev1.ConditionTrue}}
		}
	})
}
