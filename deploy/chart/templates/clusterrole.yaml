{{- if .Values.rbac.create }}
{{- $acts := not .Values.shadow }}
{{- $mode := include "tandem.hpaMode" . }}
{{- $metadata := include "tandem.metadata" (dict "root" . "clusterWide" true "annotations" .Values.rbac.annotations) -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ $metadata }}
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
{{- if or (ne $mode "off") .Values.workloadAutoscalers }}
# Autoscalers, their targets and their metrics.
- apiGroups: [autoscaling]
  resources: [horizontalpodautoscalers]
  verbs: [list, watch]
{{- if .Values.workloadAutoscalers }}
- apiGroups: [tandem.autoscaling]
  resources: [workloadautoscalers]
  verbs: [list, watch]
{{- end }}
- apiGroups: {{ toJson .Values.rbac.scaleAPIGroups }}
  resources: ["*/scale"]
  verbs: [get]
- apiGroups: [metrics.k8s.io]
  resources: [pods]
  verbs: [list]
- apiGroups: [custom.metrics.k8s.io, external.metrics.k8s.io]
  resources: ["*"]
  verbs: [get, list]
{{- end }}
{{- if and $acts (or (eq $mode "drive") .Values.workloadAutoscalers) }}
# Driving autoscalers.
- apiGroups: {{ toJson .Values.rbac.scaleAPIGroups }}
  resources: ["*/scale"]
  verbs: [update]
{{- if eq $mode "drive" }}
- apiGroups: [autoscaling]
  resources: [horizontalpodautoscalers/status]
  verbs: [patch]
{{- end }}
{{- if .Values.workloadAutoscalers }}
- apiGroups: [tandem.autoscaling]
  resources: [workloadautoscalers/status]
  verbs: [patch]
{{- end }}
{{- end }}
{{- if $acts }}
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
{{- end }}
{{- if and (eq .Values.cloudProvider "kwok") $acts }}
# The kwok provider makes its own nodes.
- apiGroups: [""]
  resources: [nodes]
  verbs: [create, delete]
- apiGroups: [storage.k8s.io]
  resources: [csinodes]
  verbs: [create, delete]
{{- end }}
{{- if and (eq .Values.cloudProvider "clusterapi") (hasSuffix "-incluster" .Values.clusterAPIMode) }}
# Cluster API, whose objects are in this cluster.
- apiGroups: [cluster.x-k8s.io]
  resources: [machinedeployments, machinepools, machines, machinesets]
  verbs: [get, list, watch]
- apiGroups: [cluster.x-k8s.io]
  resources: [machinedeployments/scale, machinepools/scale, machinesets/scale]
  verbs: [get{{ if $acts }}, update{{ end }}]
- apiGroups: [infrastructure.cluster.x-k8s.io]
  resources: ["*"]
  verbs: [get]
{{- if $acts }}
- apiGroups: [cluster.x-k8s.io]
  resources: [machines]
  verbs: [update]
{{- end }}
{{- end }}
{{- range $path, $_ := .Files.Glob "rules/*.yaml" }}
{{- with tpl ($.Files.Get $path) $ | trim }}
{{ . }}
{{- end }}
{{- end }}
{{- with .Values.rbac.additionalRules }}
{{ toYaml . }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
{{ $metadata }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ include "tandem.fullname" . }}}
subjects:
- {kind: ServiceAccount, name: {{ include "tandem.serviceAccount" . }}, namespace: {{ .Release.Namespace }}}
{{- end }}
