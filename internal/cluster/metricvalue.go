package cluster

import (
	"math"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/resource"
)

// MultiplyMilli stops short of the values that an autoscaler takes for an overflow.
func MultiplyMilli(milli, factor float64) int64 {
	const largest = 1 << 62
	return int64(min(math.Round(milli*factor), largest))
}

// MultiplyMetric returns a metric's value so many times as high.
func MultiplyMetric(value autoscalingv2.MetricValueStatus, factor float64) autoscalingv2.MetricValueStatus {
	multiply := func(amount *resource.Quantity) *resource.Quantity {
		if amount == nil {
			return nil
		}
		return resource.NewMilliQuantity(MultiplyMilli(amount.AsApproximateFloat64()*1000, factor), amount.Format)
	}
	if percent := value.AverageUtilization; percent != nil {
		value.AverageUtilization = new(int32(min(float64(*percent)*factor, math.MaxInt32)))
	}
	value.AverageValue, value.Value = multiply(value.AverageValue), multiply(value.Value)
	return value
}
