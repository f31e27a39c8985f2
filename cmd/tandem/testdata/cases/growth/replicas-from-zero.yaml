# right: general +3 for twelve replicas of one cpu
# flags: --now 2026-06-01T12:00:00Z
# expect: {"add": {"general": 3}, "unplaced": 0, "costAtMost": 0.6, "warns": false}
apiVersion: tandem.autoscaling/v1alpha1
kind: NodeGroup
metadata: {name: general}
spec: {maxSize: 20, hourlyPrice: 0.2, template: {allocatable: {cpu: '4', memory: 16Gi, pods: '110'}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 12
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: app, image: 'app:1', resources: {requests: {cpu: '1', memory: 64Mi}}}]}
