# right: the nodes cost the same, so the less used one goes
# flags: --now 2026-06-01T12:00:00Z
# expect: {"remove": ["s1"], "keep": ["o1"]}
{apiVersion: tandem.autoscaling/v1alpha1, kind: NodeGroup, metadata: {name: spot}, spec: {maxSize: 5, hourlyPrice: 0.43, nodeSelector: {matchLabels: {pool: spot}}}}
---
{apiVersion: tandem.autoscaling/v1alpha1, kind: NodeGroup, metadata: {name: ondemand}, spec: {maxSize: 5, hourlyPrice: 0.43, nodeSelector: {matchLabels: {pool: ondemand}}}}
---
{apiVersion: v1, kind: Node, metadata: {name: s1, labels: {pool: spot}}, status: {allocatable: {cpu: 8, memory: 30Gi}}}
---
{apiVersion: v1, kind: Node, metadata: {name: o1, labels: {pool: ondemand}}, status: {allocatable: {cpu: 8, memory: 30Gi}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: a, annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: 'true'}}, spec: {nodeName: s1, containers: [{name: c, image: x, resources: {requests: {cpu: 3}}}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: b, annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: 'true'}}, spec: {nodeName: o1, containers: [{name: c, image: x, resources: {requests: {cpu: 3100m}}}]}}
