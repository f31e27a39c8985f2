package workloadgen

import (
	"fmt"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Autoscaled has so many workloads of four pods, each under an HPA, on nodes that
// are full. The HPAs' status shows one workload in ten overloaded.
func Autoscaled(seed uint64, workloads int) *Workload {
	const (
		replicas, podsPerNode = 4, 20
		milliCPU, target      = 390, 60
	)
	w := standing(Size{Nodes: (workloads*replicas + podsPerNode - 1) / podsPerNode}, 0)
	r := random(seed)
	for n := range workloads {
		set := w.addReplicaSet(fmt.Sprint("service-", n), replicas, shape{milliCPU, gib})
		for i := range replicas {
			w.Running = append(w.Running, runningPod(set, i, w.Nodes[len(w.Running)%len(w.Nodes)].Name))
		}
		utilization := int32(target)
		if n%10 == 0 {
			utilization += 30 + r.Int32N(150)
		}
		w.Autoscalers = append(w.Autoscalers, &autoscalingv2.HorizontalPodAutoscaler{
			ObjectMeta: metadata("HorizontalPodAutoscaler", set.Name),
			Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
				ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: set.Name},
				MinReplicas:    new(int32(2)), MaxReplicas: 40,
				Metrics: []autoscalingv2.MetricSpec{{Type: autoscalingv2.ResourceMetricSourceType, Resource: &autoscalingv2.ResourceMetricSource{
					Name:   corev1.ResourceCPU,
					Target: autoscalingv2.MetricTarget{Type: autoscalingv2.UtilizationMetricType, AverageUtilization: new(int32(target))},
				}}},
			},
			Status: autoscalingv2.HorizontalPodAutoscalerStatus{
				CurrentReplicas: replicas, DesiredReplicas: replicas,
				CurrentMetrics: []autoscalingv2.MetricStatus{{Type: autoscalingv2.ResourceMetricSourceType, Resource: &autoscalingv2.ResourceMetricStatus{
					Name: corev1.ResourceCPU,
					Current: autoscalingv2.MetricValueStatus{
						AverageUtilization: &utilization,
						AverageValue:       resource.NewMilliQuantity(int64(utilization)*milliCPU/100, resource.DecimalSI),
					},
				}}},
			},
		})
	}
	return w
}
