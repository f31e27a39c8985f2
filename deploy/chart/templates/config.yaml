{{- with .Values.cloudConfig }}
---
apiVersion: v1
kind: ConfigMap
{{ include "tandem.metadata" (dict "root" $ "name" (print (include "tandem.fullname" $) "-cloud-config")) }}
data:
  {{- dict "cloud-config" . | toYaml | nindent 2 }}
{{- end }}
{{- with include "tandem.files" . | fromYaml }}
---
apiVersion: v1
kind: ConfigMap
{{ include "tandem.metadata" (dict "root" $ "name" (print (include "tandem.fullname" $) "-files")) }}
data:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- /* A shadow reads the priorities of the autoscaler that it runs beside. */}}
{{- if and .Values.expanderPriorities (not .Values.shadow) (not (include "tandem.othersPriorities" .)) }}
---
apiVersion: v1
kind: ConfigMap
{{ include "tandem.metadata" (dict "root" . "name" "cluster-autoscaler-priority-expander" "namespace" (include "tandem.home" .) "annotations" .Values.priorityConfigMapAnnotations) }}
data:
  priorities: |
    {{- if kindIs "string" .Values.expanderPriorities }}
    {{- trim .Values.expanderPriorities | nindent 4 }}
    {{- else }}
    {{- range $priority, $patterns := .Values.expanderPriorities }}
    {{ $priority }}: {{ toJson $patterns }}
    {{- end }}
    {{- end }}
{{- end }}
{{- if and (eq .Values.cloudProvider "aws") .Values.awsAccessKeyID (not .Values.secretKeyRefNameOverride) }}
---
apiVersion: v1
kind: Secret
{{ include "tandem.metadata" (dict "root" .) }}
data:
  AwsAccessKeyId: {{ b64enc .Values.awsAccessKeyID }}
  AwsSecretAccessKey: {{ required "awsAccessKeyID needs awsSecretAccessKey" .Values.awsSecretAccessKey | b64enc }}
{{- end }}
