# Every field of the stored format. Clusters hold objects like this one, so it must always load.
apiVersion: tandem.autoscaling/v1alpha1
kind: WorkloadAutoscaler
metadata:
  name: worker
  namespace: shop
  annotations: {tandem.autoscaling/sync-period: 5s}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: worker}
  minReplicas: 0
  maxReplicas: 50
  selectionStrategy: OwnerReference
  utilizationBase: Template
  metrics:
  - type: Resource
    resource: {name: cpu, target: {type: Utilization, averageUtilization: 60}}
  - type: ContainerResource
    containerResource: {name: memory, container: app, target: {type: AverageValue, averageValue: 1Gi}}
  - type: Pods
    pods: {metric: {name: jobs_in_flight}, target: {type: AverageValue, averageValue: "8"}}
  - type: Object
    object:
      describedObject: {apiVersion: networking.k8s.io/v1, kind: Ingress, name: shop}
      metric: {name: requests_per_second}
      target: {type: Value, value: 2k}
  - type: External
    external:
      metric:
        name: queue_length
        selector:
          matchLabels: {queue: orders}
          matchExpressions: [{key: region, operator: In, values: [east]}]
      target: {type: AverageValue, averageValue: "30"}
      fallback: {replicas: 10, failureDurationSeconds: 300}
  behavior:
    scaleUp:
      stabilizationWindowSeconds: 0
      selectPolicy: Max
      tolerance: 50m
      policies: [{type: Pods, value: 8, periodSeconds: 15}]
    scaleDown:
      stabilizationWindowSeconds: 120
      selectPolicy: Min
      policies: [{type: Percent, value: 50, periodSeconds: 60}]
status:
  observedGeneration: 3
  lastScaleTime: "2026-03-02T11:58:00Z"
  currentReplicas: 10
  desiredReplicas: 10
  currentMetrics:
  - {type: Resource, resource: {name: cpu, current: {averageUtilization: 40, averageValue: 200m}}}
  - {type: ContainerResource, containerResource: {name: memory, container: app, current: {averageValue: 600Mi}}}
  - {type: Pods, pods: {metric: {name: jobs_in_flight}, current: {averageValue: "5"}}}
  - type: Object
    object:
      describedObject: {apiVersion: networking.k8s.io/v1, kind: Ingress, name: shop}
      metric: {name: requests_per_second}
      current: {value: "900"}
  - type: External
    external:
      metric: {name: queue_length}
      current: {}
      fallbackStatus: Fallback
      firstFailureTime: "2026-03-02T11:53:00Z"
  conditions:
  - type: ExternalMetricFallbackActive
    status: "True"
    reason: FallbackActive
    message: queue_length is unavailable, so its fallback of 10 applies
    lastTransitionTime: "2026-03-02T11:58:00Z"
