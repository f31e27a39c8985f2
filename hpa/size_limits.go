package hpa

import corev1 "k8s.io/api/core/v1"

// limitRanges serves one namespace's LimitRanges to the VPA's capping code,
// whose own source for them needs an informer.
type limitRanges []*corev1.LimitRange

func (r limitRanges) GetContainerLimitRangeItem(string) (*corev1.LimitRangeItem, error) {
	return r.tightest(corev1.LimitTypeContainer), nil
}

func (r limitRanges) GetPodLimitRangeItem(string) (*corev1.LimitRangeItem, error) {
	return r.tightest(corev1.LimitTypePod), nil
}

// tightest merges the items of one type, and is nil if none bounds anything.
func (r limitRanges) tightest(kind corev1.LimitType) *corev1.LimitRangeItem {
	merged := corev1.LimitRangeItem{Type: kind}
	for _, limitRange := range r {
		for _, item := range limitRange.Spec.Limits {
			if item.Type != kind {
				continue
			}
			merged.Min = tighten(merged.Min, item.Min, 1)
			merged.Max = tighten(merged.Max, item.Max, -1)
			if item.Default != nil {
				merged.Default = item.Default.DeepCopy()
			}
		}
	}
	if merged.Min == nil && merged.Max == nil && merged.Default == nil {
		return nil
	}
	return &merged
}

// tighten moves each bound to the other list's, if that lies in the given direction.
func tighten(bounds, other corev1.ResourceList, direction int) corev1.ResourceList {
	for name, amount := range other {
		if known, ok := bounds[name]; !ok || amount.Cmp(known) == direction {
			bounds = overlay(bounds, corev1.ResourceList{name: amount})
		}
	}
	return bounds
}
