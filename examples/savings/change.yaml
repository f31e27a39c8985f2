# A pull request that doubles the cpu of web's pods.
#   tandem diff --base examples/savings/cluster.yaml -f examples/savings/change.yaml --price-file examples/savings/prices.yaml
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: web, resources: {requests: {cpu: 3, memory: 2Gi}}}]
