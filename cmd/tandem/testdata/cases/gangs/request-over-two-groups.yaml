# right: one cpu node for the head and two gpu nodes for the workers; the older request needs nine GPUs and gets nothing
# flags: --now 2026-06-01T12:00:00Z --enable-provisioning-requests
# expect: {"add": {"cpu": 1, "gpu": 2}, "unplaced": 9}
apiVersion: tandem.autoscaling/v1alpha1
kind: NodeGroup
metadata: {name: cpu}
spec: {maxSize: 20, hourlyPrice: 0.8, template: {allocatable: {cpu: '16', memory: 64Gi, pods: '110'}}}
---
apiVersion: tandem.autoscaling/v1alpha1
kind: NodeGroup
metadata: {name: gpu}
spec:
  maxSize: 2
  hourlyPrice: 12
  template:
    allocatable: {cpu: '48', memory: 192Gi, pods: '110', nvidia.com/gpu: '4'}
    taints: [{key: nvidia.com/gpu, effect: NoSchedule}]
---
apiVersion: v1
kind: PodTemplate
metadata: {name: head}
template:
  spec: {containers: [{name: main, image: 'ray:2', resources: {requests: {cpu: '8', memory: 16Gi}}}]}
---
apiVersion: v1
kind: PodTemplate
metadata: {name: worker}
template:
  spec:
    tolerations: [{key: nvidia.com/gpu, operator: Exists}]
    containers: [{name: main, image: 'ray:2', resources: {limits: {cpu: '4', memory: 16Gi, nvidia.com/gpu: '1'}}}]
---
apiVersion: autoscaling.x-k8s.io/v1beta1
kind: ProvisioningRequest
metadata: {name: sweep, creationTimestamp: '2026-06-01T11:00:00Z'}
spec:
  provisioningClassName: best-effort-atomic-scale-up.autoscaling.x-k8s.io
  podSets: [{podTemplateRef: {name: worker}, count: 9}]
---
apiVersion: autoscaling.x-k8s.io/v1
kind: ProvisioningRequest
metadata: {name: train, creationTimestamp: '2026-06-01T11:30:00Z'}
spec:
  provisioningClassName: best-effort-atomic-scale-up.autoscaling.x-k8s.io
  podSets: [{podTemplateRef: {name: head}, count: 1}, {podTemplateRef: {name: worker}, count: 8}]
