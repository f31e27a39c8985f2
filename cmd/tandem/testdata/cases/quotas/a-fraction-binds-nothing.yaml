# right: the quota is reported and passed over
# flags: --capacity-quotas-enabled
# expect: {"add": {"cheap": 5}, "finding": "CapacityQuotaInvalid"}
{apiVersion: tandem.autoscaling/v1alpha1, kind: NodeGroup, metadata: {name: cheap}, spec: {maxSize: 20, hourlyPrice: 0.1, nodeSelector: {matchLabels: {pool: cheap}}, template: {allocatable: {cpu: '4', memory: 16Gi}}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 5, selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: {containers: [{name: app, image: 'app:1', resources: {requests: {cpu: '3'}}}]}}}}
---
{apiVersion: autoscaling.x-k8s.io/v1beta1, kind: CapacityQuota, metadata: {name: q}, spec: {limits: {resources: {cpu: 4500m}}}}
