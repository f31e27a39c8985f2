# Reading CapacityBuffers.
- apiGroups: [autoscaling.x-k8s.io]
  resources: [capacitybuffers]
  verbs: [list, watch]
{{- if and (not .Values.shadow) (or (include "tandem.on" (list . "capacity-buffer-controller-enabled")) (include "tandem.on" (list . "capacity-buffer-pod-injection-enabled"))) }}
# Writing their status.
- apiGroups: [autoscaling.x-k8s.io]
  resources: [capacitybuffers/status]
  verbs: [patch]
{{- end }}
