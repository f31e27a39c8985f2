package source

import (
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/cluster"
)

// servingPods names the ready pods of each of the State's autoscalers.
func servingPods(state *cluster.State) []sets.Set[string] {
	serving := make([]sets.Set[string], len(state.Autoscalers))
	for i, target := range cluster.NewIndex(state).Targets() {
		serving[i] = sets.New[string]()
		for _, pod := range target.Pods {
			if pod.DeletionTimestamp == nil && podutil.IsPodReady(pod) {
				serving[i].Insert(pod.Name)
			}
		}
	}
	return serving
}

// shiftLoad gives the load of pods that an edit took away to those that are
// left. Otherwise losing a zone would seem to lower demand.
func shiftLoad(state *cluster.State, before []sets.Set[string]) {
	for i, after := range servingPods(state) {
		if len(after) == 0 || len(after) == len(before[i]) {
			continue
		}
		a, factor := state.Autoscalers[i], float64(len(before[i]))/float64(len(after))
		for _, reading := range state.Readings[a.Key()] {
			shiftSamples(reading.Pods, before[i].Difference(after), after)
			if reading.Current != nil && reading.Current.Value == nil {
				*reading.Current = cluster.MultiplyMetric(*reading.Current, factor)
			}
		}
		for _, status := range a.Status.CurrentMetrics {
			if current := perPodValue(status); current != nil {
				*current = cluster.MultiplyMetric(*current, factor)
			}
		}
	}
}

func shiftSamples(samples map[string]hpa.Sample, lost, left sets.Set[string]) {
	var load hpa.Sample
	for name := range lost {
		load = load.Add(*resource.NewMilliQuantity(samples[name].Milli, resource.DecimalSI))
		delete(samples, name)
	}
	share := *resource.NewMilliQuantity(load.Milli/int64(len(left)), resource.DecimalSI)
	for name := range left {
		if sample, sampled := samples[name]; sampled {
			samples[name] = sample.Add(share)
		}
	}
}

func perPodValue(status hpa.MetricStatus) *autoscalingv2.MetricValueStatus {
	switch {
	case status.Resource != nil:
		return &status.Resource.Current
	case status.ContainerResource != nil:
		return &status.ContainerResource.Current
	case status.Pods != nil:
		return &status.Pods.Current
	}
	return nil
}
