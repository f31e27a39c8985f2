# right: mig +1: the pods ask for its instances
# flags: --now 2026-06-01T12:00:00Z
# expect: {"add": {"mig": 1}}
{apiVersion: tandem.autoscaling/v1alpha1, kind: NodeGroup, metadata: {name: cpu}, spec: {minSize: 0, maxSize: 20, bootTime: 120s, nodeSelector: {matchLabels: {pool: cpu}}, template: {labels: {pool: cpu, topology.kubernetes.io/zone: a, kubernetes.io/os: linux}, allocatable: {cpu: '32', memory: 256Gi, pods: '110'}}}}
---
{apiVersion: tandem.autoscaling/v1alpha1, kind: NodeGroup, metadata: {name: mig}, spec: {minSize: 0, maxSize: 20, bootTime: 120s, nodeSelector: {matchLabels: {pool: mig}}, template: {labels: {pool: mig, topology.kubernetes.io/zone: a, kubernetes.io/os: linux, k8s.amazonaws.com/accelerator: a100}, allocatable: {cpu: '24', memory: 200Gi, pods: '110', nvidia.com/mig-1g.10gb: '7'}}}}
---
{apiVersion: v1, kind: Pod, spec: {containers: [{name: app, image: 'app:1', resources: {requests: {cpu: '4', memory: 8Gi}, limits: {nvidia.com/mig-1g.10gb: '1'}}}]}, status: {phase: Pending, conditions: [{type: PodScheduled, status: 'False', reason: Unschedulable}]}, metadata: {name: web-0, creationTimestamp: '2026-06-01T09:00:00Z', ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, uid: replicaset-web, controller: true}], namespace: default, labels: {app: web}}}
---
{apiVersion: v1, kind: Pod, spec: {containers: [{name: app, image: 'app:1', resources: {requests: {cpu: '4', memory: 8Gi}, limits: {nvidia.com/mig-1g.10gb: '1'}}}]}, status: {phase: Pending, conditions: [{type: PodScheduled, status: 'False', reason: Unschedulable}]}, metadata: {name: web-1, creationTimestamp: '2026-06-01T09:00:00Z', ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, uid: replicaset-web, controller: true}], namespace: default, labels: {app: web}}}
---
{apiVersion: v1, kind: Pod, spec: {containers: [{name: app, image: 'app:1', resources: {requests: {cpu: '4', memory: 8Gi}, limits: {nvidia.com/mig-1g.10gb: '1'}}}]}, status: {phase: Pending, conditions: [{type: PodScheduled, status: 'False', reason: Unschedulable}]}, metadata: {name: web-2, creationTimestamp: '2026-06-01T09:00:00Z', ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, uid: replicaset-web, controller: true}], namespace: default, labels: {app: web}}}
---
{apiVersion: v1, kind: Pod, spec: {containers: [{name: app, image: 'app:1', resources: {requests: {cpu: '4', memory: 8Gi}, limits: {nvidia.com/mig-1g.10gb: '1'}}}]}, status: {phase: Pending, conditions: [{type: PodScheduled, status: 'False', reason: Unschedulable}]}, metadata: {name: web-3, creationTimestamp: '2026-06-01T09:00:00Z', ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, uid: replicaset-web, controller: true}], namespace: default, labels: {app: web}}}
