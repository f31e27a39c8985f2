{{- if and (not .Values.shadow) (include "tandem.on" (list . "steer-pods")) }}
# Giving pending pods the toleration of their reserved node.
- apiGroups: [""]
  resources: [pods]
  verbs: [patch]
{{- end }}
