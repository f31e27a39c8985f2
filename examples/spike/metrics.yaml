# The spike, as metrics.k8s.io reports it: the web pods use three times the cpu that they ask for.
apiVersion: metrics.k8s.io/v1beta1
kind: PodMetricsList
items:
- metadata: {name: web-7d9f-4kx2p, namespace: shop}
  timestamp: "2026-11-27T09:00:30Z"
  window: 15s
  containers: [{name: web, usage: {cpu: 1520m, memory: 702Mi}}]
- metadata: {name: web-7d9f-9qzmw, namespace: shop}
  timestamp: "2026-11-27T09:00:30Z"
  window: 15s
  containers: [{name: web, usage: {cpu: 1480m, memory: 688Mi}}]
- metadata: {name: web-7d9f-h6t8c, namespace: shop}
  timestamp: "2026-11-27T09:00:30Z"
  window: 15s
  containers: [{name: web, usage: {cpu: 1550m, memory: 731Mi}}]
- metadata: {name: web-7d9f-v5n7d, namespace: shop}
  timestamp: "2026-11-27T09:00:30Z"
  window: 15s
  containers: [{name: web, usage: {cpu: 1450m, memory: 694Mi}}]
