# Values that Cluster Autoscaler's chart also has keep their names and meanings.

## What Tandem may do. The roles follow these.

# Only log what would be done, on read-only rights and with one replica.
shadow: false
# For native HPAs: "off", forecast or drive.
hpaMode: forecast
# Drive WorkloadAutoscaler objects. Unless hpaMode is drive, false takes away
# the right to change any workload's replicas.
workloadAutoscalers: true
# Keep each new node for the pods that it was ordered for.
steerPods: false
# Remove or replace nodes when that is worth its evictions.
consolidate: false
# Bounds on consolidation, such as "nodes=0;schedule=0 9 * * 1-5;duration=8h". None means nodes=10%.
disruptionBudgets: []
# Have a Deployment's new pod ready before evicting its only one.
surgeBeforeEviction: false
# The largest share of the cluster's cpu on spot nodes.
maxSpotShare: 1
# "off"; report, which learns each workload's load; or "on", which also orders nodes for it.
predict: "off"
# Serve these kinds. If the cluster lacks their CRDs, apply deploy/crd/optional first.
provisioningRequests: false
capacityBuffers: false
capacityQuotas: false

## Node groups

# aws, clusterapi, externalgrpc or kwok.
cloudProvider: aws
autoDiscovery:
  clusterName: ""
  # aws: an Auto Scaling group must have all of these tags.
  tags:
    - k8s.io/cluster-autoscaler/enabled
    - k8s.io/cluster-autoscaler/{{ .Values.autoDiscovery.clusterName }}
  # clusterapi: a namespace, and a list of label maps.
  namespace: ""
  labels: []
# Groups by name: [{name: workers-a, minSize: 0, maxSize: 10}]
autoscalingGroups: []
# The content of the --cloud-config file, which externalgrpc and kwok need...
cloudConfig: ""
# ...or the path of one that you mount yourself.
cloudConfigPath: ""

awsRegion: ""
# Prefer a role, through rbac.serviceAccount.annotations or EKS Pod Identity.
awsAccessKeyID: ""
awsSecretAccessKey: ""
secretKeyRefNameOverride: ""

# WORKLOAD-MANAGEMENT, each incluster or kubeconfig; or single-kubeconfig.
clusterAPIMode: incluster-incluster
clusterAPIKubeconfigSecret: ""
clusterAPIWorkloadKubeconfigPath: /etc/kubernetes/value
clusterAPICloudConfigPath: /etc/kubernetes/mgmt-kubeconfig
clusterAPIConfigMapsNamespace: ""

## Flags

# NAME: VALUE becomes --NAME=VALUE. For a repeated flag give a list, or NAME_1, NAME_2.
extraArgs: {}
# Arguments that are passed as they are.
customArgs: []
# For --expander=priority: {10: [".*spot.*"], 1: [".*"]}
expanderPriorities: {}
priorityConfigMapAnnotations: {}
# For --expander=grpc: the server's address, and the PEM of the authority that signed its certificate.
grpcExpander:
  url: ""
  cert: ""
# The content of --scheduler-config-file, with a profile for each scheduler name.
schedulerConfig: ""
# The content of --price-file.
prices: ""

## The pods

image:
  repository: tandem
  # Defaults to the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []
replicaCount: 2
revisionHistoryLimit: 10
updateStrategy: {}
deployment:
  annotations: {}
  # Replaces the selector's labels, to take over a Deployment of the same name.
  selector: {}
podDisruptionBudget:
  maxUnavailable: 1
resources:
  requests: {cpu: 100m, memory: 256Mi}
priorityClassName: system-cluster-critical
nodeSelector: {}
tolerations: []
affinity: {}
# If empty, the replicas prefer different nodes.
topologySpreadConstraints: []
hostNetwork: false
dnsPolicy: ClusterFirst
dnsConfig: {}
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
containerSecurityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
podAnnotations: {}
podLabels: {}
initContainers: []

# NAME: VALUE
extraEnv: {}
# NAME: {name: SOURCE, key: KEY}
extraEnvConfigMaps: {}
extraEnvSecrets: {}
envFromConfigMap: ""
envFromSecret: ""
extraVolumes: []
extraVolumeMounts: []
# VOLUME: {name: SECRET, mountPath: PATH, items: [...]}
extraVolumeSecrets: {}

## Rights

rbac:
  create: true
  annotations: {}
  # The API groups of the workloads that autoscalers target.
  scaleAPIGroups: ["*"]
  additionalRules: []
  serviceAccount:
    create: true
    name: ""
    annotations: {}
    automountServiceAccountToken: true

## Monitoring

service:
  create: true
  type: ClusterIP
  servicePort: 8085
  portName: http
  clusterIP: ""
  annotations: {}
  labels: {}
serviceMonitor:
  enabled: false
  namespace: monitoring
  interval: 10s
  path: /metrics
  # The labels by which your Prometheus picks monitors.
  selector: {release: prometheus-operator}
  annotations: {}
  relabelings: []
  metricRelabelings: []
prometheusRule:
  enabled: false
  namespace: monitoring
  # Include monitoring/alerts.yaml beside your own rules.
  defaultRules: true
  rules: []
  additionalLabels: {}
grafanaDashboard:
  # Ship monitoring/dashboard.json in a ConfigMap, for Grafana's sidecar.
  enabled: false
  namespace: ""
  labels: {grafana_dashboard: "1"}

## Everything else

vpa:
  enabled: false
  updateMode: Recreate
  containerPolicy: {}
  recommender: default
nameOverride: ""
fullnameOverride: ""
additionalLabels: {}
extraObjects: []
