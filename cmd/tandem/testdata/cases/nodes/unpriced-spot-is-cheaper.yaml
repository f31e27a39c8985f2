# right: spot +1: without prices, the same machine still costs less as spot
# flags: --now 2026-06-01T12:00:00Z
# expect: {"add": {"spot": 1}}
{apiVersion: tandem.autoscaling/v1alpha1, kind: NodeGroup, metadata: {name: demand}, spec: {maxSize: 9, template: {labels: {eks.amazonaws.com/capacityType: ON_DEMAND}, allocatable: {cpu: '4', memory: 16Gi}}}}
---
{apiVersion: tandem.autoscaling/v1alpha1, kind: NodeGroup, metadata: {name: spot}, spec: {maxSize: 9, template: {labels: {eks.amazonaws.com/capacityType: SPOT}, allocatable: {cpu: '4', memory: 16Gi}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: app, image: 'app:1', resources: {requests: {cpu: '3'}}}]}}
