# Reading CapacityQuotas.
- apiGroups: [autoscaling.x-k8s.io]
  resources: [capacityquotas]
  verbs: [list, watch]
{{- if and (not .Values.shadow) (include "tandem.on" (list . "capacity-quotas-enabled")) }}
# Writing their status.
- apiGroups: [autoscaling.x-k8s.io]
  resources: [capacityquotas/status]
  verbs: [patch]
{{- end }}
