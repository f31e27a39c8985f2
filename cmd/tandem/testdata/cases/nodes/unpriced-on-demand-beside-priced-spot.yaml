# right: spot +1: the on-demand group is not costed at the spot rate, though it is smaller
# flags: --now 2026-06-01T12:00:00Z
# expect: {"add": {"spot": 1}}
{apiVersion: tandem.autoscaling/v1alpha1, kind: NodeGroup, metadata: {name: demand}, spec: {maxSize: 9, template: {labels: {eks.amazonaws.com/capacityType: ON_DEMAND}, allocatable: {cpu: '4', memory: 16Gi}}}}
---
{apiVersion: tandem.autoscaling/v1alpha1, kind: NodeGroup, metadata: {name: spot}, spec: {maxSize: 9, hourlyPrice: 0.1, template: {labels: {eks.amazonaws.com/capacityType: SPOT}, allocatable: {cpu: '6', memory: 24Gi}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: app, image: 'app:1', resources: {requests: {cpu: '3'}}}]}}
