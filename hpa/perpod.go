package hpa

import (
	"cmp"
	"errors"
	"math"
	"math/bits"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
)

var (
	errNoPods    = errors.New("the workload has no pods")
	errNoSamples = errors.New("no ready pod has a usable sample")
)

// tally sums usage and requests over some pods.
type tally struct {
	pods           int
	usage, request int64
}

func (t tally) plus(other tally) tally {
	return tally{t.pods + other.pods, sumMilli(t.usage, other.usage), sumMilli(t.request, other.request)}
}

func (t tally) average() int64 { return t.usage / int64(t.pods) }

// level is the tally in the goal's unit, truncated as the stock controller does.
func (t tally) level(g goal) int64 {
	if g.kind == autoscalingv2.UtilizationMetricType {
		return min(mulDiv(t.usage, 100, t.request), math.MaxInt32)
	}
	return t.average()
}

func (t tally) ratio(g goal) float64 { return float64(t.level(g)) / float64(g.amount) }

// mulDiv is a*b/c for non-negative numbers, and saturates.
func mulDiv(a, b, c int64) int64 {
	high, low := bits.Mul64(uint64(a), uint64(b))
	if high >= uint64(c) {
		return math.MaxInt64
	}
	quotient, _ := bits.Div64(high, low, uint64(c))
	return int64(min(quotient, math.MaxInt64))
}

// census sorts pods by how far their samples can be trusted.
type census struct {
	sampled, unready tally
	// missing holds, as usage, the most that its pods are presumed to use.
	missing tally
}

// measurePods evaluates a Resource, ContainerResource or Pods metric.
func (e *evaluation) measurePods(m MetricSpec, g goal, samples map[string]Sample) (measurement, error) {
	if len(e.pods) == 0 {
		return measurement{}, errNoPods
	}
	var c census
	var out measurement
	for _, pod := range e.pods {
		request, err := e.requestOf(pod, m, g)
		if err != nil {
			return measurement{}, err
		}
		sample, found := samples[pod.Name]
		switch {
		case leaving(pod):
		case waiting(pod):
			c.unready = c.unready.plus(tally{1, 0, request})
		case !found || e.vet(sample) != nil:
			c.missing = c.missing.plus(tally{1, g.presumedUsage(request), request})
		case m.isResource() && m.Name() == string(corev1.ResourceCPU) && e.warmingUp(pod, sample):
			c.unready = c.unready.plus(tally{1, 0, request})
		default:
			c.sampled = c.sampled.plus(tally{1, sample.Milli, request})
			out.age = max(out.age, e.ageOf(sample))
		}
	}
	if c.sampled.pods == 0 {
		return measurement{}, errNoSamples
	}
	if g.kind == autoscalingv2.UtilizationMetricType {
		if c.sampled.request == 0 {
			return measurement{}, missingRequest(m, "its pods")
		}
		out.current.AverageUtilization = new(int32(c.sampled.level(g)))
	}
	out.replicas, out.pods, out.current.AverageValue = e.replicasForCensus(c, g), c.sampled.pods, m.quantity(c.sampled.average())
	return out, nil
}

// presumedUsage is what a pod without a sample counts as when scaling down.
func (g goal) presumedUsage(request int64) int64 {
	if g.kind == autoscalingv2.UtilizationMetricType {
		return mulDiv(request, max(100, g.amount), 100)
	}
	return g.amount
}

// replicasForCensus scales by the sampled pods, but only as far as would be
// right if the other pods turned out to argue the opposite.
func (e *evaluation) replicasForCensus(c census, g goal) int32 {
	current, ratio := e.Target.Replicas, c.sampled.ratio(g)
	counted, doubtful := c.sampled, c.missing.pods > 0
	switch {
	case ratio > 1:
		counted = counted.plus(c.unready).plus(tally{c.missing.pods, 0, c.missing.request})
		doubtful = doubtful || c.unready.pods > 0
	case ratio < 1:
		counted = counted.plus(c.missing)
	}
	cautious := counted.ratio(g)
	replicas := replicasOf(math.Ceil(cautious * float64(counted.pods)))
	trend := cmp.Compare(cautious, 1)
	contradicted := trend == -cmp.Compare(ratio, 1) || trend == -cmp.Compare(replicas, current)
	if e.behavior.tolerates(cautious) || (doubtful && contradicted) {
		return current
	}
	return replicas
}

func leaving(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodFailed
}

// A pod without a phase was written by hand, and runs if it has a node.
func waiting(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodPending || (pod.Status.Phase == "" && pod.Spec.NodeName == "")
}

func serving(pod *corev1.Pod) bool {
	if pod.Status.Phase == "" {
		return !waiting(pod)
	}
	ready := readyCondition(pod)
	return pod.Status.Phase == corev1.PodRunning && ready != nil && ready.Status == corev1.ConditionTrue
}

func (e *evaluation) servingPods() int32 {
	if len(e.pods) == 0 {
		return e.Target.AssumedReady
	}
	var count int32
	for _, pod := range e.pods {
		if serving(pod) {
			count++
		}
	}
	return count
}

// warmingUp reports whether a CPU sample may still show the pod's start-up.
func (e *evaluation) warmingUp(pod *corev1.Pod, sample Sample) bool {
	ready, started := readyCondition(pod), pod.Status.StartTime
	if ready == nil || started == nil {
		return pod.Status.Phase != ""
	}
	unready, changed := ready.Status == corev1.ConditionFalse, ready.LastTransitionTime.Time
	if e.Now.Sub(started.Time) < e.cfg.CPUInitializationPeriod {
		return unready || cmp.Or(sample.At, e.Now).Sub(changed) < sample.Window
	}
	return unready && changed.Sub(started.Time) < e.cfg.InitialReadinessDelay
}

func readyCondition(pod *corev1.Pod) *corev1.PodCondition {
	for i := range pod.Status.Conditions {
		if pod.Status.Conditions[i].Type == corev1.PodReady {
			return &pod.Status.Conditions[i]
		}
	}
	return nil
}
