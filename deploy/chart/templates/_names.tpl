{{- define "tandem.name" -}}
{{ .Values.nameOverride | default .Chart.Name | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "tandem.fullname" -}}
{{- $name := include "tandem.name" . }}
{{- $joined := contains $name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name $name) }}
{{- .Values.fullnameOverride | default $joined | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "tandem.serviceAccount" -}}
{{- $account := .Values.rbac.serviceAccount }}
{{- $account.name | default ($account.create | ternary (include "tandem.fullname" .) "default") }}
{{- end }}

{{- define "tandem.ownLabels" -}}
app.kubernetes.io/name: {{ include "tandem.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "tandem.selector" -}}
{{ .Values.deployment.selector | default (include "tandem.ownLabels" . | fromYaml) | toYaml }}
{{- end }}

{{/* An object's metadata. Takes root, and optionally name, namespace, clusterWide, labels and annotations. */}}
{{- define "tandem.metadata" -}}
{{- $labels := merge (dict) (.labels | default dict) (include "tandem.ownLabels" .root | fromYaml) (.root.Values.additionalLabels | default dict) -}}
metadata:
  name: {{ .name | default (include "tandem.fullname" .root) }}
  {{- if not .clusterWide }}
  namespace: {{ .namespace | default .root.Release.Namespace }}
  {{- end }}
  labels:
    {{- toYaml $labels | nindent 4 }}
  {{- with .annotations }}
  annotations:
    {{- tpl (toYaml .) $.root | nindent 4 }}
  {{- end }}
{{- end }}

{{/* Not empty if the priority ConfigMap exists and is not this release's. Helm would fail on it. */}}
{{- define "tandem.othersPriorities" -}}
{{- with lookup "v1" "ConfigMap" (include "tandem.home" .) "cluster-autoscaler-priority-expander" }}
{{- if ne (dig "metadata" "annotations" "meta.helm.sh/release-name" "" .) $.Release.Name }}true{{ end }}
{{- end }}
{{- end }}
