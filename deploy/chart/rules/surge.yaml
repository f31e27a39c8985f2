{{- if and (not .Values.shadow) (include "tandem.on" (list . "surge-before-eviction")) }}
# Releasing a pod from its ReplicaSet, and giving it back.
- apiGroups: [""]
  resources: [pods]
  verbs: [patch]
{{- end }}
