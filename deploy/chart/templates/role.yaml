{{- if .Values.rbac.create }}
{{- $records := list (include "tandem.flag" (list . "memory-config-map-name" "tandem-memory")) | compact }}
{{- $loads := include "tandem.flag" (list . "predict-config-map-name" "tandem-loads") }}
{{- if and $loads (ne (include "tandem.flag" (list . "predict" "off")) "off") }}
{{- range until 8 }}{{ $records = append $records (printf "%s-%d" $loads .) }}{{ end }}
{{- end }}
{{- if eq .Values.cloudProvider "kwok" }}{{ $records = append $records "tandem-kwok" }}{{ end }}
{{- $metadata := include "tandem.metadata" (dict "root" . "namespace" (include "tandem.home" .) "annotations" .Values.rbac.annotations) -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ $metadata }}
rules:
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [cluster-autoscaler-priority-expander]
  verbs: [list, watch]
{{- with $records }}
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: {{ toJson . }}
  verbs: [get{{ if not $.Values.shadow }}, update{{ end }}]
{{- end }}
{{- if not .Values.shadow }}
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [{{ include "tandem.flag" (list . "status-config-map-name" "cluster-autoscaler-status") | quote }}]
  verbs: [get, update, delete]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ include "tandem.flag" (list . "leader-elect-resource-name" "cluster-autoscaler") | quote }}]
  verbs: [get, update]
# Creation cannot be limited by name.
- apiGroups: [""]
  resources: [configmaps]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ $metadata }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ include "tandem.fullname" . }}}
subjects:
- {kind: ServiceAccount, name: {{ include "tandem.serviceAccount" . }}, namespace: {{ .Release.Namespace }}}
{{- end }}
