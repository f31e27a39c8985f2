# right: no order: the DaemonSet leaves 2 of 4 cpu
# flags: --now 2026-06-01T12:00:00Z
# expect: {"add": {}, "unplaced": 1}
{apiVersion: tandem.autoscaling/v1alpha1, kind: NodeGroup, metadata: {name: g}, spec: {minSize: 0, maxSize: 1000, hourlyPrice: 1.0, bootTime: 120s, nodeSelector: {matchLabels: {pool: g}}, template: {labels: {pool: g, topology.kubernetes.io/zone: a, kubernetes.io/os: linux}, allocatable: {cpu: '4', memory: 16Gi, pods: '110'}}}}
---
{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: one, creationTimestamp: '2026-06-01T09:00:00Z', uid: daemonset-one, namespace: default}, spec: {selector: {matchLabels: {app: one}}, template: {metadata: {labels: {app: one}}, spec: {containers: [{name: app, image: 'app:1', resources: {requests: {cpu: '2', memory: 64Mi}}}]}}}}
---
{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: big, creationTimestamp: '2026-06-01T09:00:00Z', uid: replicaset-big, namespace: default}, spec: {selector: {matchLabels: {app: big}}, template: {metadata: {labels: {app: big}}, spec: {containers: [{name: app, image: 'app:1', resources: {requests: {cpu: '3', memory: 64Mi}}}]}}, replicas: 1}}
---
{apiVersion: v1, kind: Pod, spec: {containers: [{name: app, image: 'app:1', resources: {requests: {cpu: '3', memory: 64Mi}}}]}, status: {phase: Pending, conditions: [{type: PodScheduled, status: 'False', reason: Unschedulable}]}, metadata: {name: big-0, creationTimestamp: '2026-06-01T09:00:00Z', ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: big, uid: replicaset-big, controller: true}], namespace: default, labels: {app: big}}}
