{{- if and (not .Values.shadow) (include "tandem.on" (list . "set-pod-deletion-cost")) }}
# Setting pods' deletion costs.
- apiGroups: [""]
  resources: [pods]
  verbs: [patch]
{{- end }}
