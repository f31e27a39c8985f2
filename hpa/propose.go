package hpa

import (
	"errors"
	"fmt"
	"math"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// measurement is what one metric's value comes to.
type measurement struct {
	replicas int32
	current  autoscalingv2.MetricValueStatus
	age      time.Duration
	pods     int
}

// MetricResult is what one metric contributed to a Decision.
type MetricResult struct {
	// Name is for people, such as "cpu" or "memory of container app".
	Name string
	// Proposal is the replica count that it asks for. It means nothing if Err is set, unless Fallback is.
	Proposal int32
	// Pods is how many pods its value is an average over, or for a Value target how many serve.
	Pods int
	// Age is that of its oldest sample.
	Age time.Duration
	// Err says why it has no value. It may wrap ErrMissingRequest.
	Err error
	// Fallback is set if Proposal is the metric's fallback.
	Fallback bool

	why    string
	status MetricStatus
}

func (r MetricResult) failed() bool { return r.Err != nil && !r.Fallback }

var errNoValue = errors.New("no metrics API and no status gives its value")

// propose evaluates the spec's metric at index i.
func (e *evaluation) propose(i int) MetricResult {
	m := e.Autoscaler.Spec.Metrics[i]
	result := MetricResult{Name: m.label()}
	g, err := m.goal()
	var measured measurement
	if err == nil {
		measured, err = e.measure(m, g, e.reading(i))
	}
	if err != nil {
		result.Err, result.why = err, fmt.Sprintf("%s is unavailable: %v", m.label(), err)
		e.warn(m.failureReason(), result.why)
	} else {
		result.Proposal, result.Pods, result.Age = measured.replicas, measured.pods, measured.age
		result.status, result.why = m.status(measured.current), m.describe(g, measured.current)
		if measured.age >= 2*time.Minute {
			result.why += fmt.Sprintf(", measured %d minutes ago", measured.age/time.Minute)
		}
	}
	if m.External != nil && m.External.Fallback != nil {
		return e.withFallback(i, result)
	}
	return result
}

// reading resorts to the status when nothing was read. For a forecast it also
// does so after a failure, since the stock controller may see what Tandem cannot.
func (e *evaluation) reading(i int) Reading {
	var r Reading
	if i < len(e.Readings) {
		r = e.Readings[i]
	}
	if len(r.Pods) > 0 || r.Total != nil || r.Current != nil || (r.Error != "" && e.driven) {
		return r
	}
	current := e.Autoscaler.Spec.Metrics[i].valueOf(e.Autoscaler.statusOf(i))
	if current == nil || *current == (autoscalingv2.MetricValueStatus{}) {
		return r
	}
	return Reading{Current: current}
}

func (e *evaluation) measure(m MetricSpec, g goal, r Reading) (measurement, error) {
	switch {
	case r.Error != "":
		return measurement{}, errors.New(r.Error)
	case m.perPod() && r.Current != nil:
		return e.measureAverage(m, g, *r.Current)
	case m.perPod() && len(r.Pods) > 0:
		return e.measurePods(m, g, r.Pods)
	case !m.perPod() && r.Current != nil:
		return e.measureTotal(m, g, e.totalOf(*r.Current))
	case !m.perPod() && r.Total != nil:
		return e.measureTotal(m, g, *r.Total)
	}
	return measurement{}, errNoValue
}

func (e *evaluation) ageOf(s Sample) time.Duration {
	if s.At.IsZero() {
		return 0
	}
	return max(0, e.Now.Sub(s.At))
}

// vet refuses a sample that nobody should scale on.
func (e *evaluation) vet(s Sample) error {
	if !believable(s.Milli) {
		return errors.New("its value is negative or too large to be a measurement")
	}
	if age := e.ageOf(s); e.driven && e.cfg.MaxMetricAge > 0 && age > e.cfg.MaxMetricAge {
		return fmt.Errorf("its value is more than %s old", e.cfg.MaxMetricAge)
	}
	return nil
}

// measureTotal evaluates an Object or External metric.
func (e *evaluation) measureTotal(m MetricSpec, g goal, total Sample) (measurement, error) {
	if err := e.vet(total); err != nil {
		return measurement{}, err
	}
	out := measurement{age: e.ageOf(total)}
	if g.kind == autoscalingv2.ValueMetricType {
		var err error
		out.current.Value, out.pods = m.quantity(total.Milli), int(e.servingPods())
		out.replicas, err = e.replicasForValue(float64(total.Milli) / float64(g.amount))
		return out, err
	}

	// The stock controller keeps status.replicas, which makes a rollout's surge permanent.
	out.replicas = e.Target.StatusReplicas
	if e.driven {
		out.replicas = e.Target.Replicas
	}
	if !e.behavior.tolerates(float64(total.Milli) / (float64(g.amount) * float64(out.replicas))) {
		out.replicas = replicasOf(math.Ceil(float64(total.Milli) / float64(g.amount)))
	}
	pods := int64(max(e.Target.StatusReplicas, 1))
	out.current.AverageValue, out.pods = m.quantity(total.Milli/pods+min(total.Milli%pods, 1)), int(pods)
	if e.Target.StatusReplicas == 0 {
		out.current.Value = m.quantity(total.Milli)
	}
	return out, nil
}

func (e *evaluation) replicasForValue(ratio float64) (int32, error) {
	current := e.Target.Replicas
	switch {
	case current == 0:
		return replicasOf(math.Ceil(ratio)), nil
	case e.behavior.tolerates(ratio):
		return current, nil
	case len(e.pods) == 0 && e.Target.AssumedReady == 0:
		return 0, errNoPods
	}
	replicas := replicasOf(math.Ceil(ratio * float64(e.servingPods())))
	if e.driven {
		// Pods that still wait for nodes are no reason to have fewer.
		replicas = max(replicas, min(current, replicasOf(math.Ceil(ratio*float64(current)))))
	}
	return replicas, nil
}

// withFallback times an external metric's failure in the status, where a restart does not lose it.
func (e *evaluation) withFallback(i int, result MetricResult) MetricResult {
	m := e.Autoscaler.Spec.Metrics[i]
	if result.Err == nil {
		result.status.External.FallbackStatus = FallbackNormal
		return result
	}
	if errors.Is(result.Err, errNoPods) {
		return result
	}
	before := ptr.Deref(e.Autoscaler.statusOf(i).External, ExternalMetricStatus{})
	since := metav1.NewTime(e.Now.Truncate(time.Second))
	if before.FirstFailureTime != nil && before.FirstFailureTime.Before(&since) {
		since = *before.FirstFailureTime
	}
	result.status = m.status(autoscalingv2.MetricValueStatus{})
	result.status.External.FirstFailureTime, result.status.External.FallbackStatus = &since, FallbackNormal

	fallback := m.External.Fallback
	if int64(e.Now.Sub(since.Time)/time.Second) < ptr.Deref(fallback.FailureDurationSeconds, minFailureSeconds) {
		return result
	}
	result.Fallback, result.Proposal, result.status.External.FallbackStatus = true, fallback.Replicas, FallbackActive
	result.why = fmt.Sprintf("%s is unavailable, so its fallback of %d applies", m.label(), fallback.Replicas)
	if before.FallbackStatus != FallbackActive {
		e.note(reasonFallbackActivated, result.why)
	}
	return result
}
