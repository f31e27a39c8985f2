{{- define "tandem.env" -}}
{{- $fullname := include "tandem.fullname" . }}
{{- $secret := .Values.secretKeyRefNameOverride | default $fullname }}
{{- if eq .Values.cloudProvider "aws" }}
{{- with .Values.awsRegion }}
- {name: AWS_REGION, value: {{ tpl . $ | quote }}}
{{- end }}
{{- if .Values.awsAccessKeyID }}
- {name: AWS_ACCESS_KEY_ID, valueFrom: {secretKeyRef: {name: {{ $secret }}, key: AwsAccessKeyId}}}
- {name: AWS_SECRET_ACCESS_KEY, valueFrom: {secretKeyRef: {name: {{ $secret }}, key: AwsSecretAccessKey}}}
{{- end }}
{{- end }}
{{- range $name, $value := .Values.extraEnv }}
- {name: {{ quote $name }}, value: {{ include "tandem.text" $value | quote }}}
{{- end }}
{{- range $kind, $references := dict "configMapKeyRef" .Values.extraEnvConfigMaps "secretKeyRef" .Values.extraEnvSecrets }}
{{- range $name, $from := $references }}
- {name: {{ quote $name }}, valueFrom: { {{- $kind }}: {name: {{ $from.name | default $fullname | quote }}, key: {{ quote $from.key }}}}}
{{- end }}
{{- end }}
{{- end }}

{{- define "tandem.envFrom" -}}
{{- with .Values.envFromSecret }}
- secretRef: {name: {{ quote . }}}
{{- end }}
{{- with .Values.envFromConfigMap }}
- configMapRef: {name: {{ quote . }}}
{{- end }}
{{- end }}

{{- define "tandem.volumes" -}}
{{- $fullname := include "tandem.fullname" . }}
{{- if .Values.cloudConfig }}
- {name: cloud-config, configMap: {name: {{ $fullname }}-cloud-config}}
{{- end }}
{{- if include "tandem.files" . | fromYaml }}
- {name: files, configMap: {name: {{ $fullname }}-files}}
{{- end }}
{{- with .Values.clusterAPIKubeconfigSecret }}
- {name: cluster-api-kubeconfig, secret: {secretName: {{ quote . }}}}
{{- end }}
{{- range $name, $from := .Values.extraVolumeSecrets }}
- {name: {{ quote $name }}, secret: {{ merge (dict "secretName" ($from.name | default $fullname)) (pick $from "items") | toJson }}}
{{- end }}
{{- with .Values.extraVolumes }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{- define "tandem.volumeMounts" -}}
{{- if .Values.cloudConfig }}
- {name: cloud-config, mountPath: /etc/tandem, readOnly: true}
{{- end }}
{{- if include "tandem.files" . | fromYaml }}
- {name: files, mountPath: /etc/tandem-files, readOnly: true}
{{- end }}
{{- if .Values.clusterAPIKubeconfigSecret }}
- {name: cluster-api-kubeconfig, mountPath: {{ dir .Values.clusterAPIWorkloadKubeconfigPath | quote }}, readOnly: true}
{{- end }}
{{- range $name, $from := .Values.extraVolumeSecrets }}
- {name: {{ quote $name }}, mountPath: {{ quote $from.mountPath }}, readOnly: true}
{{- end }}
{{- with .Values.extraVolumeMounts }}
{{ toYaml . }}
{{- end }}
{{- end }}
