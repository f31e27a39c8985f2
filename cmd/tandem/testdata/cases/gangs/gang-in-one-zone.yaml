# right: all four nodes in zone b, since the cheaper zone a holds only three; Volcano's kind of the same name is not read
# flags: --now 2026-06-01T12:00:00Z
# expect: {"add": {"b": 4}, "unplaced": 0}
apiVersion: tandem.autoscaling/v1alpha1
kind: NodeGroup
metadata: {name: a}
spec: {maxSize: 3, hourlyPrice: 0.2, template: {labels: {topology.kubernetes.io/zone: a}, allocatable: {cpu: '4', memory: 16Gi, pods: '110'}}}
---
apiVersion: tandem.autoscaling/v1alpha1
kind: NodeGroup
metadata: {name: b}
spec: {maxSize: 9, hourlyPrice: 0.3, template: {labels: {topology.kubernetes.io/zone: b}, allocatable: {cpu: '4', memory: 16Gi, pods: '110'}}}
---
apiVersion: scheduling.k8s.io/v1alpha2
kind: PodGroup
metadata: {name: train}
spec:
  disruptionMode: PodGroup
  schedulingPolicy: {gang: {minCount: 4}}
  schedulingConstraints: {topology: [{key: topology.kubernetes.io/zone}]}
---
apiVersion: scheduling.volcano.sh/v1beta1
kind: PodGroup
metadata: {name: train}
spec: {minMember: 99}
---
apiVersion: batch/v1
kind: Job
metadata: {name: train}
spec:
  parallelism: 4
  template:
    spec:
      restartPolicy: Never
      schedulingGroup: {podGroupName: train}
      containers: [{name: main, image: 'train:1', resources: {requests: {cpu: '3', memory: 1Gi}}}]
