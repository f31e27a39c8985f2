# The search index, just switched on for the sale. It needs a memory node, and a volume for each pod.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: search, namespace: shop}
spec:
  replicas: 2
  serviceName: search
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: search}
  template:
    metadata:
      labels: {app: search}
    spec:
      nodeSelector: {pool: memory-a}
      tolerations:
      - {key: dedicated, value: search, effect: NoSchedule}
      containers:
      - name: search
        image: example.com/shop/search:1.9
        resources:
          requests: {cpu: 1500m, memory: 14Gi}
        volumeMounts:
        - {name: index, mountPath: /var/lib/search}
  volumeClaimTemplates:
  - metadata: {name: index}
    spec:
      accessModes: [ReadWriteOnce]
      storageClassName: gp3
      resources:
        requests: {storage: 100Gi}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: gp3}
provisioner: ebs.csi.aws.com
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: ebs.csi.aws.com}
spec:
  # Keeps volume pods off a new node until its attach limit is known.
  preventPodSchedulingIfMissing: true
