{{- with .Values.serviceMonitor }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "tandem.metadata" (dict "root" $ "namespace" .namespace "labels" .selector "annotations" .annotations) }}
spec:
  namespaceSelector:
    matchNames: [{{ $.Release.Namespace }}]
  selector:
    matchLabels:
      {{- include "tandem.ownLabels" $ | nindent 6 }}
  endpoints:
  - port: {{ $.Values.service.portName }}
    path: {{ .path }}
    interval: {{ .interval }}
    {{- /* An autoscaler's own namespace must not give way to that of Tandem's pod. */}}
    honorLabels: true
    {{- range $field := list "relabelings" "metricRelabelings" }}
    {{- with index $.Values.serviceMonitor $field }}
    {{- dict $field . | toYaml | nindent 4 }}
    {{- end }}
    {{- end }}
{{- end }}
{{- end }}
{{- with .Values.prometheusRule }}
{{- if .enabled }}
{{- $groups := list }}
{{- if and .defaultRules (not $.Values.shadow) }}{{ $groups = ($.Files.Get "monitoring/alerts.yaml" | fromYaml).groups }}{{ end }}
{{- if .rules }}
{{- $own := dict "name" (print (include "tandem.fullname" $) "-custom") "rules" (tpl (toYaml .rules) $ | fromYamlArray) }}
{{- with .interval }}{{ $_ := set $own "interval" . }}{{ end }}
{{- $groups = append $groups $own }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "tandem.metadata" (dict "root" $ "namespace" .namespace "labels" .additionalLabels) }}
spec:
  {{- dict "groups" $groups | toYaml | nindent 2 }}
{{- end }}
{{- end }}
{{- with .Values.grafanaDashboard }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
{{ include "tandem.metadata" (dict "root" $ "name" (print (include "tandem.fullname" $) "-dashboard") "namespace" .namespace "labels" .labels) }}
data:
  tandem.json: |
    {{- $.Files.Get "monitoring/dashboard.json" | nindent 4 }}
{{- end }}
{{- end }}
