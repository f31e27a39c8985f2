# How many nodes does this service need on its busiest day?
#
#   tandem capacity -f examples/capacity
#
# A node has 3500m of cpu, and its DaemonSet takes 500m. Four pods of 700m fit in the
# 3000m left, so 20 replicas need 5 nodes, and 6 to survive losing one.
apiVersion: tandem.autoscaling/v1alpha1
kind: NodeGroup
metadata:
  name: general
spec:
  maxSize: 10
  hourlyPrice: 0.192
  template:
    labels: {topology.kubernetes.io/zone: a}
    allocatable: {cpu: 3500m, memory: 14Gi, pods: "58"}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: log-agent
  namespace: kube-system
spec:
  selector:
    matchLabels: {app: log-agent}
  template:
    metadata:
      labels: {app: log-agent}
    spec:
      containers:
      - name: agent
        image: log-agent:1
        resources:
          requests: {cpu: 500m, memory: 256Mi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
  namespace: shop
spec:
  replicas: 4
  selector:
    matchLabels: {app: api}
  template:
    metadata:
      labels: {app: api}
    spec:
      containers:
      - name: api
        image: api:1
        resources:
          requests: {cpu: 700m, memory: 1Gi}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: api
  namespace: shop
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: api}
  minReplicas: 4
  maxReplicas: 20
  metrics:
  - type: Resource
    resource:
      name: cpu
      target: {type: Utilization, averageUtilization: 60}
status:
  currentReplicas: 4
  desiredReplicas: 4
  currentMetrics:
  - type: Resource
    resource:
      name: cpu
      current: {averageUtilization: 58}
