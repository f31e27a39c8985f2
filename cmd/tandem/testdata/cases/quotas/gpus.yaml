# right: two nodes of two GPUs are all that five GPUs allow
# flags: --capacity-quotas-enabled
# expect: {"add": {"gpu": 2}, "unplaced": 2}
{apiVersion: tandem.autoscaling/v1alpha1, kind: NodeGroup, metadata: {name: gpu}, spec: {maxSize: 20, hourlyPrice: 2, nodeSelector: {matchLabels: {pool: gpu}}, template: {allocatable: {cpu: '8', memory: 16Gi, nvidia.com/gpu: '2'}}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 6, selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: {containers: [{name: app, image: 'app:1', resources: {limits: {nvidia.com/gpu: '1'}}}]}}}}
---
{apiVersion: autoscaling.x-k8s.io/v1beta1, kind: CapacityQuota, metadata: {name: q}, spec: {limits: {resources: {nvidia.com/gpu: 5}}}}
