apiVersion: v1
kind: ServiceAccount
metadata: {name: {{ .Values.rbac.serviceAccount.name }}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: cluster-autoscaler-priority-expander}
data:
  priorities: {{ toYaml .Values.expanderPriorities | quote }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Values.fullnameOverride }}
  labels: {app.kubernetes.io/instance: {{ .Release.Name }}}
spec:
  replicas: 1
  selector: {matchLabels: {{ toJson .Values.deployment.selector }}}
  template:
    metadata: {labels: {{ toJson .Values.deployment.selector }}}
    spec:
      serviceAccountName: {{ .Values.rbac.serviceAccount.name }}
      containers: [{name: cluster-autoscaler, image: "cluster-autoscaler:{{ .Values.image.tag }}"}]
