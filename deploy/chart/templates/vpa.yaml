{{- with .Values.vpa }}
{{- if .enabled -}}
apiVersion: autoscaling.k8s.io/v1
kind: VerticalPodAutoscaler
{{ include "tandem.metadata" (dict "root" $) }}
spec:
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ include "tandem.fullname" $ }}}
  recommenders: [{name: {{ quote .recommender }}}]
  updatePolicy: {updateMode: {{ quote .updateMode }}}
  resourcePolicy:
    containerPolicies:
    - {{ merge (dict "containerName" "tandem") (.containerPolicy | default dict) | toJson }}
{{- end }}
{{- end }}
