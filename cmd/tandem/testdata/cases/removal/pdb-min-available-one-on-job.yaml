# right: one node goes: a whole minAvailable needs no scale
# flags: --now 2026-06-01T12:00:00Z
# expect: {"removals": 1}
{apiVersion: tandem.autoscaling/v1alpha1, kind: NodeGroup, metadata: {name: general}, spec: {minSize: 0, maxSize: 20, hourlyPrice: 0.2, bootTime: 120s, nodeSelector: {matchLabels: {pool: general}}, template: {labels: {pool: general, topology.kubernetes.io/zone: a, kubernetes.io/os: linux}, allocatable: {cpu: '4', memory: 16Gi, pods: '110'}}}}
---
{apiVersion: v1, kind: Node, metadata: {name: n1, creationTimestamp: '2026-06-01T09:00:00Z', labels: {pool: general, topology.kubernetes.io/zone: a, kubernetes.io/os: linux, kubernetes.io/hostname: n1}}, spec: {providerID: 'fake://n1', taints: []}, status: {allocatable: {cpu: '4', memory: 16Gi, pods: '110'}, capacity: {cpu: '4', memory: 16Gi, pods: '110'}, conditions: [{type: Ready, status: 'True', lastTransitionTime: '2026-06-01T09:00:00Z', lastHeartbeatTime: '2026-06-01T12:00:00Z'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: n2, creationTimestamp: '2026-06-01T09:00:00Z', labels: {pool: general, topology.kubernetes.io/zone: a, kubernetes.io/os: linux, kubernetes.io/hostname: n2}}, spec: {providerID: 'fake://n2', taints: []}, status: {allocatable: {cpu: '4', memory: 16Gi, pods: '110'}, capacity: {cpu: '4', memory: 16Gi, pods: '110'}, conditions: [{type: Ready, status: 'True', lastTransitionTime: '2026-06-01T09:00:00Z', lastHeartbeatTime: '2026-06-01T12:00:00Z'}]}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: crunch, creationTimestamp: '2026-06-01T09:00:00Z', uid: job-crunch, namespace: default}, spec: {template: {metadata: {labels: {app: crunch}}, spec: {containers: [{name: app, image: 'app:1', resources: {requests: {cpu: '1', memory: 64Mi}}}], restartPolicy: Never}}, parallelism: 2, completions: 2}, status: {active: 2}}
---
{apiVersion: v1, kind: Pod, spec: {containers: [{name: app, image: 'app:1', resources: {requests: {cpu: '1', memory: 64Mi}}}], nodeName: n1}, status: {phase: Running, startTime: '2026-06-01T09:00:00Z', conditions: [{type: Ready, status: 'True', lastTransitionTime: '2026-06-01T09:00:00Z'}]}, metadata: {name: crunch-0, creationTimestamp: '2026-06-01T09:00:00Z', ownerReferences: [{apiVersion: batch/v1, kind: Job, name: crunch, uid: job-crunch, controller: true}], namespace: default, labels: {app: crunch}}}
---
{apiVersion: v1, kind: Pod, spec: {containers: [{name: app, image: 'app:1', resources: {requests: {cpu: '1', memory: 64Mi}}}], nodeName: n2}, status: {phase: Running, startTime: '2026-06-01T09:00:00Z', conditions: [{type: Ready, status: 'True', lastTransitionTime: '2026-06-01T09:00:00Z'}]}, metadata: {name: crunch-1, creationTimestamp: '2026-06-01T09:00:00Z', ownerReferences: [{apiVersion: batch/v1, kind: Job, name: crunch, uid: job-crunch, controller: true}], namespace: default, labels: {app: crunch}}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: crunch, namespace: default}, spec: {selector: {matchLabels: {app: crunch}}, minAvailable: 1}}
