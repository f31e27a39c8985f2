package files

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/tandem/tandem/hpa"
)

// Realign keeps each reading with its metric where an autoscaler has been edited, since readings go by position.
func Realign(readings map[string]hpa.Readings, saved, current []*hpa.Autoscaler) map[string]hpa.Readings {
	before := make(map[string]*hpa.Autoscaler, len(saved))
	for _, a := range saved {
		before[a.Key()] = a
	}
	aligned := maps.Clone(readings)
	for _, a := range current {
		old, read := before[a.Key()], readings[a.Key()]
		if old == nil || old == a || read == nil {
			continue
		}
		moved := make(hpa.Readings, len(a.Spec.Metrics))
		for i, metric := range a.Spec.Metrics {
			from := slices.IndexFunc(old.Spec.Metrics, func(m hpa.MetricSpec) bool { return sameSeries(m, metric) })
			if from >= 0 && from < len(read) && old.Spec.ScaleTargetRef == a.Spec.ScaleTargetRef {
				moved[i] = read[from]
			}
		}
		aligned[a.Key()] = moved
	}
	return aligned
}

// sameSeries reports whether two metrics measure the same thing, whatever their targets.
func sameSeries(a, b hpa.MetricSpec) bool {
	switch {
	case a.Type != b.Type || a.Name() != b.Name() || !equality.Semantic.DeepEqual(a.Selector(), b.Selector()):
		return false
	case a.ContainerResource != nil && b.ContainerResource != nil:
		return a.ContainerResource.Container == b.ContainerResource.Container
	case a.Object != nil && b.Object != nil:
		return a.Object.DescribedObject == b.Object.DescribedObject
	}
	return true
}
