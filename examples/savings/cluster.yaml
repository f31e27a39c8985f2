# A shop that has outlived its busy season: `kubectl get nodes,pods,deployments,daemonsets,pdb -A -o yaml`, cut down.
# It has no NodeGroup objects, so the groups are inferred from the nodes' labels.
#   tandem savings -f examples/savings/cluster.yaml --price-file examples/savings/prices.yaml
apiVersion: v1
kind: List
items:
- apiVersion: v1
  kind: Node
  metadata:
    name: small-1
    labels: {eks.amazonaws.com/nodegroup: small, node.kubernetes.io/instance-type: m5.large, topology.kubernetes.io/zone: a}
  status: {allocatable: {cpu: 1930m, memory: 7Gi, pods: 29}}
- apiVersion: v1
  kind: Node
  metadata:
    name: general-1
    labels: {eks.amazonaws.com/nodegroup: general, node.kubernetes.io/instance-type: m5.2xlarge, topology.kubernetes.io/zone: a}
  status: {allocatable: {cpu: 7910m, memory: 29Gi, pods: 58}}
- apiVersion: v1
  kind: Node
  metadata:
    name: general-2
    labels: {eks.amazonaws.com/nodegroup: general, node.kubernetes.io/instance-type: m5.2xlarge, topology.kubernetes.io/zone: a}
  status: {allocatable: {cpu: 7910m, memory: 29Gi, pods: 58}}
- apiVersion: v1
  kind: Node
  metadata:
    name: general-3
    labels: {eks.amazonaws.com/nodegroup: general, node.kubernetes.io/instance-type: m5.2xlarge, topology.kubernetes.io/zone: a}
  status: {allocatable: {cpu: 7910m, memory: 29Gi, pods: 58}}
- apiVersion: v1
  kind: Node
  metadata:
    name: general-4
    labels: {eks.amazonaws.com/nodegroup: general, node.kubernetes.io/instance-type: m5.2xlarge, topology.kubernetes.io/zone: a}
  status: {allocatable: {cpu: 7910m, memory: 29Gi, pods: 58}}
- apiVersion: v1
  kind: Node
  metadata:
    name: big-1
    labels: {eks.amazonaws.com/nodegroup: big, node.kubernetes.io/instance-type: m5.4xlarge, topology.kubernetes.io/zone: a}
  status: {allocatable: {cpu: 15890m, memory: 59Gi, pods: 234}}
- apiVersion: v1
  kind: Node
  metadata:
    name: gpu-1
    labels: {eks.amazonaws.com/nodegroup: gpu, node.kubernetes.io/instance-type: g4dn.xlarge, topology.kubernetes.io/zone: a}
  spec: {taints: [{key: nvidia.com/gpu, effect: NoSchedule}]}
  status: {allocatable: {cpu: 3920m, memory: 14Gi, pods: 29, nvidia.com/gpu: 1}}

- apiVersion: apps/v1
  kind: DaemonSet
  metadata: {name: log-agent, namespace: monitoring}
  spec:
    selector: {matchLabels: {app: log-agent}}
    template:
      metadata: {labels: {app: log-agent}}
      spec: &log-agent
        containers: [{name: log-agent, resources: {requests: {cpu: 200m, memory: 256Mi}}}]
        tolerations: [{operator: Exists}]
- apiVersion: v1
  kind: Pod
  metadata: &log-agent-pod {name: log-agent-1, namespace: monitoring, labels: {app: log-agent}, ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: log-agent}]}
  spec: {<<: *log-agent, nodeName: small-1}
- {apiVersion: v1, kind: Pod, metadata: {<<: *log-agent-pod, name: log-agent-2}, spec: {<<: *log-agent, nodeName: general-1}}
- {apiVersion: v1, kind: Pod, metadata: {<<: *log-agent-pod, name: log-agent-3}, spec: {<<: *log-agent, nodeName: general-2}}
- {apiVersion: v1, kind: Pod, metadata: {<<: *log-agent-pod, name: log-agent-4}, spec: {<<: *log-agent, nodeName: general-3}}
- {apiVersion: v1, kind: Pod, metadata: {<<: *log-agent-pod, name: log-agent-5}, spec: {<<: *log-agent, nodeName: general-4}}
- {apiVersion: v1, kind: Pod, metadata: {<<: *log-agent-pod, name: log-agent-6}, spec: {<<: *log-agent, nodeName: big-1}}
- {apiVersion: v1, kind: Pod, metadata: {<<: *log-agent-pod, name: log-agent-7}, spec: {<<: *log-agent, nodeName: gpu-1}}

- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web, namespace: shop}
  spec:
    replicas: 6
    selector: {matchLabels: {app: web}}
    template:
      metadata: {labels: {app: web}}
      spec: &web
        containers: [{name: web, resources: {requests: {cpu: 1500m, memory: 2Gi}}}]
- apiVersion: v1
  kind: Pod
  metadata: &web-pod {name: web-1, namespace: shop, labels: {app: web}, ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: web}]}
  spec: {<<: *web, nodeName: general-1}
- {apiVersion: v1, kind: Pod, metadata: {<<: *web-pod, name: web-2}, spec: {<<: *web, nodeName: general-1}}
- {apiVersion: v1, kind: Pod, metadata: {<<: *web-pod, name: web-3}, spec: {<<: *web, nodeName: general-2}}
- {apiVersion: v1, kind: Pod, metadata: {<<: *web-pod, name: web-4}, spec: {<<: *web, nodeName: general-2}}
- {apiVersion: v1, kind: Pod, metadata: {<<: *web-pod, name: web-5}, spec: {<<: *web, nodeName: general-3}}
- {apiVersion: v1, kind: Pod, metadata: {<<: *web-pod, name: web-6}, spec: {<<: *web, nodeName: small-1}}

- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: search, namespace: shop}
  spec:
    replicas: 3
    selector: {matchLabels: {app: search}}
    template:
      metadata: {labels: {app: search}}
      spec: &search
        containers: [{name: search, resources: {requests: {cpu: 3, memory: 6Gi}}}]
- apiVersion: v1
  kind: Pod
  metadata: &search-pod {name: search-1, namespace: shop, labels: {app: search}, ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: search}]}
  spec: {<<: *search, nodeName: big-1}
- {apiVersion: v1, kind: Pod, metadata: {<<: *search-pod, name: search-2}, spec: {<<: *search, nodeName: big-1}}
- {apiVersion: v1, kind: Pod, metadata: {<<: *search-pod, name: search-3}, spec: {<<: *search, nodeName: big-1}}

- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: ledger, namespace: shop}
  spec:
    replicas: 1
    selector: {matchLabels: {app: ledger}}
    template:
      metadata: {labels: {app: ledger}}
      spec: &ledger
        containers: [{name: ledger, resources: {requests: {cpu: 500m, memory: 1Gi}}}]
- apiVersion: v1
  kind: Pod
  metadata: &ledger-pod {name: ledger-1, namespace: shop, labels: {app: ledger}, ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: ledger}]}
  spec: {<<: *ledger, nodeName: general-4}

- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: notebook, namespace: ml}
  spec:
    replicas: 1
    selector: {matchLabels: {app: notebook}}
    template:
      metadata: {labels: {app: notebook}}
      spec: &notebook
        containers: [{name: notebook, resources: {requests: {cpu: 2500m, memory: 4Gi}}}]
        tolerations: [{key: nvidia.com/gpu, operator: Exists}]
        nodeSelector: {eks.amazonaws.com/nodegroup: gpu}
- apiVersion: v1
  kind: Pod
  metadata: &notebook-pod {name: notebook-1, namespace: ml, labels: {app: notebook}, ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: notebook}]}
  spec: {<<: *notebook, nodeName: gpu-1}

# One replica that must always be available can never be evicted.
- apiVersion: policy/v1
  kind: PodDisruptionBudget
  metadata: {name: ledger, namespace: shop}
  spec: {minAvailable: 1, selector: {matchLabels: {app: ledger}}}

# From `kubectl get podmetrics -A -o yaml`.
- {apiVersion: metrics.k8s.io/v1beta1, kind: PodMetrics, metadata: {name: search-1, namespace: shop}, containers: [{name: search, usage: {cpu: 400m, memory: 5Gi}}]}
- {apiVersion: metrics.k8s.io/v1beta1, kind: PodMetrics, metadata: {name: search-2, namespace: shop}, containers: [{name: search, usage: {cpu: 350m, memory: 5Gi}}]}
- {apiVersion: metrics.k8s.io/v1beta1, kind: PodMetrics, metadata: {name: search-3, namespace: shop}, containers: [{name: search, usage: {cpu: 420m, memory: 5Gi}}]}
