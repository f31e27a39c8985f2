# The values of a typical Cluster Autoscaler release on EKS, with every optional object switched on.
autoDiscovery:
  clusterName: prod
awsRegion: eu-west-1
awsAccessKeyID: example-id
awsSecretAccessKey: example-key
azureVMType: vmss
autoscalingGroups:
  - {name: legacy, minSize: 1, maxSize: 3}
rbac:
  serviceAccount:
    name: cluster-autoscaler
    annotations:
      eks.amazonaws.com/role-arn: arn:aws:iam::111122223333:role/{{ .Values.autoDiscovery.clusterName }}-autoscaler
extraArgs:
  v: 2
  expander: priority,least-waste
  balance-similar-node-groups:
  balancing-ignore-label_1: team
  balancing-ignore-label_2: cost-centre
  max-nodes-total: 1000000
  skip-nodes-with-system-pods: false
  status-config-map-name: autoscaler-status
  address: ":9000"
customArgs: [--set-pod-deletion-cost]
expanderPriorities:
  10: [".*spot.*"]
  1: [".*"]
podAnnotations:
  cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
podLabels: {team: platform}
podDisruptionBudget: {minAvailable: 1}
nodeSelector: {pool: system}
tolerations: [{key: CriticalAddonsOnly, operator: Exists}]
resources:
  limits: {memory: 600Mi}
image:
  pullSecrets: [registry]
extraEnv: {AWS_MAX_ATTEMPTS: 5}
extraEnvSecrets:
  HTTPS_PROXY: {name: proxy, key: url}
envFromConfigMap: settings
extraVolumeSecrets:
  certificates: {name: corporate-ca, mountPath: /certificates}
extraVolumes: [{name: scratch, emptyDir: {}}]
extraVolumeMounts: [{name: scratch, mountPath: /scratch}]
serviceMonitor: {enabled: true, namespace: kube-system}
prometheusRule:
  enabled: true
  namespace: kube-system
  rules:
    - {alert: ManyNodes, expr: 'sum(cluster_autoscaler_nodes_count) > 500'}
grafanaDashboard: {enabled: true}
vpa: {enabled: true}
extraObjects:
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: settings, namespace: "{{ .Release.Namespace }}"}
