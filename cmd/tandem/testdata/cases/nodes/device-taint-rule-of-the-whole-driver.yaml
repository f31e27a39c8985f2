# right: no order: a new node's device would be closed too
# flags: --now 2026-06-01T12:00:00Z
# expect: {"add": {}, "unplaced": 1}
{apiVersion: tandem.autoscaling/v1alpha1, kind: NodeGroup, metadata: {name: g}, spec: {minSize: 0, maxSize: 1000, hourlyPrice: 1.0, bootTime: 120s, nodeSelector: {matchLabels: {pool: g}}, template: {labels: {pool: g, topology.kubernetes.io/zone: a, kubernetes.io/os: linux}, allocatable: {cpu: '4', memory: 16Gi, pods: '110'}}}}
---
{apiVersion: v1, kind: Node, metadata: {name: n0, creationTimestamp: '2026-06-01T09:00:00Z', labels: {pool: g, topology.kubernetes.io/zone: a, kubernetes.io/os: linux, kubernetes.io/hostname: n0}}, spec: {providerID: 'fake://n0', taints: []}, status: {allocatable: {cpu: '4', memory: 16Gi, pods: '110'}, capacity: {cpu: '4', memory: 16Gi, pods: '110'}, conditions: [{type: Ready, status: 'True', lastTransitionTime: '2026-06-01T09:00:00Z', lastHeartbeatTime: '2026-06-01T12:00:00Z'}]}}
---
{apiVersion: resource.k8s.io/v1, kind: ResourceSlice, metadata: {name: n0-gpu, creationTimestamp: '2026-06-01T09:00:00Z'}, spec: {driver: gpu.example.com, nodeName: n0, pool: {name: n0, generation: 1, resourceSliceCount: 1}, devices: [{name: gpu0}]}}
---
{apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: gpu, creationTimestamp: '2026-06-01T09:00:00Z'}, spec: {}}
---
{apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: c, creationTimestamp: '2026-06-01T09:00:00Z', uid: c, namespace: default}, spec: {devices: {requests: [{name: r, exactly: {deviceClassName: gpu}}]}}}
---
{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: ml, creationTimestamp: '2026-06-01T09:00:00Z', uid: replicaset-ml, namespace: default}, spec: {selector: {matchLabels: {app: ml}}, template: {metadata: {labels: {app: ml}}, spec: {containers: [{name: app, image: 'app:1', resources: {requests: {cpu: '1', memory: 64Mi}}}], resourceClaims: [{name: c, resourceClaimName: c}]}}, replicas: 1}}
---
{apiVersion: v1, kind: Pod, spec: {containers: [{name: app, image: 'app:1', resources: {requests: {cpu: '1', memory: 64Mi}}}], resourceClaims: [{name: c, resourceClaimName: c}]}, status: {phase: Pending, conditions: [{type: PodScheduled, status: 'False', reason: Unschedulable}]}, metadata: {name: ml-0, creationTimestamp: '2026-06-01T09:00:00Z', ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: ml, uid: replicaset-ml, controller: true}], namespace: default, labels: {app: ml}}}
---
{apiVersion: resource.k8s.io/v1, kind: DeviceTaintRule, metadata: {name: broken, creationTimestamp: '2026-06-01T09:00:00Z'}, spec: {deviceSelector: {driver: gpu.example.com}, taint: {key: broken, effect: NoSchedule}}}
