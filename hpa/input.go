package hpa

import (
	"math"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Input is one autoscaler and its surroundings at one moment. Decide modifies none of it.
type Input struct {
	Now time.Time
	// Autoscaler is defaulted and valid.
	Autoscaler *Autoscaler
	Target     Target
	Readings   Readings
}

// Target is the workload that an autoscaler scales.
type Target struct {
	// Error says why the workload's scale cannot be read. If it is set, nothing else is.
	Error string
	// Replicas, StatusReplicas and Selector are those of the scale subresource.
	Replicas       int32
	StatusReplicas int32
	Selector       string
	// Template is nil for a kind whose pod template cannot be read.
	Template *corev1.PodTemplateSpec

	// Pods are those that Selector matches.
	Pods []*corev1.Pod
	// Foreign are those of Pods that are known not to belong to the workload.
	Foreign []*corev1.Pod
	// AssumedReady stands in for Pods when the input lists none, as a file written by hand does.
	AssumedReady int32

	// Rivals names, as KIND/NAME, a few other autoscalers with the same target.
	Rivals []string
	// Overlaps names, as KIND/NAME, a few other autoscalers that count some of
	// Pods too, in a way that stops this one.
	Overlaps []string
}

// Readings has one Reading for each of an autoscaler's metrics, in the spec's
// order. For a Reading that is absent or empty, status.currentMetrics is used.
type Readings []Reading

// Reading is what a metrics API said about one metric. At most one field is set.
type Reading struct {
	// Error says why there is no value.
	Error string `json:"error,omitempty"`
	// Pods holds a Resource, ContainerResource or Pods metric, by pod name.
	Pods map[string]Sample `json:"pods,omitempty"`
	// Total holds an Object metric, or the sum of an External metric's series.
	Total *Sample `json:"total,omitempty"`
	// Current holds a metric of any type in the form of status.currentMetrics.
	Current *autoscalingv2.MetricValueStatus `json:"current,omitempty"`
}

// Sample is one measurement.
type Sample struct {
	// Milli is the value in thousandths. Negative values and math.MaxInt64,
	// which is what adapters make of NaN and infinity, are not believed.
	Milli int64 `json:"milli"`
	// At is when it was taken. The zero time means just now.
	At     time.Time     `json:"at,omitzero"`
	Window time.Duration `json:"window,omitempty"`
}

// Add returns s increased by q. The sum is not believed if either part is not, or if it overflows.
func (s Sample) Add(q resource.Quantity) Sample {
	s.Milli = sumMilli(s.Milli, milliOf(q))
	return s
}

func believable(milli int64) bool { return milli >= 0 && milli < math.MaxInt64 }

// milliOf is MilliValue without its overflow.
func milliOf(q resource.Quantity) int64 {
	switch {
	case q.Sign() < 0:
		return -1
	case q.Sign() == 0:
		return 0
	case q.AsApproximateFloat64() >= math.MaxInt64/1000:
		return math.MaxInt64
	}
	return q.MilliValue()
}

func sumMilli(a, b int64) int64 {
	switch {
	case a < 0 || b < 0:
		return -1
	case a > math.MaxInt64-b:
		return math.MaxInt64
	}
	return a + b
}

// replicasOf converts a whole number, saturating instead of overflowing.
func replicasOf(count float64) int32 {
	return int32(max(math.MinInt32, min(count, math.MaxInt32)))
}
