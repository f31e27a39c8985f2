{{- with .Values.podDisruptionBudget -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "tandem.metadata" (dict "root" $ "annotations" .annotations) }}
spec:
  {{- if kindIs "invalid" .minAvailable }}
  maxUnavailable: {{ toJson .maxUnavailable }}
  {{- else }}
  minAvailable: {{ toJson .minAvailable }}
  {{- end }}
  selector:
    matchLabels:
      {{- .selector | default (include "tandem.selector" $ | fromYaml) | toYaml | nindent 6 }}
{{- end }}
