# A service under an autoscaler with no behavior, five replicas to a node, and nodes that boot in three minutes.
# Give it two weeks of your own load, and the load that one replica carries at its target:
#
#   tandem replay -f examples/predict --trace two-weeks.csv --load-per-replica 50 --predict=on --score-from 168h
apiVersion: tandem.autoscaling/v1alpha1
kind: NodeGroup
metadata:
  name: general
spec:
  maxSize: 100
  hourlyPrice: 0.192
  bootTime: 180s
  nodeSelector:
    matchLabels: {pool: general}
  template:
    labels: {pool: general}
    allocatable: {cpu: 3920m, memory: 14Gi, pods: "58"}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  replicas: 2
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
      - name: web
        image: example.com/shop/web:1.4
        resources:
          requests: {cpu: 750m, memory: 1Gi}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web, namespace: shop}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  minReplicas: 2
  maxReplicas: 300
  metrics:
  - type: Resource
    resource:
      name: cpu
      target: {type: Utilization, averageUtilization: 60}
