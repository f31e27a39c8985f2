package metrics

import (
	"context"

	metricsv1beta1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"
)

// AllUsage reads what every pod of the cluster uses.
func (c *Client) AllUsage(ctx context.Context) ([]*metricsv1beta1.PodMetrics, error) {
	var list metricsv1beta1.PodMetricsList
	err := c.ask(ctx, api{metricsv1beta1.GroupName, []string{"v1", "v1beta1"}, c.resource}, []string{"pods"}, nil, &list)
	pods := make([]*metricsv1beta1.PodMetrics, len(list.Items))
	for i := range list.Items {
		pods[i] = &list.Items[i]
	}
	return pods, err
}
