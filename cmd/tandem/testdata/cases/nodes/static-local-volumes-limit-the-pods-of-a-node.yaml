# right: nvme +5: five small pods, and one disk to a node
# flags: --now 2026-06-01T12:00:00Z
# expect: {"add": {"nvme": 5}, "unplaced": 0}
{apiVersion: tandem.autoscaling/v1alpha1, kind: NodeGroup, metadata: {name: nvme}, spec: {minSize: 0, maxSize: 20, hourlyPrice: 0.2, bootTime: 120s, nodeSelector: {matchLabels: {pool: nvme}}, template: {labels: {pool: nvme, topology.kubernetes.io/zone: a, kubernetes.io/os: linux}, allocatable: {cpu: '4', memory: 16Gi, pods: '110'}}}}
---
{apiVersion: v1, kind: Node, metadata: {name: n1, creationTimestamp: '2026-06-01T09:00:00Z', labels: {pool: nvme, topology.kubernetes.io/zone: a, kubernetes.io/os: linux, kubernetes.io/hostname: n1}}, spec: {providerID: 'fake://n1', taints: []}, status: {allocatable: {cpu: '4', memory: 16Gi, pods: '110'}, capacity: {cpu: '4', memory: 16Gi, pods: '110'}, conditions: [{type: Ready, status: 'True', lastTransitionTime: '2026-06-01T09:00:00Z', lastHeartbeatTime: '2026-06-01T12:00:00Z'}]}}
---
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: disks, creationTimestamp: '2026-06-01T09:00:00Z'}, provisioner: kubernetes.io/no-provisioner, volumeBindingMode: WaitForFirstConsumer}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data-0, creationTimestamp: '2026-06-01T09:00:00Z', annotations: {pv.kubernetes.io/bind-completed: 'yes'}, namespace: default}, spec: {accessModes: [ReadWriteOnce], storageClassName: disks, resources: {requests: {storage: 1Gi}}, volumeName: pv-data-0}, status: {phase: Bound}}
---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: pv-data-0, creationTimestamp: '2026-06-01T09:00:00Z'}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, storageClassName: disks, nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [n1]}]}]}}, claimRef: {namespace: default, name: data-0}, local: {path: /mnt/disks/0}}, status: {phase: Bound}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data-1, creationTimestamp: '2026-06-01T09:00:00Z', resourceVersion: '5', namespace: default}, spec: {accessModes: [ReadWriteOnce], storageClassName: disks, resources: {requests: {storage: 1Gi}}}, status: {phase: Pending}}
---
{apiVersion: v1, kind: Pod, spec: {containers: [{name: app, image: 'app:1', resources: {requests: {cpu: 100m, memory: 64Mi}}}], volumes: [{name: v0, persistentVolumeClaim: {claimName: data-0}}], nodeName: n1}, status: {phase: Running, startTime: '2026-06-01T09:00:00Z', conditions: [{type: Ready, status: 'True', lastTransitionTime: '2026-06-01T09:00:00Z'}]}, metadata: {name: db-0, creationTimestamp: '2026-06-01T09:00:00Z', ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: db, uid: replicaset-db, controller: true}], namespace: default, labels: {app: db}}}
---
{apiVersion: v1, kind: Pod, spec: {containers: [{name: app, image: 'app:1', resources: {requests: {cpu: 100m, memory: 64Mi}}}], volumes: [{name: v0, persistentVolumeClaim: {claimName: data-1}}]}, status: {phase: Pending, conditions: [{type: PodScheduled, status: 'False', reason: Unschedulable}]}, metadata: {name: db-1, creationTimestamp: '2026-06-01T09:00:00Z', ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: db, uid: replicaset-db, controller: true}], namespace: default, labels: {app: db}}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data-2, creationTimestamp: '2026-06-01T09:00:00Z', resourceVersion: '5', namespace: default}, spec: {accessModes: [ReadWriteOnce], storageClassName: disks, resources: {requests: {storage: 1Gi}}}, status: {phase: Pending}}
---
{apiVersion: v1, kind: Pod, spec: {containers: [{name: app, image: 'app:1', resources: {requests: {cpu: 100m, memory: 64Mi}}}], volumes: [{name: v0, persistentVolumeClaim: {claimName: data-2}}]}, status: {phase: Pending, conditions: [{type: PodScheduled, status: 'False', reason: Unschedulable}]}, metadata: {name: db-2, creationTimestamp: '2026-06-01T09:00:00Z', ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: db, uid: replicaset-db, controller: true}], namespace: default, labels: {app: db}}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data-3, creationTimestamp: '2026-06-01T09:00:00Z', resourceVersion: '5', namespace: default}, spec: {accessModes: [ReadWriteOnce], storageClassName: disks, resources: {requests: {storage: 1Gi}}}, status: {phase: Pending}}
---
{apiVersion: v1, kind: Pod, spec: {containers: [{name: app, image: 'app:1', resources: {requests: {cpu: 100m, memory: 64Mi}}}], volumes: [{name: v0, persistentVolumeClaim: {claimName: data-3}}]}, status: {phase: Pending, conditions: [{type: PodScheduled, status: 'False', reason: Unschedulable}]}, metadata: {name: db-3, creationTimestamp: '2026-06-01T09:00:00Z', ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: db, uid: replicaset-db, controller: true}], namespace: default, labels: {app: db}}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data-4, creationTimestamp: '2026-06-01T09:00:00Z', resourceVersion: '5', namespace: default}, spec: {accessModes: [ReadWriteOnce], storageClassName: disks, resources: {requests: {storage: 1Gi}}}, status: {phase: Pending}}
---
{apiVersion: v1, kind: Pod, spec: {containers: [{name: app, image: 'app:1', resources: {requests: {cpu: 100m, memory: 64Mi}}}], volumes: [{name: v0, persistentVolumeClaim: {claimName: data-4}}]}, status: {phase: Pending, conditions: [{type: PodScheduled, status: 'False', reason: Unschedulable}]}, metadata: {name: db-4, creationTimestamp: '2026-06-01T09:00:00Z', ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: db, uid: replicaset-db, controller: true}], namespace: default, labels: {app: db}}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data-5, creationTimestamp: '2026-06-01T09:00:00Z', resourceVersion: '5', namespace: default}, spec: {accessModes: [ReadWriteOnce], storageClassName: disks, resources: {requests: {storage: 1Gi}}}, status: {phase: Pending}}
---
{apiVersion: v1, kind: Pod, spec: {containers: [{name: app, image: 'app:1', resources: {requests: {cpu: 100m, memory: 64Mi}}}], volumes: [{name: v0, persistentVolumeClaim: {claimName: data-5}}]}, status: {phase: Pending, conditions: [{type: PodScheduled, status: 'False', reason: Unschedulable}]}, metadata: {name: db-5, creationTimestamp: '2026-06-01T09:00:00Z', ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: db, uid: replicaset-db, controller: true}], namespace: default, labels: {app: db}}}
