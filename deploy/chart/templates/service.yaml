{{- with .Values.service }}
{{- if .create -}}
apiVersion: v1
kind: Service
{{ include "tandem.metadata" (dict "root" $ "labels" .labels "annotations" .annotations) }}
spec:
  {{- range $field := list "type" "clusterIP" "externalIPs" "loadBalancerIP" "loadBalancerSourceRanges" }}
  {{- with index $.Values.service $field }}
  {{- dict $field . | toYaml | nindent 2 }}
  {{- end }}
  {{- end }}
  {{- /* An unhealthy replica is the one whose metrics matter most. */}}
  publishNotReadyAddresses: true
  ports:
  - {name: {{ .portName }}, port: {{ .servicePort }}, targetPort: http}
  selector:
    {{- .selector | default (include "tandem.selector" $ | fromYaml) | toYaml | nindent 4 }}
{{- end }}
{{- end }}
