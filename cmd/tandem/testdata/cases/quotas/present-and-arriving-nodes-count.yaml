# right: an unmanaged node and two on their way leave room for one more
# flags: --capacity-quotas-enabled
# expect: {"add": {"cheap": 1}, "unplaced": 2}
{apiVersion: tandem.autoscaling/v1alpha1, kind: NodeGroup, metadata: {name: cheap}, spec: {maxSize: 20, hourlyPrice: 0.1, nodeSelector: {matchLabels: {pool: cheap}}, template: {allocatable: {cpu: '4', memory: 16Gi}}}, status: {targetSize: 2}}
---
{apiVersion: v1, kind: Node, metadata: {name: small}, status: {allocatable: {cpu: '1', memory: 1Gi}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 5, selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: {containers: [{name: app, image: 'app:1', resources: {requests: {cpu: '3'}}}]}}}}
---
{apiVersion: autoscaling.x-k8s.io/v1beta1, kind: CapacityQuota, metadata: {name: q}, spec: {limits: {resources: {nodes: 4}}}}
