{{- $selector := include "tandem.selector" . | fromYaml }}
{{- $annotations := deepCopy (.Values.podAnnotations | default dict) }}
{{- with include "tandem.files" . | fromYaml }}{{ $_ := set $annotations "checksum/files" (toJson . | sha256sum) }}{{ end }}
{{- with .Values.cloudConfig }}{{ $_ := set $annotations "checksum/cloud-config" (sha256sum .) }}{{ end -}}
apiVersion: apps/v1
kind: Deployment
{{ include "tandem.metadata" (dict "root" . "annotations" .Values.deployment.annotations) }}
spec:
  {{- /* Shadows take no Lease, so a second one would only log everything twice. */}}
  replicas: {{ .Values.shadow | ternary (min 1 .Values.replicaCount) .Values.replicaCount }}
  revisionHistoryLimit: {{ .Values.revisionHistoryLimit }}
  {{- with .Values.updateStrategy }}
  strategy:
    {{- toYaml . | nindent 4 }}
  {{- end }}
  selector:
    matchLabels:
      {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (dict) $selector (.Values.podLabels | default dict) (.Values.additionalLabels | default dict) | toYaml | nindent 8 }}
      {{- with $annotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "tandem.serviceAccount" . }}
      {{- range $field := list "priorityClassName" "securityContext" "nodeSelector" "tolerations" "affinity" "hostNetwork" "dnsPolicy" "dnsConfig" "initContainers" }}
      {{- with index $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
      {{- range . }}
      - name: {{ quote . }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
      {{- with .Values.topologySpreadConstraints }}
      {{- toYaml . | nindent 6 }}
      {{- else }}
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            {{- toYaml $selector | nindent 12 }}
      {{- end }}
      containers:
      - name: tandem
        image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
        imagePullPolicy: {{ .Values.image.pullPolicy }}
        command: [/tandem, run]
        args:
        {{- include "tandem.flags" . | fromYamlArray | toYaml | nindent 8 }}
        {{- range $field := list "env" "envFrom" "volumeMounts" }}
        {{- with include (print "tandem." $field) $ | fromYamlArray }}
        {{- dict $field . | toYaml | nindent 8 }}
        {{- end }}
        {{- end }}
        ports:
        - name: http
          containerPort: {{ include "tandem.flag" (list . "address" ":8085") | splitList ":" | last }}
        livenessProbe:
          httpGet: {path: /health-check, port: http}
          periodSeconds: 10
          timeoutSeconds: 5
          failureThreshold: 6
        readinessProbe:
          httpGet: {path: /health-check, port: http}
          periodSeconds: 10
          timeoutSeconds: 5
        {{- with .Values.resources }}
        resources:
          {{- toYaml . | nindent 10 }}
        {{- end }}
        {{- with .Values.containerSecurityContext }}
        securityContext:
          {{- toYaml . | nindent 10 }}
        {{- end }}
      {{- with include "tandem.volumes" . | fromYamlArray }}
      volumes:
      {{- toYaml . | nindent 6 }}
      {{- end }}
