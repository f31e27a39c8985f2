# Two general groups with one node each, and a memory-heavy group at zero.
apiVersion: tandem.autoscaling/v1alpha1
kind: NodeGroup
metadata:
  name: general-a
spec:
  minSize: 1
  maxSize: 10
  hourlyPrice: 0.192
  bootTime: 120s
  nodeSelector:
    matchLabels: {pool: general-a}
  template:
    labels: {pool: general-a, topology.kubernetes.io/zone: a, kubernetes.io/os: linux}
    allocatable: {cpu: 3920m, memory: 14Gi, pods: "58"}
    attachLimits: {ebs.csi.aws.com: 23}
---
apiVersion: tandem.autoscaling/v1alpha1
kind: NodeGroup
metadata:
  name: general-b
spec:
  minSize: 1
  maxSize: 10
  hourlyPrice: 0.192
  bootTime: 120s
  nodeSelector:
    matchLabels: {pool: general-b}
  template:
    labels: {pool: general-b, topology.kubernetes.io/zone: b, kubernetes.io/os: linux}
    allocatable: {cpu: 3920m, memory: 14Gi, pods: "58"}
    attachLimits: {ebs.csi.aws.com: 23}
---
apiVersion: tandem.autoscaling/v1alpha1
kind: NodeGroup
metadata:
  name: memory-a
spec:
  maxSize: 4
  hourlyPrice: 0.252
  bootTime: 150s
  nodeSelector:
    matchLabels: {pool: memory-a}
  template:
    labels: {pool: memory-a, topology.kubernetes.io/zone: a, kubernetes.io/os: linux}
    taints: [{key: dedicated, value: search, effect: NoSchedule}]
    allocatable: {cpu: 3920m, memory: 30Gi, pods: "58"}
    attachLimits: {ebs.csi.aws.com: 23}
