# Made by `make manifests` from deploy/chart, with hpaMode=drive.
# Set the image, and replace my-cluster with your cluster's name.
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: tandem
  namespace: kube-system
  labels:
    app.kubernetes.io/instance: tandem
    app.kubernetes.io/name: tandem
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/instance: tandem
      app.kubernetes.io/name: tandem
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: tandem
  namespace: kube-system
  labels:
    app.kubernetes.io/instance: tandem
    app.kubernetes.io/name: tandem
automountServiceAccountToken: true
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tandem
  labels:
    app.kubernetes.io/instance: tandem
    app.kubernetes.io/name: tandem
rules:
# What planning reads.
- apiGroups: [""]
  resources: [limitranges, namespaces, nodes, persistentvolumeclaims, persistentvolumes, pods, replicationcontrollers, services]
  verbs: [list, watch]
- apiGroups: [apps]
  resources: [daemonsets, deployments, replicasets, statefulsets]
  verbs: [list, watch]
- apiGroups: [batch]
  resources: [jobs]
  verbs: [list, watch]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [list, watch]
- apiGroups: [storage.k8s.io]
  resources: [csidrivers, csinodes, csistoragecapacities, storageclasses, volumeattachments]
  verbs: [list, watch]
- apiGroups: [resource.k8s.io]
  resources: [deviceclasses, devicetaintrules, resourceclaims, resourceclaimtemplates, resourceslices]
  verbs: [list, watch]
- apiGroups: [scheduling.k8s.io]
  resources: [priorityclasses]
  verbs: [list, watch]
- apiGroups: [node.k8s.io]
  resources: [runtimeclasses]
  verbs: [list, watch]
- apiGroups: [autoscaling.k8s.io]
  resources: [verticalpodautoscalers]
  verbs: [list, watch]
# Autoscalers, their targets and their metrics.
- apiGroups: [autoscaling]
  resources: [horizontalpodautoscalers]
  verbs: [list, watch]
- apiGroups: [tandem.autoscaling]
  resources: [workloadautoscalers]
  verbs: [list, watch]
- apiGroups: ["*"]
  resources: ["*/scale"]
  verbs: [get]
- apiGroups: [metrics.k8s.io]
  resources: [pods]
  verbs: [list]
- apiGroups: [custom.metrics.k8s.io, external.metrics.k8s.io]
  resources: ["*"]
  verbs: [get, list]
# Driving autoscalers.
- apiGroups: ["*"]
  resources: ["*/scale"]
  verbs: [update]
- apiGroups: [autoscaling]
  resources: [horizontalpodautoscalers/status]
  verbs: [patch]
- apiGroups: [tandem.autoscaling]
  resources: [workloadautoscalers/status]
  verbs: [patch]
# Draining nodes, and telling of it.
- apiGroups: [""]
  resources: [nodes]
  verbs: [get, update]
- apiGroups: [""]
  resources: [pods/eviction]
  verbs: [create]
- apiGroups: [storage.k8s.io]
  resources: [volumeattachments]
  verbs: [get]
- apiGroups: [""]
  resources: [events]
  verbs: [create, patch]
# Reading CapacityBuffers.
- apiGroups: [autoscaling.x-k8s.io]
  resources: [capacitybuffers]
  verbs: [list, watch]
# Reading CapacityQuotas.
- apiGroups: [autoscaling.x-k8s.io]
  resources: [capacityquotas]
  verbs: [list, watch]
# Reading PodGroups and ProvisioningRequests.
- apiGroups: [scheduling.k8s.io]
  resources: [podgroups]
  verbs: [list, watch]
- apiGroups: [autoscaling.x-k8s.io]
  resources: [provisioningrequests]
  verbs: [list, watch]
# What makes or limits pods besides the built-in controllers.
- apiGroups: [""]
  resources: [podtemplates, resourcequotas]
  verbs: [list, watch]
- apiGroups: [batch]
  resources: [cronjobs]
  verbs: [list, watch]
- apiGroups: [argoproj.io]
  resources: [rollouts]
  verbs: [list, watch]
- apiGroups: [keda.sh]
  resources: [scaledjobs, scaledobjects]
  verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: tandem
  labels:
    app.kubernetes.io/instance: tandem
    app.kubernetes.io/name: tandem
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: tandem}
subjects:
- {kind: ServiceAccount, name: tandem, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: tandem
  namespace: kube-system
  labels:
    app.kubernetes.io/instance: tandem
    app.kubernetes.io/name: tandem
rules:
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [cluster-autoscaler-priority-expander]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: ["tandem-memory"]
  verbs: [get, update]
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: ["cluster-autoscaler-status"]
  verbs: [get, update, delete]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: ["cluster-autoscaler"]
  verbs: [get, update]
# Creation cannot be limited by name.
- apiGroups: [""]
  resources: [configmaps]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: tandem
  namespace: kube-system
  labels:
    app.kubernetes.io/instance: tandem
    app.kubernetes.io/name: tandem
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: tandem}
subjects:
- {kind: ServiceAccount, name: tandem, namespace: kube-system}
---
apiVersion: v1
kind: Service
metadata:
  name: tandem
  namespace: kube-system
  labels:
    app.kubernetes.io/instance: tandem
    app.kubernetes.io/name: tandem
spec:
  type: ClusterIP
  publishNotReadyAddresses: true
  ports:
  - {name: http, port: 8085, targetPort: http}
  selector:
    app.kubernetes.io/instance: tandem
    app.kubernetes.io/name: tandem
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tandem
  namespace: kube-system
  labels:
    app.kubernetes.io/instance: tandem
    app.kubernetes.io/name: tandem
spec:
  replicas: 2
  revisionHistoryLimit: 10
  selector:
    matchLabels:
      app.kubernetes.io/instance: tandem
      app.kubernetes.io/name: tandem
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: tandem
        app.kubernetes.io/name: tandem
    spec:
      serviceAccountName: tandem
      priorityClassName: system-cluster-critical
      securityContext:
        fsGroup: 65532
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      dnsPolicy: ClusterFirst
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            app.kubernetes.io/instance: tandem
            app.kubernetes.io/name: tandem
      containers:
      - name: tandem
        image: "tandem:v0.2.0"
        imagePullPolicy: IfNotPresent
        command: [/tandem, run]
        args:
        - --cloud-provider=aws
        - --namespace=kube-system
        - --hpa-mode=drive
        - --node-group-auto-discovery=asg:tag=k8s.io/cluster-autoscaler/enabled,k8s.io/cluster-autoscaler/my-cluster
        ports:
        - name: http
          containerPort: 8085
        livenessProbe:
          httpGet: {path: /health-check, port: http}
          periodSeconds: 10
          timeoutSeconds: 5
          failureThreshold: 6
        readinessProbe:
          httpGet: {path: /health-check, port: http}
          periodSeconds: 10
          timeoutSeconds: 5
        resources:
          requests:
            cpu: 100m
            memory: 256Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
