# A checkout service before a sale. sale.csv is an hour of made-up load that rises tenfold at 17:10.
#
#   tandem replay -f examples/replay --trace examples/replay/sale.csv --load-per-replica 50
apiVersion: tandem.autoscaling/v1alpha1
kind: NodeGroup
metadata:
  name: general-a
spec:
  maxSize: 12
  hourlyPrice: 0.192
  bootTime: 120s
  nodeSelector:
    matchLabels: {pool: general-a}
  template:
    labels: {pool: general-a, topology.kubernetes.io/zone: a}
    allocatable: {cpu: 3920m, memory: 14Gi, pods: "58"}
---
apiVersion: tandem.autoscaling/v1alpha1
kind: NodeGroup
metadata:
  name: general-b
spec:
  maxSize: 12
  hourlyPrice: 0.2
  bootTime: 120s
  nodeSelector:
    matchLabels: {pool: general-b}
  template:
    labels: {pool: general-b, topology.kubernetes.io/zone: b}
    allocatable: {cpu: 3920m, memory: 14Gi, pods: "58"}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: checkout, namespace: shop}
spec:
  replicas: 4
  selector:
    matchLabels: {app: checkout}
  template:
    metadata:
      labels: {app: checkout}
    spec:
      containers:
      - name: checkout
        image: example.com/shop/checkout:2.7
        resources:
          requests: {cpu: 750m, memory: 1Gi}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: checkout, namespace: shop}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: checkout}
  minReplicas: 4
  maxReplicas: 50
  metrics:
  - type: Resource
    resource:
      name: cpu
      target: {type: Utilization, averageUtilization: 60}
  behavior:
    scaleUp:
      policies: [{type: Percent, value: 100, periodSeconds: 60}]
---
apiVersion: autoscaling.k8s.io/v1
kind: VerticalPodAutoscaler
metadata: {name: checkout, namespace: shop}
spec:
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: checkout}
  resourcePolicy:
    containerPolicies:
    - {containerName: checkout, controlledResources: [memory]}
