{{- with .Values.rbac.serviceAccount }}
{{- if .create -}}
apiVersion: v1
kind: ServiceAccount
{{ include "tandem.metadata" (dict "root" $ "name" (include "tandem.serviceAccount" $) "annotations" .annotations) }}
automountServiceAccountToken: {{ .automountServiceAccountToken }}
{{- end }}
{{- end }}
