# Every field of v1alpha1. Users keep such files, so this one is never edited.
apiVersion: tandem.autoscaling/v1alpha1
kind: NodeGroup
metadata:
  name: general-a
spec:
  minSize: 1
  maxSize: 20
  hourlyPrice: 0.192
  bootTime: 120s
  nodeSelector:
    matchLabels: {pool: general-a}
  template:
    labels: {pool: general-a, topology.kubernetes.io/zone: a}
    taints: [{key: dedicated, value: web, effect: NoSchedule}]
    allocatable: {cpu: 3920m, memory: 14Gi, pods: "58"}
    attachLimits: {ebs.csi.aws.com: 25}
status:
  targetSize: 3
---
apiVersion: v1
kind: Node
metadata: {name: member, labels: {pool: general-a}}
