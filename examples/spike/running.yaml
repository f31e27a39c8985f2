# What runs now: `kubectl get nodes,csinodes,replicasets,pods -A -o yaml`, cut down to what matters.
apiVersion: v1
kind: List
items:
- apiVersion: v1
  kind: Node
  metadata:
    name: ip-10-0-1-7
    labels: {pool: general-a, topology.kubernetes.io/zone: a}
  status: &general-node
    allocatable: {cpu: 3920m, memory: 14Gi, pods: "58"}
- apiVersion: v1
  kind: Node
  metadata:
    name: ip-10-0-2-9
    labels: {pool: general-b, topology.kubernetes.io/zone: b}
  status: *general-node

- apiVersion: storage.k8s.io/v1
  kind: CSINode
  metadata: {name: ip-10-0-1-7}
  spec:
    drivers: [{name: ebs.csi.aws.com, nodeID: i-0a17, allocatable: {count: 23}}]
- apiVersion: storage.k8s.io/v1
  kind: CSINode
  metadata: {name: ip-10-0-2-9}
  spec:
    drivers: [{name: ebs.csi.aws.com, nodeID: i-0b29, allocatable: {count: 23}}]

- apiVersion: apps/v1
  kind: ReplicaSet
  metadata:
    name: web-7d9f
    namespace: shop
    ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: web, controller: true}]
  spec:
    replicas: 4
    selector:
      matchLabels: &web-labels {app: web, pod-template-hash: 7d9f}
    template:
      metadata: {labels: *web-labels}
      spec: &web-spec
        topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: DoNotSchedule
          labelSelector:
            matchLabels: {app: web}
        containers:
        - name: web
          image: example.com/shop/web:4.2
          resources:
            requests: {cpu: 500m, memory: 512Mi}

- apiVersion: v1
  kind: Pod
  metadata: &web-pod
    name: web-7d9f-4kx2p
    namespace: shop
    labels: *web-labels
    ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-7d9f, controller: true}]
  spec: {<<: *web-spec, nodeName: ip-10-0-1-7}
- apiVersion: v1
  kind: Pod
  metadata: {<<: *web-pod, name: web-7d9f-9qzmw}
  spec: {<<: *web-spec, nodeName: ip-10-0-1-7}
- apiVersion: v1
  kind: Pod
  metadata: {<<: *web-pod, name: web-7d9f-h6t8c}
  spec: {<<: *web-spec, nodeName: ip-10-0-2-9}
- apiVersion: v1
  kind: Pod
  metadata: {<<: *web-pod, name: web-7d9f-v5n7d}
  spec: {<<: *web-spec, nodeName: ip-10-0-2-9}

- apiVersion: v1
  kind: Pod
  metadata: &agent-pod
    name: log-agent-b2r8j
    namespace: kube-system
    labels: {app: log-agent}
    ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: log-agent, controller: true}]
  spec: &agent-spec
    nodeName: ip-10-0-1-7
    tolerations: [{operator: Exists}]
    containers:
    - name: agent
      image: example.com/platform/log-agent:3.1
      resources:
        requests: {cpu: 200m, memory: 256Mi}
- apiVersion: v1
  kind: Pod
  metadata: {<<: *agent-pod, name: log-agent-w4s6l}
  spec: {<<: *agent-spec, nodeName: ip-10-0-2-9}
