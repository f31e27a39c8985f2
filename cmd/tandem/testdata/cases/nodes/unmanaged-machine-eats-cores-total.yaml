# right: no order: a real machine counts, in a group or not
# flags: --now 2026-06-01T12:00:00Z --cores-total=0:100
# expect: {"add": {}, "unplaced": 1}
{apiVersion: tandem.autoscaling/v1alpha1, kind: NodeGroup, metadata: {name: general}, spec: {minSize: 0, maxSize: 20, hourlyPrice: 0.2, bootTime: 120s, nodeSelector: {matchLabels: {pool: general}}, template: {labels: {pool: general, topology.kubernetes.io/zone: a, kubernetes.io/os: linux}, allocatable: {cpu: '4', memory: 16Gi, pods: '110'}}}}
---
{apiVersion: v1, kind: Node, metadata: {name: virtual-1, creationTimestamp: '2026-06-01T09:00:00Z', labels: {kubernetes.io/hostname: virtual-1}}, spec: {taints: [{key: dedicated, value: example, effect: NoSchedule}]}, status: {allocatable: {cpu: '10000', memory: 4Ti, pods: '5000'}}}
---
{apiVersion: v1, kind: Node, metadata: {name: n1, creationTimestamp: '2026-06-01T09:00:00Z', labels: {pool: general, topology.kubernetes.io/zone: a, kubernetes.io/os: linux, kubernetes.io/hostname: n1}}, spec: {providerID: 'fake://n1', taints: []}, status: {allocatable: {cpu: '4', memory: 16Gi, pods: '110'}, capacity: {cpu: '4', memory: 16Gi, pods: '110'}, conditions: [{type: Ready, status: 'True', lastTransitionTime: '2026-06-01T09:00:00Z', lastHeartbeatTime: '2026-06-01T12:00:00Z'}]}}
---
{apiVersion: v1, kind: Pod, spec: {containers: [{name: app, image: 'app:1', resources: {requests: {cpu: '4', memory: 64Mi}}}], nodeName: n1}, status: {phase: Running, startTime: '2026-06-01T09:00:00Z', conditions: [{type: Ready, status: 'True', lastTransitionTime: '2026-06-01T09:00:00Z'}]}, metadata: {name: tenant-n1, creationTimestamp: '2026-06-01T09:00:00Z', ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: tenant-n1, uid: replicaset-tenant-n1, controller: true}], namespace: default, labels: {app: tenant-n1}}}
---
{apiVersion: v1, kind: Pod, spec: {containers: [{name: app, image: 'app:1', resources: {requests: {cpu: '2', memory: 64Mi}}}]}, status: {phase: Pending, conditions: [{type: PodScheduled, status: 'False', reason: Unschedulable}]}, metadata: {name: web-0, creationTimestamp: '2026-06-01T09:00:00Z', ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, uid: replicaset-web, controller: true}], namespace: default, labels: {app: web}}}
