# Made by `make manifests` from deploy/chart, with shadow=true,fullnameOverride=tandem-shadow,nameOverride=tandem-shadow.
# Set the image, and replace my-cluster with your cluster's name.
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: tandem-shadow
  namespace: kube-system
  labels:
    app.kubernetes.io/instance: tandem
    app.kubernetes.io/name: tandem-shadow
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/instance: tandem
      app.kubernetes.io/name: tandem-shadow
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: tandem-shadow
  namespace: kube-system
  labels:
    app.kubernetes.io/instance: tandem
    app.kubernetes.io/name: tandem-shadow
automountServiceAccountToken: true
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tandem-shadow
  labels:
    app.kubernetes.io/instance: tandem
    app.kubernetes.io/name: tandem-shadow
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
  name: tandem-shadow
  labels:
    app.kubernetes.io/instance: tandem
    app.kubernetes.io/name: tandem-shadow
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: tandem-shadow}
subjects:
- {kind: ServiceAccount, name: tandem-shadow, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: tandem-shadow
  namespace: kube-system
  labels:
    app.kubernetes.io/instance: tandem
    app.kubernetes.io/name: tandem-shadow
rules:
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [cluster-autoscaler-priority-expander]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: ["tandem-memory"]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: tandem-shadow
  namespace: kube-system
  labels:
    app.kubernetes.io/instance: tandem
    app.kubernetes.io/name: tandem-shadow
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: tandem-shadow}
subjects:
- {kind: ServiceAccount, name: tandem-shadow, namespace: kube-system}
---
apiVersion: v1
kind: Service
metadata:
  name: tandem-shadow
  namespace: kube-system
  labels:
    app.kubernetes.io/instance: tandem
    app.kubernetes.io/name: tandem-shadow
spec:
  type: ClusterIP
  publishNotReadyAddresses: true
  ports:
  - {name: http, port: 8085, targetPort: http}
  selector:
    app.kubernetes.io/instance: tandem
    app.kubernetes.io/name: tandem-shadow
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tandem-shadow
  namespace: kube-system
  labels:
    app.kubernetes.io/instance: tandem
    app.kubernetes.io/name: tandem-shadow
spec:
  replicas: 1
  revisionHistoryLimit: 10
  selector:
    matchLabels:
      app.kubernetes.io/instance: tandem
      app.kubernetes.io/name: tandem-shadow
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: tandem
        app.kubernetes.io/name: tandem-shadow
    spec:
      serviceAccountName: tandem-shadow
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
            app.kubernetes.io/name: tandem-shadow
      containers:
      - name: tandem
        image: "tandem:v0.2.0"
        imagePullPolicy: IfNotPresent
        command: [/tandem, run]
        args:
        - --cloud-provider=aws
        - --namespace=kube-system
        - --hpa-mode=forecast
        - --dry-run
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
