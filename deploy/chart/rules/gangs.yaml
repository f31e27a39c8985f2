# Reading PodGroups and ProvisioningRequests.
- apiGroups: [scheduling.k8s.io]
  resources: [podgroups]
  verbs: [list, watch]
- apiGroups: [autoscaling.x-k8s.io]
  resources: [provisioningrequests]
  verbs: [list, watch]
{{- if and (not .Values.shadow) (include "tandem.on" (list . "enable-provisioning-requests")) }}
# Answering requests, and deleting those that ended a week ago.
- apiGroups: [autoscaling.x-k8s.io]
  resources: [provisioningrequests/status]
  verbs: [patch]
- apiGroups: [autoscaling.x-k8s.io]
  resources: [provisioningrequests]
  verbs: [delete]
{{- end }}
