# Runs on every node, so each new node has that much less to give.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: log-agent, namespace: kube-system}
spec:
  selector:
    matchLabels: {app: log-agent}
  template:
    metadata:
      labels: {app: log-agent}
    spec:
      tolerations:
      - operator: Exists
      containers:
      - name: agent
        image: example.com/platform/log-agent:3.1
        resources:
          requests: {cpu: 200m, memory: 256Mi}
